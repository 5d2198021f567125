package analytics

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/analytics/internal/hotlinks"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

// maxLinksPerCall limits the links of Totals and of EraseClicks.
const maxLinksPerCall = 1000

// countsServer answers the other services.
type countsServer struct {
	peerv1.UnimplementedCountsServiceServer

	regions *regions.All
	hot     *hotlinks.Links
	erase   regions.Eraser
}

func (s *countsServer) Totals(ctx context.Context, req *peerv1.TotalsRequest) (*peerv1.TotalsResponse, error) {
	if err := checkLinkCount(req.GetLinks()); err != nil {
		return nil, err
	}
	reader := s.regions.NewReader()
	clicks, err := reader.Clicks(ctx, regions.ToRefs(req.GetLinks()))
	return &peerv1.TotalsResponse{Clicks: clicks, MissingRegions: reader.Missing()}, err
}

func (s *countsServer) HotLinks(ctx context.Context, _ *peerv1.HotLinksRequest) (*peerv1.HotLinksResponse, error) {
	refs, err := s.regions.Hot(ctx, s.hot.List)
	return &peerv1.HotLinksResponse{Links: regions.FromRefs(refs)}, err
}

func (s *countsServer) EraseClicks(ctx context.Context, req *peerv1.EraseClicksRequest) (*peerv1.EraseClicksResponse, error) {
	if req.GetWorkspace() == "" {
		return nil, status.Error(codes.InvalidArgument, "workspace: is required")
	}
	if err := checkLinkCount(req.GetLinks()); err != nil {
		return nil, err
	}
	e := erasures.Erasure{Workspace: req.GetWorkspace(), Links: regions.ToRefs(req.GetLinks()), WholeWorkspace: req.GetWholeWorkspace()}
	missing, err := s.regions.Erase(ctx, e, s.erase)
	return &peerv1.EraseClicksResponse{MissingRegions: missing}, err
}

func checkLinkCount(links []*peerv1.LinkRef) error {
	if n := len(links); n > maxLinksPerCall {
		return status.Errorf(codes.InvalidArgument, "links: %d are over the limit of %d", n, maxLinksPerCall)
	}
	return nil
}
