package create

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/store"
)

func (s *linkServer) LookUpLink(ctx context.Context, req *kurzv1.LookUpLinkRequest) (*kurzv1.Link, error) {
	l, err := s.links.LookUp(ctx, req.GetShortUrl())
	caller := auth.CallerFromContext(ctx)
	if errors.Is(err, store.ErrNotFound) || err == nil && !caller.Admin && l.Workspace != caller.Workspace {
		return nil, status.Errorf(codes.NotFound, "no link on this server's domains has the short URL or the code %.200q", req.GetShortUrl())
	}
	if err != nil {
		return nil, err
	}
	return s.toResponse(ctx, &l)
}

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
