package regions

import (
	"context"
	"time"

	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

// eraseTimeout is how long another region has to erase clicks, unless the caller has less time. A region that
// takes longer carries on, so that the repeated call finds the work done.
const eraseTimeout = 10 * time.Second

// Eraser erases clicks in one region. It is safe to repeat.
type Eraser func(context.Context, erasures.Erasure) error

// Erase erases clicks in all regions at once, and returns the other regions that did not finish. It only fails
// if this region does.
func (a *All) Erase(ctx context.Context, e erasures.Erasure, erase Eraser) (missing []string, err error) {
	req := &peerv1.EraseInRegionRequest{Workspace: e.Workspace, Links: FromRefs(e.Links), WholeWorkspace: e.WholeWorkspace}
	own := func() (struct{}, error) { return struct{}{}, erase(ctx, e) }
	reader := a.NewReader()
	_, err = gather(ctx, reader, eraseTimeout, own, func(ctx context.Context, region peerv1.RegionServiceClient) answer[struct{}] {
		reply, err := region.EraseInRegion(ctx, req)
		return answer[struct{}]{from: reply.GetRegion(), err: err}
	})
	return reader.Missing(), err
}

func (s *regionServer) EraseInRegion(ctx context.Context, req *peerv1.EraseInRegionRequest) (*peerv1.EraseInRegionResponse, error) {
	e := erasures.Erasure{Workspace: req.GetWorkspace(), Links: ToRefs(req.GetLinks()), WholeWorkspace: req.GetWholeWorkspace()}
	return &peerv1.EraseInRegionResponse{Region: s.all.name}, s.erase(ctx, e)
}
