package create

import (
	"context"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

func (s *linkServer) PurgeLink(ctx context.Context, req *kurzv1.PurgeLinkRequest) (*kurzv1.Link, error) {
	caller := auth.CallerFromContext(ctx)
	l, err := s.links.Get(ctx, caller, nameOf(req))
	if err == nil {
		l, err = s.erasures.PurgeLink(ctx, caller.Actor(), &l)
	}
	return s.reply(ctx, &l, req, err)
}
