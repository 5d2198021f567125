package analytics

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// readCounted answers a question that has no filter, from the counters.
func (s *statsServer) readCounted(ctx context.Context, reader *regions.Reader, q question) (found foundClicks, err error) {
	switch q.links.Kind {
	case clickquery.OneLink:
		found.report, err = read(ctx, reader, store.Subject{Link: q.links.Refs[0]}, q.window.query())
		return found, err
	case clickquery.Workspace:
		if found.report, err = read(ctx, reader, store.Subject{Workspace: q.links.Workspace}, q.window.query()); err != nil {
			return found, err
		}
		found.topLinks, err = topLinks(ctx, reader, q, found.report)
		return found, err
	default:
		return found, status.Error(codes.Unimplemented, "groups of links are not counted yet")
	}
}

func read(ctx context.Context, reader *regions.Reader, subject store.Subject, q clickstats.Query) (*clickstats.Report, error) {
	report, err := reader.Read(ctx, subject, q)
	if err != nil {
		return nil, fmt.Errorf("read click counts: %w", err)
	}
	return report, nil
}
