package analytics

import (
	"context"
	"math"

	"github.com/kurz-links/kurz/services/analytics/internal/rawclicks"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// readRaw answers a question that has a filter, from the raw clicks.
func (s *statsServer) readRaw(ctx context.Context, reader *regions.Reader, q question) (foundClicks, error) {
	window := q.window.query()
	raw := rawclicks.Query{Links: q.links.Links, Filter: q.filter, To: math.MaxInt64}
	if !window.AllTime {
		raw.From, raw.To = window.From.Time().UnixMilli(), window.To.Time().UnixMilli()
	}
	tally, coverage, err := reader.Tally(ctx, raw)
	if err != nil {
		return foundClicks{}, err
	}
	found := foundClicks{report: tally.Report(window.Span), rawFrom: coverage.From, gaps: coverage.Gaps}
	found.topLinks, _ = found.report.Audience.Top(clickstats.Link, q.topLinks)
	return found, nil
}
