package links

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
	// maxPageBytes keeps a page within the 4 MiB that gRPC clients accept by default.
	maxPageBytes = 3 << 20
)

// List returns one page of the caller's links that match f, and the token of the next page, if there is one. The
// links that f.Query names come first.
func (s *Service) List(ctx context.Context, caller auth.Caller, f Filter, size int, token string) ([]link.Link, string, error) {
	size = min(cmp.Or(size, defaultPageSize), maxPageSize)
	returned, cursor, err := openListToken(token)
	if err != nil {
		return nil, "", err
	}
	q, err := s.storeQuery(ctx, caller.Workspace, &f)
	if err != nil {
		return nil, "", err
	}
	named, err := s.linksNamed(ctx, caller.Workspace, f.Query, q.Selector())
	if err != nil {
		return nil, "", err
	}
	q.Words, q.Cursor = link.SearchWords(f.Query), cursor
	if len(named) > 0 {
		addCondition(&q, func(l *link.Link) bool {
			return !slices.ContainsFunc(named, func(n link.Link) bool { return n.Ref == l.Ref })
		})
	}

	var first []link.Link
	if cursor == nil {
		first = named[min(returned, uint64(len(named))):]
	}
	n, used := countFitting(first[:min(len(first), size)], maxPageBytes)
	if n < len(first) || n == size || used > maxPageBytes/2 {
		return first[:n], sealToken(namedTokenVersion, binary.AppendUvarint(nil, returned+uint64(n))), nil
	}
	page, err := s.readPage(ctx, q, size-n, maxPageBytes-used)
	switch {
	case errors.Is(err, store.ErrBadCursor):
		return nil, "", errPageToken
	case err != nil:
		return nil, "", err
	case len(page.Next) == 0:
		return append(first, page.Links...), "", nil
	default:
		return append(first, page.Links...), sealToken(cursorTokenVersion, page.Next), nil
	}
}

// openListToken returns how many named links earlier pages have returned, or else the store's cursor.
func openListToken(token string) (returned uint64, cursor []byte, err error) {
	if token == "" {
		return 0, nil, nil
	}
	version, payload, err := openToken(token)
	if err == nil && version == cursorTokenVersion {
		return 0, payload, nil
	}
	returned, n := binary.Uvarint(payload)
	if version != namedTokenVersion || n <= 0 {
		return 0, nil, errPageToken
	}
	return returned, nil, nil
}

// readPage reads up to want links, within room bytes. It starts with a small read, and uses the sizes that
// it sees to choose the next one. Reading 1,000 of the largest links at once would load 200 MB to return 3 MB.
func (s *Service) readPage(ctx context.Context, q store.ListQuery, want, room int) (store.Page, error) {
	var page store.Page
	for q.Limit = min(want, defaultPageSize); q.Limit > 0; {
		part, err := s.Links.List(ctx, q)
		if err != nil {
			return store.Page{}, err
		}
		n, size := countFitting(part.Links, room)
		if n < len(part.Links) {
			// Only the store can make a cursor, so read again with the number of links that fit.
			want, q.Limit = len(page.Links)+n, n
			continue
		}
		page = store.Page{Links: append(page.Links, part.Links...), Next: part.Next}
		if n < q.Limit || len(part.Next) == 0 {
			break
		}
		room -= size
		q.Cursor, q.Limit = part.Next, min(want-len(page.Links), room/(size/n))
	}
	return page, nil
}

// countFitting returns how many of the first links fit in room bytes, and their estimated size. The limits on
// fields ensure that any single link fits half a page.
func countFitting(links []link.Link, room int) (n, used int) {
	const perLink, perString, perRoute = 1024, 8, 96
	for i := range links {
		l := &links[i]
		size := perLink + 2*len(l.Code) + len(l.Title) + len(l.Campaign) + len(l.BlockReason)
		for url := range l.Destinations() {
			size += perRoute + len(url)
		}
		for _, tag := range l.Tags {
			size += perString + len(tag)
		}
		for key, value := range l.Metadata {
			size += 2*perString + len(key) + len(value)
		}
		if used+size > room {
			return i, used
		}
		used += size
	}
	return len(links), used
}
