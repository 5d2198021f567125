package create

import (
	"context"
	"errors"

	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// missForwarder passes the edges' reports of unknown paths on to analytics.
type missForwarder struct {
	peerv1.UnimplementedMissServiceServer

	analytics peerv1.MissServiceClient
}

func (f *missForwarder) RecordMisses(ctx context.Context, req *peerv1.RecordMissesRequest) (*peerv1.RecordMissesResponse, error) {
	return f.analytics.RecordMisses(ctx, req)
}

// pathServer tells analytics what it needs for the list of unknown paths.
type pathServer struct {
	peerv1.UnimplementedPathServiceServer

	links *links.Service
}

func (s *pathServer) ListOwnDomains(ctx context.Context, req *peerv1.ListOwnDomainsRequest) (*peerv1.ListOwnDomainsResponse, error) {
	candidates, err := s.links.Domains.All(ctx)
	if err == nil && req.GetOnly() != "" {
		var only *domains.Domain
		only, err = s.links.Domains.Resolve(ctx, req.GetOnly())
		candidates = []*domains.Domain{only}
	}
	reply := &peerv1.ListOwnDomainsResponse{}
	if errors.Is(err, domains.ErrUnknown) {
		return reply, nil
	}
	if err != nil {
		return nil, err
	}
	for _, d := range candidates {
		if d.Name == link.DefaultDomain || d.Workspace == req.GetWorkspace() && !d.Retired {
			reply.Domains = append(reply.Domains, &peerv1.ListOwnDomainsResponse_Domain{
				Owned: &peerv1.OwnedDomain{Workspace: d.Workspace, Domain: d.Name}, Host: d.Host,
			})
		}
	}
	return reply, nil
}

func (s *pathServer) CheckPaths(ctx context.Context, req *peerv1.CheckPathsRequest) (*peerv1.CheckPathsResponse, error) {
	paths := make([]links.Path, len(req.GetPaths()))
	for i, p := range req.GetPaths() {
		paths[i] = links.Path{Domain: p.GetDomain(), Escaped: p.GetPath()}
	}
	uses, err := s.links.CheckPaths(ctx, paths)
	reply := &peerv1.CheckPathsResponse{}
	for _, use := range uses {
		reply.Results = append(reply.Results, &peerv1.CheckPathsResponse_Result{Linked: use.Linked, Alias: use.Alias})
	}
	return reply, err
}
