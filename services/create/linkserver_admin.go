package create

import (
	"cmp"
	"context"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

func (s *linkServer) BlockLink(ctx context.Context, req *kurzv1.BlockLinkRequest) (*kurzv1.Link, error) {
	return s.setBlocked(ctx, req, true)
}

func (s *linkServer) UnblockLink(ctx context.Context, req *kurzv1.UnblockLinkRequest) (*kurzv1.Link, error) {
	return s.setBlocked(ctx, req, false)
}

// takedownRequest is a request to block or to unblock a link.
type takedownRequest interface {
	linkRequest
	GetReason() string
	GetWorkspaceId() string
}

func (s *linkServer) setBlocked(ctx context.Context, req takedownRequest, blocked bool) (*kurzv1.Link, error) {
	caller, name := auth.CallerFromContext(ctx), nameOf(req)
	if req.GetWorkspaceId() != "" {
		// A link never changes its workspace, so this check need not be part of the write.
		l, err := s.links.Get(ctx, caller, name)
		if err != nil {
			return nil, s.toStatus(name, err)
		}
		name.Domain = cmp.Or(l.Domain, s.origin.Host)
	}
	l, err := s.links.SetBlocked(ctx, caller, name, blocked, req.GetReason())
	return s.reply(ctx, &l, req, err)
}
