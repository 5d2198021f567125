package analytics

import (
	"context"
	"fmt"

	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// readCounted answers a question that has no filter, from the counters.
func (s *statsServer) readCounted(ctx context.Context, reader *regions.Reader, q question) (found foundClicks, err error) {
	switch workspace := q.links.Workspace; q.links.Kind {
	case clickquery.OneLink:
		found.report, err = read(ctx, reader, store.Subject{Link: q.links.Refs[0]}, q.window.query())
		return found, err
	case clickquery.List:
		return readList(ctx, reader, q, q.links.Refs)
	case clickquery.Campaign:
		if found.report, err = read(ctx, reader, store.CampaignSubject(workspace, q.links.Name), groupQuery(q)); err == nil {
			found.report.Audience.SetCampaign(q.links.Name)
		}
	case clickquery.Domain:
		found.report, err = read(ctx, reader, store.DomainSubject(workspace, q.links.Name), groupQuery(q))
		if err == nil && found.report.IncompleteBefore > 0 {
			return completeDomain(ctx, reader, q, found.report)
		}
	case clickquery.Workspace:
		found.report, err = read(ctx, reader, store.Subject{Workspace: workspace}, groupQuery(q))
	}
	if err == nil {
		found.topLinks, err = topLinks(ctx, reader, q, found.report)
	}
	return found, err
}

// groupQuery returns the query for a subject that has a breakdown by link.
func groupQuery(q question) clickstats.Query {
	query := q.window.query()
	query.TopLinks = max(q.topLinks, 1)
	return query
}

// readList answers q from the links' own counters.
func readList(ctx context.Context, reader *regions.Reader, q question, refs []link.Ref) (foundClicks, error) {
	list, err := readLinks(ctx, reader, refs, clickstats.ListQuery{Query: q.window.query()})
	if err != nil {
		return foundClicks{}, err
	}
	return foundClicks{report: list.Report, topLinks: mostClicked(sharesOf(refs, list.Counts), q.topLinks)}, nil
}

func read(ctx context.Context, reader *regions.Reader, subject store.Subject, q clickstats.Query) (*clickstats.Report, error) {
	report, err := reader.Read(ctx, subject, q)
	if err != nil {
		return nil, fmt.Errorf("read click counts: %w", err)
	}
	return report, nil
}

func readLinks(ctx context.Context, reader *regions.Reader, refs []link.Ref, q clickstats.ListQuery) (clickstats.ListReport, error) {
	list, err := reader.ReadLinks(ctx, refs, q)
	if err != nil {
		return list, fmt.Errorf("read the links' click counts: %w", err)
	}
	return list, nil
}
