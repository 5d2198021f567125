package create

import (
	"context"
	"errors"

	"github.com/kurz-links/kurz/services/create/internal/changefeed"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// peerServer answers the other services.
type peerServer struct {
	peerv1.UnimplementedPeerServiceServer

	links   *links.Service
	feed    *changefeed.Feed
	users   auth.Verifier
	domains *domains.Registry
}

func (s *peerServer) WatchChanges(_ *peerv1.WatchChangesRequest, stream peerv1.PeerService_WatchChangesServer) error {
	return s.feed.Watch(stream.Context(), stream.Send)
}

func (s *peerServer) CheckKey(ctx context.Context, req *peerv1.CheckKeyRequest) (*peerv1.CheckKeyResponse, error) {
	return auth.AnswerRemote(ctx, s.users, req)
}

func (s *peerServer) ClaimClick(ctx context.Context, req *peerv1.ClaimClickRequest) (*peerv1.ClaimClickResponse, error) {
	var token link.Token
	copy(token[:], req.GetToken())
	granted, err := s.links.TakeClick(store.UseDiskReserve(ctx), link.Ref{Domain: req.GetDomain(), Code: req.GetCode()}, req.GetMaxClicks(), token)
	return &peerv1.ClaimClickResponse{Granted: granted}, err
}

func (s *peerServer) FindOwner(ctx context.Context, req *peerv1.FindOwnerRequest) (*peerv1.FindOwnerResponse, error) {
	l, err := s.links.Find(ctx, nameOf(req))
	if errors.Is(err, store.ErrNotFound) {
		return nil, rpc.NoSuchLink(req.GetCode())
	}
	if err != nil {
		return nil, err
	}
	return &peerv1.FindOwnerResponse{Domain: l.Domain, Code: l.Code, Workspace: l.Workspace, ImportedClicks: l.Import.Clicks, Purged: l.Purged()}, nil
}

func (s *peerServer) ListDomainNames(ctx context.Context, _ *peerv1.ListDomainNamesRequest) (*peerv1.ListDomainNamesResponse, error) {
	all, err := s.domains.All(ctx)
	reply := &peerv1.ListDomainNamesResponse{}
	for _, d := range all {
		if d.Name != "" {
			reply.Names = append(reply.Names, d.Name)
		}
	}
	return reply, err
}
