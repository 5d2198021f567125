package links

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Path is what a visitor asked for.
type Path struct {
	// Domain is as it is stored.
	Domain string
	// Escaped is percent-encoded, and has its leading slash.
	Escaped string
}

// PathUse says whether a path has a link, or could get one.
type PathUse struct {
	// Linked means that the path leads to a link, in any state and any workspace.
	Linked bool
	// Alias is a free alias that would answer the path, or empty.
	Alias string
}

// CheckPaths returns the use of each path, in order. It reads a path as the edge does.
func (s *Service) CheckPaths(ctx context.Context, paths []Path) ([]PathUse, error) {
	meant := make([][]link.Ref, len(paths))
	var slots []link.Slot
	for i, path := range paths {
		meant[i] = path.refs()
		for _, ref := range meant[i] {
			slots = append(slots, ref.HeadSlot())
		}
	}
	heads, err := s.getReadable(ctx, slots)
	if err != nil {
		return nil, err
	}
	uses := make([]PathUse, len(paths))
	for i, refs := range meant {
		if uses[i], err = s.useOf(ctx, refs, heads); err != nil {
			return nil, err
		}
	}
	return uses, nil
}

// refs returns the links that p may mean.
func (p Path) refs() (refs []link.Ref) {
	whole, err := url.PathUnescape(strings.TrimPrefix(p.Escaped, "/"))
	if err != nil {
		return nil
	}
	for _, code := range link.VisitedCodes(whole) {
		if ref, ok := link.ParseRef(p.Domain, code); ok {
			refs = append(refs, ref)
		}
	}
	return refs
}

func (s *Service) useOf(ctx context.Context, refs []link.Ref, heads map[link.Slot]*link.Link) (use PathUse, err error) {
	for _, ref := range refs {
		switch head := heads[ref.HeadSlot()]; {
		case head == nil:
			if use.Alias == "" && shortcode.CheckAlias(ref.Code) == nil {
				use.Alias = ref.Code
			}
		case head.Kind.Matches(head.Code, ref.Code):
			return PathUse{Linked: true}, nil
		default:
			// The head is a code that differs in case, so no alias can take this spelling.
			if _, err := s.Links.Get(ctx, ref.SiblingSlot(), store.Strong); !errors.Is(err, store.ErrNotFound) {
				return PathUse{Linked: true}, err
			}
		}
	}
	return use, nil
}
