package links

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// maxTaggedLinks limits the links whose stats are merged for a tag.
const maxTaggedLinks = 10_000

// Chosen is what stats need to know about a link.
type Chosen struct {
	link.Ref

	ImportedClicks int64
}

// UnknownCodeError names a code that leads to none of the workspace's links.
type UnknownCodeError string

func (e UnknownCodeError) Error() string { return "no link has the code " + string(e) }

// StoredDomain returns the name under which the links on host are stored. An unknown host gets a name that no
// link has, so that the caller can't tell it from another workspace's.
func (s *Service) StoredDomain(ctx context.Context, host string) (string, error) {
	domain, err := s.pastedDomain(ctx, host)
	if err == nil {
		return domain.Name, nil
	}
	if !errors.Is(err, domains.ErrUnknown) {
		return "", err
	}
	name, err := domains.NormalizeHost(host)
	if err != nil {
		return "", &FieldError{"domain", err.Error()}
	}
	return name, nil
}

// ChooseByTag returns the links that have a tag now, other than those in the bin.
func (s *Service) ChooseByTag(ctx context.Context, workspace, tag string) (chosen []Chosen, err error) {
	q := store.ListQuery{Workspace: workspace, Tags: []string{tag}}
	for {
		page, err := s.readPage(ctx, q, maxPageSize, maxPageBytes)
		if err != nil {
			return nil, err
		}
		for i := range page.Links {
			chosen = append(chosen, Chosen{page.Links[i].Ref, page.Links[i].Import.Clicks})
		}
		if len(chosen) > maxTaggedLinks {
			return nil, &FieldError{"tag", "is on more than 10,000 links, which is the limit for its stats; give the links a campaign, which has no limit"}
		}
		if q.Cursor = page.Next; len(q.Cursor) == 0 {
			return chosen, nil
		}
	}
}

// ChooseByCodes returns the links that codes lead to, each once. A code is on the domain that has the stored
// name domain, unless it is a whole short URL.
func (s *Service) ChooseByCodes(ctx context.Context, workspace, domain string, codes []string) (chosen []Chosen, err error) {
	refs := make([]link.Ref, len(codes))
	for i, code := range codes {
		if refs[i], err = s.refOf(ctx, domain, code); err != nil {
			return nil, err
		}
	}
	found, err := s.findEach(ctx, refs)
	if err != nil {
		return nil, fmt.Errorf("read the links: %w", err)
	}
	for i, l := range found {
		if l == nil || l.Workspace != workspace {
			return nil, UnknownCodeError(codes[i])
		}
		if c := (Chosen{l.Ref, l.Import.Clicks}); !slices.Contains(chosen, c) {
			chosen = append(chosen, c)
		}
	}
	return chosen, nil
}

func (s *Service) refOf(ctx context.Context, domain, text string) (_ link.Ref, err error) {
	code := text
	if pasted := link.ParseShortURL(text); len(pasted) > 0 && strings.Contains(text, "://") {
		code = pasted[0].Code
		if domain, err = s.StoredDomain(ctx, pasted[0].Host); err != nil {
			return link.Ref{}, err
		}
	}
	ref, ok := link.ParseRef(domain, code)
	if !ok {
		return ref, UnknownCodeError(text)
	}
	return ref, nil
}
