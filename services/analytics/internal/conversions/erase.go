package conversions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const concurrentRewrites = 16

// EraseWorkspace deletes a workspace's log, and this region's segments. The caller must repeat it after an error, and
// once the reports that were in flight have ended.
func (s *Store) EraseWorkspace(ctx context.Context, workspace string) error {
	w := s.workspace(workspace)
	defer s.workspaces.Invalidate(workspace)
	var deletes errgroup.Group
	deletes.Go(func() error { return w.bookmarks.Clear(ctx) })
	deletes.Go(func() error { return w.entries.Clear(ctx) })
	// The segments go last, because they are made from the log.
	if err := errors.Join(deletes.Wait(), w.segments.Clear(ctx)); err != nil {
		return fmt.Errorf("erase a workspace's conversions: %w", err)
	}
	return nil
}

// EraseLinks is like EraseWorkspace, for some of its links. Their external ids become free.
func (s *Store) EraseLinks(ctx context.Context, workspace string, refs []link.Ref) error {
	if err := s.workspace(workspace).eraseLinks(ctx, refs); err != nil {
		return fmt.Errorf("erase the conversions of links: %w", err)
	}
	return nil
}

func (w *workspace) eraseLinks(ctx context.Context, refs []link.Ref) error {
	if err := w.catchUp(ctx); err != nil {
		return err
	}
	links, unannounced := w.table.withConversions(refs)
	if len(links) == 0 {
		return nil
	}
	for names := range slices.Chunk(unannounced, recordsPerEntry) {
		if err := w.announceErasure(ctx, names); err != nil {
			return err
		}
	}
	// The segments say which entries to rewrite, so only the rest of the log needs reading.
	var packed uint64
	err := w.segments.each(ctx, 0, pageSize, func(first uint64, e store.Entry[segment]) (bool, error) {
		if first == packed+1 {
			packed = e.Value.Through
		}
		return true, w.eraseInSegment(ctx, e, links)
	})
	if err != nil {
		return err
	}
	return w.entries.each(ctx, packed, pageSize, func(number uint64, e store.Entry[entry]) (bool, error) {
		if !slices.ContainsFunc(e.Value.Records, func(r Record) bool { return links[r.Link] }) {
			return true, nil
		}
		return true, w.eraseInEntry(ctx, number, links)
	})
}

// withConversions returns the names of those links that have ever had conversions, and which of them the log does
// not list as erased.
func (t *table) withConversions(refs []link.Ref) (links map[string]bool, unannounced []string) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	links = map[string]bool{}
	for _, ref := range refs {
		name := clickstats.LinkName(ref)
		index, known := t.links.indexes[name]
		if known {
			links[name] = true
		}
		if known && !t.erased[index] {
			unannounced = append(unannounced, name)
		}
	}
	return links, unannounced
}

// announceErasure appends an entry that takes the links out of every instance's table.
func (w *workspace) announceErasure(ctx context.Context, names []string) error {
	for {
		end, err := w.end(ctx)
		if err == nil {
			err = w.saveEntry(ctx, end+1, entry{Erased: names})
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// eraseInSegment rewrites the segment's entries first, because it is the segment that leads a repeat to them.
func (w *workspace) eraseInSegment(ctx context.Context, e store.Entry[segment], links map[string]bool) error {
	if !slices.ContainsFunc(e.Value.Texts, func(text string) bool { return links[text] }) {
		return nil
	}
	kept := packer{segment: segment{Through: e.Value.Through, Erased: e.Value.Erased}}
	var numbers []uint64
	err := e.Value.each(func(number uint64, c *Conversion) {
		if links[c.Link] {
			numbers = append(numbers, number)
		} else {
			kept.add(number, c)
		}
	})
	if err != nil {
		return err
	}
	var rewrites errgroup.Group
	rewrites.SetLimit(concurrentRewrites)
	for _, number := range slices.Compact(numbers) {
		rewrites.Go(func() error { return w.eraseInEntry(ctx, number, links) })
	}
	if err := rewrites.Wait(); err != nil {
		return err
	}
	e.Value = kept.segment
	_, err = w.segments.Save(ctx, e)
	return err
}

// eraseInEntry keeps an entry that becomes empty, or its number could be used again.
func (w *workspace) eraseInEntry(ctx context.Context, number uint64, links map[string]bool) error {
	for {
		e, err := w.entries.Get(ctx, idOf(number))
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		var kept []Record
		for _, r := range e.Value.Records {
			if !links[r.Link] {
				kept = append(kept, r)
			} else if err := w.bookmarks.Remove(ctx, r.Key); err != nil {
				return err
			}
		}
		if len(kept) == len(e.Value.Records) {
			return nil
		}
		e.Value.Records = kept
		if _, err := w.entries.Save(ctx, e); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}
