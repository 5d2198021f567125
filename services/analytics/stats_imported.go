package analytics

import (
	"context"
	"sync"

	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
)

// startImportedClicks runs importedClicks while the caller reads the counted ones. The function that it returns waits
// for the result.
func (s *statsServer) startImportedClicks(ctx context.Context, q question) (await func() (int64, []string)) {
	await = sync.OnceValues(func() (int64, []string) { return s.importedClicks(ctx, q) })
	go await()
	return await
}

// importedClicks returns the clicks that q's links were imported with, or a sentence that says why they are missing.
func (s *statsServer) importedClicks(ctx context.Context, q question) (clicks int64, gaps []string) {
	req := &peerv1.SumImportedClicksRequest{Workspace: q.links.Workspace}
	switch {
	case len(q.filter) > 0:
		// Nothing is known about imported clicks, so they meet no filter.
		return 0, nil
	case q.links.Kind == clickquery.OneLink || q.links.Kind == clickquery.List:
		return q.links.imported, nil
	case !q.window.allTime:
		// They are in no window either, so it is not worth asking create.
		return 0, nil
	case q.links.Kind == clickquery.Campaign:
		req.Group = &peerv1.SumImportedClicksRequest_Campaign{Campaign: q.links.Name}
	case q.links.Kind == clickquery.Domain:
		req.Group = &peerv1.SumImportedClicksRequest_Domain{Domain: q.links.Name}
	}
	switch sum, err := s.owners.imports.SumImportedClicks(ctx, req); {
	case err != nil:
		return 0, []string{"Any imported clicks are left out, because the create service did not give them."}
	case sum.GetGap() != "":
		return 0, []string{sum.GetGap()}
	default:
		return sum.GetClicks(), nil
	}
}
