package links

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// LookUp returns the link that a pasted short URL or code means, even if it is deleted, or store.ErrNotFound.
// For the admin it can be a link of any workspace.
func (s *Service) LookUp(ctx context.Context, caller auth.Caller, shortURL string) (link.Link, error) {
	named, err := s.linksNamed(ctx, caller.Workspace, shortURL, func(l *link.Link) bool { return caller.Admin || l.Workspace == caller.Workspace })
	if err != nil {
		return link.Link{}, err
	}
	if len(named) == 0 {
		return link.Link{}, store.ErrNotFound
	}
	return named[0], nil
}

// linksNamed looks text up as a short URL or a code. It tries each way to parse the text, the most likely first,
// until one finds links that are visible. A short URL can find one link. A bare code can find one on the server's
// default domain, which comes first, and one on each of the workspace's domains.
func (s *Service) linksNamed(ctx context.Context, workspace, text string, visible func(*link.Link) bool) ([]link.Link, error) {
	var readings [][]link.Ref
	domainsByHost := map[string][]*domains.Domain{}
	for _, p := range link.ParseShortURL(text) {
		ref, ok := link.ParseRef("", p.Code)
		if !ok {
			continue
		}
		meant, known := domainsByHost[p.Host]
		if !known {
			var err error
			if meant, err = s.domainsMeant(ctx, workspace, p.Host); err != nil {
				return nil, fmt.Errorf("read the domains: %w", err)
			}
			domainsByHost[p.Host] = meant
		}
		refs := make([]link.Ref, len(meant))
		for i, d := range meant {
			refs[i] = link.Ref{Domain: d.Name, Code: ref.Code}
		}
		readings = append(readings, refs)
	}
	for _, refs := range readings {
		found, err := s.findEach(ctx, refs)
		var named []link.Link
		for _, l := range found {
			if l != nil && visible(l) {
				named = append(named, *l)
			}
		}
		if err != nil || len(named) > 0 {
			return named, err
		}
	}
	return nil, nil
}

// domainsMeant returns the domain of a pasted host, if there is one. Without a host, it returns all that the
// workspace has, even retired ones.
func (s *Service) domainsMeant(ctx context.Context, workspace, host string) ([]*domains.Domain, error) {
	if host == "" {
		all, err := s.Domains.All(ctx)
		return slices.DeleteFunc(all, func(d *domains.Domain) bool {
			return d.Name != link.DefaultDomain && d.Workspace != workspace && !slices.Contains(d.SharedWith, workspace)
		}), err
	}
	switch domain, err := s.pastedDomain(ctx, host); {
	case errors.Is(err, domains.ErrUnknown):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return []*domains.Domain{domain}, nil
	}
}

// findEach is store.Find for many links. It returns nil for each that does not exist.
func (s *Service) findEach(ctx context.Context, refs []link.Ref) ([]*link.Link, error) {
	slots := make([]link.Slot, len(refs))
	for i, ref := range refs {
		slots[i] = ref.HeadSlot()
	}
	heads, err := s.Links.GetMany(ctx, slots)
	if err != nil {
		return nil, err
	}
	found := make([]*link.Link, len(refs))
	for i, ref := range refs {
		head := heads[slots[i]]
		if head == nil {
			continue
		}
		if head.Kind.Matches(head.Code, ref.Code) {
			found[i] = head
		} else if sibling, err := s.Links.Get(ctx, ref.SiblingSlot(), store.Strong); err == nil {
			found[i] = &sibling
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return found, nil
}

// pastedDomain accepts a domain on any port, as the edge does. Unlike the edge, it does not take an unknown
// host for the default domain: another shortener's URL must not lead to the takedown of a link here.
func (s *Service) pastedDomain(ctx context.Context, host string) (*domains.Domain, error) {
	if _, port, err := net.SplitHostPort(host); err == nil && host != ":"+port {
		host = host[:len(host)-len(port)-1]
	}
	return s.Domains.Resolve(ctx, host)
}
