package create

import (
	"context"
	"errors"

	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

func (s *peerServer) ChooseLinks(ctx context.Context, req *peerv1.ChooseLinksRequest) (*peerv1.ChooseLinksResponse, error) {
	reply, err := s.chooseLinks(ctx, req)
	if code, ok := errors.AsType[links.UnknownCodeError](err); ok {
		return nil, rpc.NoSuchLink(string(code))
	}
	if field, ok := errors.AsType[*links.FieldError](err); ok {
		return nil, rpc.Invalid(field.Field, field.Problem)
	}
	return reply, err
}

func (s *peerServer) chooseLinks(ctx context.Context, req *peerv1.ChooseLinksRequest) (reply *peerv1.ChooseLinksResponse, err error) {
	reply = &peerv1.ChooseLinksResponse{}
	if req.GetDomain() != "" {
		if reply.Domain, err = s.links.StoredDomain(ctx, req.GetDomain()); err != nil {
			return nil, err
		}
	}
	var chosen []links.Chosen
	switch {
	case req.GetTag() != "":
		chosen, err = s.links.ChooseByTag(ctx, req.GetWorkspace(), req.GetTag())
	case len(req.GetCodes()) > 0:
		chosen, err = s.links.ChooseByCodes(ctx, req.GetWorkspace(), reply.GetDomain(), req.GetCodes())
	}
	for _, l := range chosen {
		reply.Links = append(reply.Links, &peerv1.FindOwnerResponse{Domain: l.Domain, Code: l.Code, ImportedClicks: l.ImportedClicks})
	}
	return reply, err
}
