package create

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/kurz-links/kurz/services/create/internal/changefeed"
	"github.com/kurz-links/kurz/services/create/internal/importedclicks"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/store"
)

// importedClicksServer answers analytics.
type importedClicksServer struct {
	peerv1.UnimplementedImportedClicksServiceServer

	counter *importedclicks.Counter
}

func (s *importedClicksServer) SumImportedClicks(ctx context.Context, req *peerv1.SumImportedClicksRequest) (*peerv1.SumImportedClicksResponse, error) {
	sums, err := s.counter.Sums(ctx, req.GetWorkspace())
	if errors.Is(err, importedclicks.ErrCounting) || errors.Is(err, store.ErrIndexing) {
		return &peerv1.SumImportedClicksResponse{Gap: "Any imported clicks are left out, because they are still being added up. Ask again shortly."}, nil
	}
	if err != nil {
		return nil, err
	}
	switch group := req.GetGroup().(type) {
	case *peerv1.SumImportedClicksRequest_Domain:
		return &peerv1.SumImportedClicksResponse{Clicks: sums.Domain(group.Domain)}, nil
	case *peerv1.SumImportedClicksRequest_Campaign:
		if clicks, known := sums.Campaign(group.Campaign); known {
			return &peerv1.SumImportedClicksResponse{Clicks: clicks}, nil
		}
		return &peerv1.SumImportedClicksResponse{Gap: fmt.Sprintf(
			"Any imported clicks are left out, because they are added up for only %s of a workspace's campaigns.", humanize.Comma(importedclicks.MaxCampaigns),
		)}, nil
	default:
		return &peerv1.SumImportedClicksResponse{Clicks: sums.Total()}, nil
	}
}

// alsoTelling makes the relay tell counter about each write too. That covers a writer that died before it could,
// an earlier release and the other regions.
func alsoTelling(counter *importedclicks.Counter, record changefeed.Recorder) changefeed.Recorder {
	return func(ctx context.Context, changes []store.Change) error {
		return errors.Join(record(ctx, changes), counter.Changed(ctx, changes...))
	}
}
