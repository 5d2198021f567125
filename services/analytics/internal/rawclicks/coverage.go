package rawclicks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// countedByMinuteFor is a little less than the time after which the counters have only quarter-hours.
const countedByMinuteFor = 47 * time.Hour

const damagedSentence = "Some raw clicks can't be read, and may be missing here. The server's log names the damaged files."

var reasons = map[archive.Cause]string{
	archive.NotOn:       "the archive of raw clicks was not on (--archive)",
	archive.Restored:    "the server was restored from a backup, which has no raw clicks",
	archive.Moved:       "the archive of raw clicks was in another place (--archive)",
	archive.Expired:     "raw clicks are kept only for a limited time (--archive-retention)",
	archive.OverMaxSize: "the oldest raw clicks were deleted to limit the archive's size (--archive-max-size)",
	archive.StagingFull: "the archive of raw clicks could not be written",
	archive.DiskFull:    "the server's disk was nearly full",
	archive.Damaged:     "some raw clicks were damaged or deleted",
}

// Coverage says how complete an answer is.
type Coverage struct {
	// From is the time from which there is every raw click.
	From time.Time
	// Gaps has a sentence for each reason why the answer lacks clicks.
	Gaps []string
}

// coverage finds out what the answer to q lacks. A gap that may well lack nothing is checked only within the window
// of part, because the check reads all its clicks.
func (r *Reader) coverage(ctx context.Context, q, part Query) (Coverage, error) {
	stored, err := r.opts.Archive.Coverage(ctx)
	if err != nil {
		return Coverage{}, err
	}
	var c Coverage
	from, now := stored.From(), time.Now()
	check := func(gap archive.Gap, expected func(clickstats.Counts) int64) error {
		within := q
		if gap.Unsure {
			within = part
		}
		start, end := max(gap.From, within.From), min(gap.To, within.To)
		if start >= end {
			return nil
		}
		missing, err := r.lacksClicks(ctx, q.Links, wholeBuckets(start, end, now), expected)
		if _, tooMuch := errors.AsType[TooMuchWorkError](err); tooMuch {
			missing, err = !gap.Unsure, nil
		}
		if missing {
			from, c.Gaps = max(from, gap.To), append(c.Gaps, sentence(gap, now))
		}
		return err
	}
	for _, gap := range stored.Gaps {
		if err := check(gap, peopleAndBots); err != nil {
			return Coverage{}, err
		}
	}
	// No gap is recorded if a person, a lifecycle rule or another region deletes the oldest days. A purge may
	// delete them too, and on DynamoDB it leaves the link's bots in the counters. So only people are expected.
	if len(c.Gaps) == 0 {
		filesFrom, err := r.opts.Archive.FilesFrom(ctx)
		if err == nil && filesFrom > stored.Since {
			err = check(archive.Gap{To: filesFrom, Cause: archive.Damaged}, people)
		}
		if err != nil {
			return Coverage{}, err
		}
	}
	c.From, c.Gaps = time.UnixMilli(min(from, now.UnixMilli())), slices.Compact(c.Gaps)
	return c, nil
}

func people(c clickstats.Counts) int64        { return c.Clicks }
func peopleAndBots(c clickstats.Counts) int64 { return c.Clicks + c.Bots }

// wholeBuckets widens a span of Unix milliseconds to one for which the counters are exact.
func wholeBuckets(from, to int64, now time.Time) clickstats.Span {
	span := clickstats.Span{From: clickstats.MinuteOf(time.UnixMilli(from)), To: clickstats.MinuteOf(time.UnixMilli(to-1)) + 1}
	compacted := clickstats.MinuteOf(now.Add(-countedByMinuteFor))
	if span.From < compacted {
		span.From = span.From.Quarter()
	}
	if span.To < compacted {
		span.To = (span.To + 14).Quarter()
	}
	return span
}

// lacksClicks reports whether the archive has fewer clicks of the links in span than expected makes of their counts.
// A click is staged before it is counted, so one that arrives between the two reads can't seem to be missing.
func (r *Reader) lacksClicks(ctx context.Context, links clickquery.Links, span clickstats.Span, expected func(clickstats.Counts) int64) (bool, error) {
	links, counts, err := r.counted(ctx, links, span)
	if err != nil {
		return false, fmt.Errorf("read click counts: %w", err)
	}
	counted := expected(counts)
	if counted == 0 {
		return false, nil
	}
	var archived int64
	_, err = r.read(ctx, Query{Links: links, From: span.From.Time().UnixMilli(), To: span.To.Time().UnixMilli()}, func(s *scan) (err error) {
		archived, err = s.count(ctx)
		return err
	})
	return archived < counted, err
}

// count returns how many clicks a query without a filter chooses. A row group that has nothing but the chosen
// workspace's clicks in the window is not read. It may then count rows that are about to be erased.
func (s *scan) count(ctx context.Context) (int64, error) {
	var clicks atomic.Int64
	s.skip = func(g *clickfile.Group) bool {
		whole := s.Links.Kind == clickquery.Workspace && g.IsAll(clickfile.Workspace, s.Links.Workspace) && s.From <= g.First && g.Last < s.To
		if whole {
			clicks.Add(int64(g.Rows))
		}
		return whole
	}
	err := s.runAll(ctx, func(m *matches) error {
		clicks.Add(int64(len(m.rows)))
		return nil
	})
	return clicks.Load(), err
}

// counted returns the counts that the counters have for links. If the counters can't tell
// those of a domain, it returns the workspace's, and says so in its first result.
func (r *Reader) counted(ctx context.Context, links clickquery.Links, span clickstats.Span) (_ clickquery.Links, sum clickstats.Counts, err error) {
	q, subject := clickstats.Query{Span: span, TopLinks: 1}, store.Subject{Workspace: links.Workspace}
	switch links.Kind {
	case clickquery.OneLink, clickquery.List:
		list, err := r.opts.Counters.ReadLinks(ctx, links.Refs, clickstats.ListQuery{Query: q, CountsOnly: true})
		for _, counts := range list.Counts {
			sum = sum.Plus(counts)
		}
		return links, sum, err
	case clickquery.Campaign:
		subject = store.CampaignSubject(links.Workspace, links.Name)
	case clickquery.Domain:
		subject = store.DomainSubject(links.Workspace, links.Name)
	case clickquery.Workspace:
	}
	report, err := r.opts.Counters.Read(ctx, subject, q)
	if err != nil {
		return links, sum, err
	}
	if links.Kind == clickquery.Domain && report.IncompleteBefore > span.From {
		return r.counted(ctx, clickquery.Links{Workspace: links.Workspace}, span)
	}
	for _, b := range report.Buckets {
		sum = sum.Plus(b.Counts)
	}
	return links, sum, nil
}

func sentence(gap archive.Gap, now time.Time) string {
	format := func(at int64) string { return time.UnixMilli(at).UTC().Format("2006-01-02 15:04:05 UTC") }
	when := "before " + format(gap.To)
	if gap.From > 0 && gap.To > now.UnixMilli() {
		when = "since " + format(gap.From)
	} else if gap.From > 0 {
		when = "between " + format(gap.From) + " and " + format(gap.To)
	}
	return fmt.Sprintf("Some or all clicks %s are missing here, because %s.", when, cmp.Or(reasons[gap.Cause], "the archive lacks them"))
}
