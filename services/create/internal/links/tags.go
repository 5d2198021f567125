package links

import (
	"cmp"
	"context"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Tags returns one page of the tags of the caller's links, and the token of the next page, if there is one.
func (s *Service) Tags(ctx context.Context, caller auth.Caller, size int, token string) ([]store.Tag, string, error) {
	q := store.TagQuery{Workspace: caller.Workspace, Limit: min(cmp.Or(size, maxPageSize), maxPageSize)}
	if token != "" {
		version, after, err := openToken(token)
		if err != nil || version != tagTokenVersion {
			return nil, "", errPageToken
		}
		q.After = string(after)
	}
	page, err := s.Links.Tags(ctx, q)
	if err != nil || !page.More {
		return page.Tags, "", err
	}
	return page.Tags, sealToken(tagTokenVersion, []byte(page.Tags[len(page.Tags)-1].Name)), nil
}
