package analytics

import (
	"context"

	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	defaultTopLinks = 25
	// recountRounds limits how often topLinks doubles its candidates, if too few have clicks in the window.
	recountRounds = 3
)

// topLinks takes the candidates from the report of a workspace or a group.
func topLinks(ctx context.Context, reader *regions.Reader, q question, report *clickstats.Report) ([]clickstats.Share, error) {
	candidates, complete := report.Audience.Top(clickstats.Link, q.topLinks)
	// If the breakdown has dropped names, the remaining links may lack some clicks. If it covers more
	// than the window, they may have too many. Either way they would disagree with their own stats.
	if complete && report.Covers == q.window.query().Span && report.IncompleteBefore == 0 {
		return candidates, nil
	}
	var top []clickstats.Share
	for round, counted := 1, 0; counted < len(candidates); round++ {
		refs := refsOf(candidates[counted:])
		counts, err := countEach(ctx, reader, q, refs)
		if err != nil {
			return nil, err
		}
		top, counted = append(top, sharesOf(refs, counts)...), len(candidates)
		if len(top) < q.topLinks && round < recountRounds {
			candidates, _ = report.Audience.Top(clickstats.Link, 2*counted)
		}
	}
	return mostClicked(top, q.topLinks), nil
}

// countEach returns the counts that q asks for from each link's own counters.
func countEach(ctx context.Context, reader *regions.Reader, q question, refs []link.Ref) ([]clickstats.Counts, error) {
	query := clickstats.ListQuery{Query: q.window.query(), CountsOnly: true}
	if query.AllTime {
		// The counts then come from the totals, so no period has to be read.
		query.Span = clickstats.Span{}
	}
	if q.links.Kind == clickquery.Campaign {
		query.Campaign = q.links.Name
	}
	list, err := readLinks(ctx, reader, refs, query)
	return list.Counts, err
}

func refsOf(links []clickstats.Share) []link.Ref {
	refs := make([]link.Ref, len(links))
	for i, share := range links {
		refs[i] = clickstats.ParseLinkName(share.Name)
	}
	return refs
}

// sharesOf returns a share for each link that people clicked.
func sharesOf(refs []link.Ref, counts []clickstats.Counts) (shares []clickstats.Share) {
	for i, ref := range refs {
		if counts[i].Clicks > 0 {
			shares = append(shares, clickstats.Share{Name: clickstats.LinkName(ref), Clicks: counts[i].Clicks})
		}
	}
	return shares
}

func mostClicked(shares []clickstats.Share, limit int) []clickstats.Share {
	clickstats.SortShares(shares)
	return shares[:min(len(shares), limit)]
}
