package analytics

import (
	"context"
	"slices"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
)

// addPrevious answers q for the period before q's.
func (s *statsServer) addPrevious(ctx context.Context, reader *regions.Reader, q question, stats *kurzv1.Stats) error {
	before, err := q.window.Previous()
	if err != nil {
		return invalidWindow(err)
	}
	q.window = statsWindow{Window: before}
	stats.Previous, _, err = s.answer(ctx, reader, q)
	return err
}

// addCampaigns adds the series of other campaigns, with q's window and filter.
func (s *statsServer) addCampaigns(ctx context.Context, reader *regions.Reader, q question, names []string, stats *kurzv1.Stats) error {
	q.window.allTime, q.topLinks = false, 0
	for _, name := range names {
		q.links = chosenLinks{Links: clickquery.Links{Kind: clickquery.Campaign, Workspace: q.links.Workspace, Name: strings.TrimSpace(name)}}
		if q.links.Name == "" {
			return rpc.Invalid("compare_campaigns", "a name is blank")
		}
		found, err := s.readClicks(ctx, reader, q)
		if err != nil {
			return err
		}
		series, total := renderSeries(q.window.Window, found.report.Buckets)
		stats.ComparedCampaigns = append(stats.ComparedCampaigns, &kurzv1.CampaignSeries{Name: q.links.Name, Clicks: total.Clicks, Series: series})
		noteGaps(stats, found.gaps...)
	}
	return nil
}

// noteGaps marks stats as partial, if there are any gaps. Each is a sentence that says what is missing.
func noteGaps(stats *kurzv1.Stats, gaps ...string) {
	for _, gap := range gaps {
		stats.Partial = true
		if !slices.Contains(stats.GetNotes(), gap) {
			stats.Notes = append(stats.Notes, gap)
		}
	}
}
