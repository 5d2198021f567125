package analytics

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxRecountedLinks limits the links whose counters completeDomain reads.
const maxRecountedLinks = 2000

// completeDomain answers a question about a domain whose report lacks clicks, because an earlier release counted
// them only for their link and workspace. If the workspace's breakdown names every link that was clicked, it adds
// up those on the domain. Otherwise it says from when the report is complete.
func completeDomain(ctx context.Context, reader *regions.Reader, q question, report *clickstats.Report) (found foundClicks, err error) {
	query := q.window.query()
	workspace, err := read(ctx, reader, store.Subject{Workspace: q.links.Workspace}, query)
	if err != nil {
		return found, err
	}
	clicked, complete := workspace.Audience.Top(clickstats.Link, maxRecountedLinks+1)
	if !complete || len(clicked) > maxRecountedLinks {
		since, err := countedSince(ctx, reader, q, report)
		if err != nil {
			return found, err
		}
		found.report = report
		found.gaps = []string{fmt.Sprintf("Clicks are counted by domain from %s. Earlier ones are in the figures of the workspace and "+
			"of each link, but may be missing here.", since)}
		found.topLinks, err = topLinks(ctx, reader, q, report)
		return found, err
	}

	refs := refsOf(clicked)
	onDomain := slices.DeleteFunc(slices.Clone(refs), func(ref link.Ref) bool { return ref.Domain != q.links.Name })
	if found, err = readList(ctx, reader, q, onDomain); err != nil {
		return found, err
	}
	// No breakdown names a link that only bots clicked, but their sum shows whether there is one.
	unplaced := workspace.Counts(query).Bots
	if unplaced == 0 {
		return found, nil
	}
	counts, err := countEach(ctx, reader, q, refs)
	for _, c := range counts {
		unplaced -= c.Bots
	}
	if err != nil || unplaced <= 0 {
		return found, err
	}
	since, err := countedSince(ctx, reader, q, report)
	found.gaps = []string{fmt.Sprintf("Bot clicks on links that no person clicked are missing here, because the window starts before %s, "+
		"from when clicks are counted by domain.", since)}
	return found, err
}

// countedSince returns the time from which a domain's counters have all clicks, as text for a note.
func countedSince(ctx context.Context, reader *regions.Reader, q question, report *clickstats.Report) (string, error) {
	// The report only knows of the incomplete minutes in its own span, and later ones may follow.
	later := clickstats.Query{Span: clickstats.Span{From: report.IncompleteBefore - 1, To: math.MaxUint32}, AllTime: true, TopLinks: 1}
	rest, err := read(ctx, reader, store.DomainSubject(q.links.Workspace, q.links.Name), later)
	if err != nil {
		return "", err
	}
	// Compaction moves a click to the start of its quarter-hour.
	since := (max(report.IncompleteBefore, rest.IncompleteBefore) + 14).Quarter()
	return since.Time().In(q.window.Zone).Format("2006-01-02 15:04 MST"), nil
}
