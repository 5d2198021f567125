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
	archive.Damaged:     "some raw clicks were damaged",
}

// Coverage says how complete an answer is.
type Coverage struct {
	// From is the time from which there is every raw click.
	From time.Time
	// Gaps has a sentence for each reason why the answer lacks clicks.
	Gaps []string
}

func (r *Reader) coverage(ctx context.Context, q Query) (Coverage, error) {
	stored, err := r.opts.Archive.Coverage(ctx)
	if err != nil {
		return Coverage{}, err
	}
	var c Coverage
	from, now := stored.From(), time.Now()
	for _, gap := range stored.Gaps {
		gap.To = min(gap.To, now.UnixMilli())
		if gap.To <= q.From || q.To <= gap.From {
			continue
		}
		missing, err := r.lacksClicks(ctx, q.Links, wholeBuckets(max(gap.From, q.From), min(gap.To, q.To), now))
		if _, tooMuch := errors.AsType[TooMuchWorkError](err); tooMuch {
			missing = !gap.Unsure
		} else if err != nil {
			return Coverage{}, err
		}
		if missing {
			from, c.Gaps = max(from, gap.To), append(c.Gaps, sentence(gap))
		}
	}
	c.From, c.Gaps = time.UnixMilli(min(from, now.UnixMilli())), slices.Compact(c.Gaps)
	return c, nil
}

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

// lacksClicks reports whether the counters have more clicks of the links in span than the archive. A click is
// staged before it is counted, so one that arrives between the two reads can't seem to be missing.
func (r *Reader) lacksClicks(ctx context.Context, links clickquery.Links, span clickstats.Span) (bool, error) {
	links, counted, err := r.counted(ctx, links, span)
	if err != nil || counted == 0 {
		return false, err
	}
	var archived atomic.Int64
	_, err = r.read(ctx, Query{Links: links, From: span.From.Time().UnixMilli(), To: span.To.Time().UnixMilli()}, func(s *scan) error {
		archived.Store(0)
		return s.runAll(ctx, func(m *matches) error {
			archived.Add(int64(len(m.rows)))
			return nil
		})
	})
	return archived.Load() < counted, err
}

// counted returns the clicks of people and bots that the counters have for links, or else for their whole
// workspace. It returns which of the two.
func (r *Reader) counted(ctx context.Context, links clickquery.Links, span clickstats.Span) (_ clickquery.Links, clicks int64, err error) {
	subject := store.Subject{Workspace: links.Workspace}
	if links.Kind == clickquery.OneLink {
		subject = store.Subject{Link: links.Refs[0]}
	} else {
		links = clickquery.Links{Workspace: links.Workspace}
	}
	report, err := r.opts.Counters.Read(ctx, subject, clickstats.Query{Span: span})
	if err != nil {
		return links, 0, fmt.Errorf("read click counts: %w", err)
	}
	for _, b := range report.Buckets {
		clicks += b.Counts.Clicks + b.Counts.Bots
	}
	return links, clicks, nil
}

func sentence(gap archive.Gap) string {
	format := func(at int64) string { return time.UnixMilli(at).UTC().Format("2006-01-02 15:04:05 UTC") }
	when := "before " + format(gap.To)
	if gap.From > 0 {
		when = "between " + format(gap.From) + " and " + format(gap.To)
	}
	return fmt.Sprintf("Clicks %s are missing here, because %s.", when, cmp.Or(reasons[gap.Cause], "the archive lacks them"))
}
