package create

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

func (s *linkServer) LookUpLink(ctx context.Context, req *kurzv1.LookUpLinkRequest) (*kurzv1.Link, error) {
	l, err := s.links.LookUp(ctx, auth.CallerFromContext(ctx), req.GetShortUrl())
	if errors.Is(err, store.ErrNotFound) {
		return nil, status.Errorf(codes.NotFound, "no link on this server's domains has the short URL or the code %.200q", req.GetShortUrl())
	}
	if err != nil {
		return nil, err
	}
	return s.toResponse(ctx, &l)
}

func (s *linkServer) ListLinks(ctx context.Context, req *kurzv1.ListLinksRequest) (*kurzv1.ListLinksResponse, error) {
	filter, err := toFilter(req)
	if err != nil {
		return nil, err
	}
	page, next, err := s.links.List(ctx, auth.CallerFromContext(ctx), filter, int(req.GetPageSize()), req.GetPageToken())
	if err != nil {
		return nil, s.toStatus(links.Name{}, err)
	}
	items, err := s.toListItems(ctx, page)
	if err != nil {
		return nil, err
	}
	s.addOwnerNames(ctx, items...)
	if req.GetWithClicks() && auth.CallerFromContext(ctx).Has(auth.StatsRead) {
		s.addClicks(ctx, page, items)
	}
	// Whether a link with a click limit is active or expired is known only now that its counter has been read.
	if filter.State != 0 {
		items = slices.DeleteFunc(items, func(l *kurzv1.Link) bool { return l.GetState() != req.GetState() })
	}
	return &kurzv1.ListLinksResponse{Links: items, NextPageToken: next}, nil
}

func toFilter(req *kurzv1.ListLinksRequest) (f links.Filter, err error) {
	f = links.Filter{
		Query: req.GetQuery(), Tags: append([]string{req.GetTag()}, req.GetTags()...), Domain: req.GetDomain(),
		CreatedBy: req.GetCreatedBy(), OwnerID: req.GetOwnerId(), Campaign: req.GetCampaign(),
	}
	for state, name := range states {
		if name == req.GetState() {
			f.State = state
		}
	}
	if f.CreatedFrom, err = rpc.Time("created_after", req.GetCreatedAfter()); err != nil {
		return f, err
	}
	f.CreatedTo, err = rpc.Time("created_before", req.GetCreatedBefore())
	return f, err
}

// toListItems is toListItem for a page. It reads the counters of the links with a click limit concurrently.
func (s *linkServer) toListItems(ctx context.Context, page []link.Link) ([]*kurzv1.Link, error) {
	items := make([]*kurzv1.Link, len(page))
	var reads errgroup.Group
	reads.SetLimit(counterReaders)
	for i := range page {
		convert := func() (err error) {
			items[i], err = s.toListItem(ctx, &page[i])
			return err
		}
		if page[i].MaxClicks > 0 {
			reads.Go(convert)
		} else if err := convert(); err != nil {
			_ = reads.Wait()
			return nil, err
		}
	}
	return items, reads.Wait()
}

func (s *linkServer) ListTags(ctx context.Context, req *kurzv1.ListTagsRequest) (*kurzv1.ListTagsResponse, error) {
	tags, next, err := s.links.Tags(ctx, auth.CallerFromContext(ctx), int(req.GetPageSize()), req.GetPageToken())
	if err != nil {
		return nil, s.toStatus(links.Name{}, err)
	}
	reply := &kurzv1.ListTagsResponse{NextPageToken: next}
	for _, tag := range tags {
		reply.Tags = append(reply.Tags, &kurzv1.Tag{Name: tag.Name, Links: tag.Links, HasMoreLinks: tag.HasMoreLinks})
	}
	return reply, nil
}
