package create

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"

	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc/metadata"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/erasure"
	"github.com/kurz-links/kurz/services/create/internal/frontend/gateway"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/create/internal/qr"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	maxIdempotencyKey = 255
	defaultQRSize     = 512
	// counterReaders is how many click counters or names one call reads at once.
	counterReaders = 16
)

type linkServer struct {
	kurzv1.UnimplementedLinkServiceServer

	links    *links.Service
	erasures *erasure.Service
	counts   peerv1.CountsServiceClient
	origin   flags.Origin
	log      *slog.Logger
}

func idempotencyKey(ctx context.Context) (string, error) {
	key := strings.Join(metadata.ValueFromIncomingContext(ctx, gateway.IdempotencyMetadata), ",")
	if len(key) > maxIdempotencyKey {
		return "", rpc.Invalid("Idempotency-Key", fmt.Sprintf("must be at most %d characters", maxIdempotencyKey))
	}
	return key, nil
}

func (s *linkServer) CreateLink(ctx context.Context, req *kurzv1.CreateLinkRequest) (*kurzv1.Link, error) {
	key, err := idempotencyKey(ctx)
	if err != nil {
		return nil, err
	}
	draft, err := toDraft(req)
	if err != nil {
		return nil, err
	}
	l, err := s.links.Create(ctx, auth.CallerFromContext(ctx), draft, key)
	if err != nil {
		return nil, s.toStatus(links.Name{Domain: draft.Domain, Code: draft.Alias}, err)
	}
	return s.toResponse(ctx, &l)
}

func (s *linkServer) GetLink(ctx context.Context, req *kurzv1.GetLinkRequest) (*kurzv1.Link, error) {
	l, err := s.links.Get(ctx, auth.CallerFromContext(ctx), nameOf(req))
	out, err := s.reply(ctx, &l, req, err)
	if err == nil && req.GetWithCreator() {
		out.CreatedByName = new(s.creatorName(ctx, &l))
	}
	return out, err
}

func (s *linkServer) UpdateLink(ctx context.Context, req *kurzv1.UpdateLinkRequest) (*kurzv1.Link, error) {
	edit, err := toEdit(req)
	if err != nil {
		return nil, err
	}
	l, err := s.links.Update(ctx, auth.CallerFromContext(ctx), nameOf(req), edit)
	if _, stale := errors.AsType[*links.VersionError](err); stale && req.GetAllowRepeat() {
		l, err = s.findApplied(ctx, nameOf(req), edit, err)
	}
	return s.reply(ctx, &l, req, err)
}

func (s *linkServer) DeleteLink(ctx context.Context, req *kurzv1.DeleteLinkRequest) (*kurzv1.Link, error) {
	l, err := s.links.Delete(ctx, auth.CallerFromContext(ctx), nameOf(req))
	return s.reply(ctx, &l, req, err)
}

func (s *linkServer) RestoreLink(ctx context.Context, req *kurzv1.RestoreLinkRequest) (*kurzv1.Link, error) {
	l, err := s.links.Restore(ctx, auth.CallerFromContext(ctx), nameOf(req))
	return s.reply(ctx, &l, req, err)
}

func (s *linkServer) GetLinkQr(ctx context.Context, req *kurzv1.GetLinkQrRequest) (*httpbody.HttpBody, error) {
	l, err := s.links.Get(ctx, auth.CallerFromContext(ctx), nameOf(req))
	if err != nil {
		return nil, s.toStatus(nameOf(req), err)
	}
	draw, image := qr.PNG, &httpbody.HttpBody{ContentType: "image/png"}
	if req.GetFormat() == "svg" {
		draw, image.ContentType = qr.SVG, "image/svg+xml"
	}
	// The code is percent-encoded, because QR readers have to guess the encoding of anything but ASCII.
	text := shortURL(link.Ref{Domain: l.Domain}, s.origin) + strings.ReplaceAll(url.PathEscape(l.Code), "%2F", "/")
	if image.Data, err = draw(text, int(cmp.Or(req.GetSize(), defaultQRSize))); err != nil {
		return nil, rpc.Invalid("size", err.Error())
	}
	return image, nil
}
