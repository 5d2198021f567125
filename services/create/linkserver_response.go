package create

import (
	"context"
	"fmt"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

func (s *linkServer) reply(ctx context.Context, l *link.Link, req linkRequest, err error) (*kurzv1.Link, error) {
	if err != nil {
		return nil, s.toStatus(nameOf(req), err)
	}
	return s.toResponse(ctx, l)
}

// toResponse is toListItem with the owner's name.
func (s *linkServer) toResponse(ctx context.Context, l *link.Link) (*kurzv1.Link, error) {
	out, err := s.toListItem(ctx, l)
	if err == nil {
		s.addOwnerNames(ctx, out)
	}
	return out, err
}

// toListItem converts a link for the API, and adds what its record does not hold: its used clicks, whether it
// is on the blocklist, and whether its domain is retired.
func (s *linkServer) toListItem(ctx context.Context, l *link.Link) (out *kurzv1.Link, err error) {
	out = fromLink(l, s.origin, s.links.Now())
	if out.ClicksUsed, err = s.links.ClicksUsed(ctx, l); err != nil {
		return nil, err
	}
	return out, s.addState(ctx, l, out)
}

// addState sets the state that users see, and whether l's domain is retired and its workspace suspended.
func (s *linkServer) addState(ctx context.Context, l *link.Link, out *kurzv1.Link) error {
	if err := s.links.Domains.Load(ctx); err != nil {
		return fmt.Errorf("read the domains: %w", err)
	}
	out.DomainRetired = s.links.Domains.ForHost([]byte(l.Domain)).Retired
	out.WorkspaceSuspended = s.links.Domains.Suspended(l.Workspace)
	state := s.links.State(l, out.GetClicksUsed())
	out.State = states[state]
	if state == link.Blocked && !l.Blocked() {
		out.BlockReason = "a destination is on the server's blocklist"
	}
	return nil
}
