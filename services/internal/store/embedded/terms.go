package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxCountedEntries ends a page of tags with the tag that brings it to this many links.
const maxCountedEntries = 5_000_000

// termEntries returns the key prefix of a workspace's entries under a term.
func termEntries(workspace string, term store.Term) []byte {
	return append(append(workspacePrefix(termPrefix, workspace), term...), store.TermEnd...)
}

func termKey(workspace string, p store.Posting, key []byte) []byte {
	return append(termEntries(workspace, p.Term), positionOf(p.Time, key)...)
}

// moveTerms replaces the entries of previous, which may be nil, with those of l. key is that of l's record.
//
// It leaves an unchanged entry alone. If that is missing, the indexes are still being built, and the build
// has not reached the link yet.
func moveTerms(b *pebble.Batch, key []byte, l, previous *link.Link) (err error) {
	var old []store.Posting
	postings := store.Postings(l)
	if previous != nil {
		old = store.Postings(previous)
	}
	for _, p := range old {
		if !slices.Contains(postings, p) {
			err = errors.Join(err, b.Delete(termKey(previous.Workspace, p, key), nil))
		}
	}
	for _, p := range postings {
		if !slices.Contains(old, p) {
			err = errors.Join(err, b.Set(termKey(l.Workspace, p, key), []byte(p.Tag), nil))
		}
	}
	return err
}

func (s links) Tags(ctx context.Context, q store.TagQuery) (page store.TagPage, err error) {
	if q.Limit < 1 {
		return page, fmt.Errorf("list tags: the limit is %d; it must be at least 1", q.Limit)
	}
	indexed := s.records.indexes.usable().terms
	err = s.records.readMany(ctx, allLinks, func(from pebble.Reader) (err error) {
		if indexed {
			page, err = countTags(ctx, from, q)
			return err
		}
		counter := store.NewTagCounter(q)
		err = scanWithoutIndex(ctx, from, func(_ []byte, l *link.Link) { counter.Add(l) })
		page = counter.Page()
		return err
	})
	if err != nil {
		return store.TagPage{}, err
	}
	return page, nil
}

func countTags(ctx context.Context, from pebble.Reader, q store.TagQuery) (page store.TagPage, err error) {
	prefix := slices.Clip(workspacePrefix(termPrefix, q.Workspace))
	var (
		current []byte
		counted int
	)
	err = scan(from, append(prefix, q.Start()...), prefixEnd(append(prefix, store.TagTerms...)), func(key, spelling []byte) (bool, error) {
		if term, _, _ := bytes.Cut(key[len(prefix):], []byte(store.TermEnd)); !bytes.Equal(term, current) {
			if page.More = len(page.Tags) == q.Limit || counted >= maxCountedEntries; page.More {
				return false, nil
			}
			current = append(current[:0], term...)
			page.Tags = append(page.Tags, store.Tag{Name: string(spelling)})
		}
		page.Tags[len(page.Tags)-1].Links++
		counted++
		return true, ctx.Err()
	})
	return page, err
}

// scanForBin returns the positions that a workspace's bin will have once the indexes are built.
func scanForBin(ctx context.Context, from pebble.Reader, workspace string) (bin positionList, err error) {
	err = scanWithoutIndex(ctx, from, func(key []byte, l *link.Link) {
		if l.Workspace == workspace && l.Deleted() {
			bin = append(bin, positionOf(l.DeletedAt, key))
		}
	})
	slices.SortFunc(bin, bytes.Compare)
	return bin, err
}

// scanWithoutIndex visits the links of all workspaces, for a call that has no index yet.
func scanWithoutIndex(ctx context.Context, from pebble.Reader, visit func(key []byte, l *link.Link)) error {
	err := scanLinks(from, allLinks, prefixEnd(allLinks), func(key []byte, l *link.Link) (bool, error) {
		visit(key, l)
		return true, ctx.Err()
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return store.ErrIndexing
	}
	return err
}

// scanLinks is scan for links' records. It skips a damaged record, which has no terms and no known workspace.
func scanLinks(from pebble.Reader, lower, upper []byte, visit func(key []byte, l *link.Link) (bool, error)) error {
	return scan(from, lower, upper, func(key, record []byte) (bool, error) {
		l, err := link.Decode(record)
		if errors.Is(err, envelope.ErrDamaged) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		return visit(key, &l)
	})
}
