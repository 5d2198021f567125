// Package erasure erases links, workspaces and accounts for good, wherever they are stored.
//
// Each erasure is a job in the control store, which is written before anything is erased. The call that asks for it
// erases what it can. The worker of some instance then repeats every step, once the writes that were in flight have
// had time to land, and keeps trying until all have succeeded. So every step must be safe to repeat.
package erasure

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/events"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/create/internal/reports"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// firstPassTimeout is how long a call goes on erasing before it leaves the rest to the worker.
	firstPassTimeout = 20 * time.Second
	// firstClicksTimeout is shorter, so that a purge is not slow while analytics is down.
	firstClicksTimeout = 3 * time.Second
	clicksTimeout      = time.Minute
)

// Service erases things. All its fields must be set before the first call.
type Service struct {
	Control  store.Documents
	Links    *links.Service
	Events   *events.Events
	Teams    *control.Service
	Accounts *accounts.Service
	Reports  *reports.Service
	Counts   peerv1.CountsServiceClient
	// OverwriteCache replaces what the shared cache holds for these links.
	OverwriteCache func(context.Context, []link.Link) error
	// ForgetImported removes what is kept about the sum of a workspace's imported clicks.
	ForgetImported func(ctx context.Context, workspace string) error
	// DropOverwritten makes the store drop erased data from its files.
	DropOverwritten func(context.Context) error
	// SettleTime is how long after a change the writes that began before it may still land.
	SettleTime time.Duration
	Log        *slog.Logger
}

// firstPass runs steps that the worker repeats anyway, so a failure does not fail the call.
func (s *Service) firstPass(ctx context.Context, timeout time.Duration, steps func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := steps(ctx); err != nil {
		s.Log.WarnContext(ctx, "a part of an erasure is left to the background", "error", err)
	}
}

// eraseClicks returns nil once every region has erased the clicks of these links.
func (s *Service) eraseClicks(ctx context.Context, workspace string, wholeWorkspace bool, of []link.Link) error {
	ctx, cancel := context.WithTimeout(ctx, clicksTimeout)
	defer cancel()
	req := &peerv1.EraseClicksRequest{Workspace: workspace, WholeWorkspace: wholeWorkspace}
	for i := range of {
		req.Links = append(req.Links, &peerv1.LinkRef{Domain: of[i].Domain, Code: of[i].Code})
	}
	reply, err := s.Counts.EraseClicks(ctx, req)
	if err != nil {
		return fmt.Errorf("ask analytics to erase clicks: %w", err)
	}
	if missing := reply.GetMissingRegions(); len(missing) > 0 {
		return fmt.Errorf("analytics has not erased the clicks in %s", strings.Join(missing, " and "))
	}
	return nil
}
