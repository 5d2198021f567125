package analytics

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	defaultTopLinks = 25
	recountsAtATime = 8
)

func topLinks(ctx context.Context, reader *regions.Reader, q question, report *clickstats.Report) ([]clickstats.Share, error) {
	shares, other, _ := report.Audience.Shares(clickstats.Link)
	shares = shares[:min(len(shares), q.topLinks)]
	// If the breakdown has dropped names, the remaining links may lack some clicks. If it covers more
	// than the window, they may have too many. Either way they would disagree with their own stats.
	if other > 0 || report.Covers != q.window.query().Span {
		if err := recount(ctx, reader, shares, q.window.query()); err != nil {
			return nil, err
		}
		shares = slices.DeleteFunc(shares, func(s clickstats.Share) bool { return s.Clicks == 0 })
		clickstats.SortShares(shares)
	}
	return shares, nil
}

// recount replaces each link's clicks with the number from that link's own counters.
func recount(ctx context.Context, reader *regions.Reader, shares []clickstats.Share, q clickstats.Query) error {
	refs := make([]link.Ref, len(shares))
	for i, share := range shares {
		refs[i] = clickstats.ParseLinkName(share.Name)
	}
	if q.AllTime {
		totals, err := reader.Clicks(ctx, refs)
		if err != nil {
			return fmt.Errorf("read the top links' totals: %w", err)
		}
		for i, total := range totals {
			shares[i].Clicks = total
		}
		return nil
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(recountsAtATime)
	for i, ref := range refs {
		g.Go(func() error {
			report, err := read(ctx, reader, store.Subject{Link: ref}, q)
			if err != nil {
				return err
			}
			shares[i].Clicks = 0
			for _, b := range report.Buckets {
				shares[i].Clicks += b.Counts.Clicks
			}
			return nil
		})
	}
	return g.Wait()
}
