package embedded

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

func (s links) GetMany(ctx context.Context, slots []link.Slot) (map[link.Slot]*link.Link, error) {
	found := map[link.Slot]*link.Link{}
	err := s.records.readMany(ctx, allLinks, func(from pebble.Reader) error {
		return withLinkFinder(from, func(finder linkFinder) error {
			keys, order := sortedKeys(len(slots), func(i int) link.Slot { return slots[i] })
			for _, i := range order {
				l, err := finder.find([]byte(keys[i]))
				if err != nil {
					return err
				}
				if l != nil {
					found[slots[i]] = l
				}
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// sortedKeys returns the keys of n slots, and their indexes in descending key order. Equal keys keep their
// original order.
func sortedKeys(n int, slot func(int) link.Slot) (keys []string, order []int) {
	keys, order = make([]string, n), make([]int, n)
	for i := range n {
		keys[i], order[i] = string(linkPrefix)+slot(i).Key(), i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(strings.Compare(keys[b], keys[a]), a-b) })
	return keys, order
}

func (s links) InsertMany(ctx context.Context, batch []link.Link) []error {
	s.changes.awaitFollower(ctx)
	var errs []error
	copied := slices.Clone(batch) // The write may outlive this call.
	if err := s.records.gate.write(ctx, s.records.db, func() error {
		errs = insertAll(ctx, s.changes.outbox, copied)
		return nil
	}); err != nil {
		return slices.Repeat([]error{err}, len(batch))
	}
	copy(batch, copied)
	return errs
}

// insertAll stores all the links whose slots are free in one commit. The caller must keep the database open
// meanwhile.
func insertAll(ctx context.Context, o *outbox, batch []link.Link) []error {
	keys, order := sortedKeys(len(batch), func(i int) link.Slot { return batch[i].Slot() })
	errs, sorted := make([]error, len(batch)), make([]string, len(batch))
	for at, i := range order {
		sorted[at] = keys[i]
	}
	err := o.records.writeMany(ctx, sorted, func() error {
		b := o.records.db.NewBatch()
		defer b.Close()
		entries := make([]outboxEntry, len(batch))
		err := withLinkFinder(o.records.db, func(finder linkFinder) error {
			staged := -1
			for _, i := range order {
				l, key := &batch[i], []byte(keys[i])
				if staged >= 0 && keys[staged] == keys[i] {
					errs[i] = resolveTaken(l, &batch[staged])
				} else if existing, err := finder.find(key); err != nil {
					errs[i] = err
				} else if existing != nil {
					errs[i] = resolveTaken(l, existing)
				} else if e, err := o.records.stage(b, key, l, nil); err != nil {
					errs[i] = err
				} else {
					entries[i] = e
					staged = i
				}
			}
			return nil
		})
		entries = slices.DeleteFunc(entries, func(e outboxEntry) bool { return e.after == nil })
		if err != nil || len(entries) == 0 {
			return err
		}
		return o.commit(b, entries...)
	})
	if err != nil {
		return slices.Repeat([]error{err}, len(batch))
	}
	return errs
}

// resolveTaken handles an insert into a slot that is taken. If the same request created the existing link, it
// copies that link to l. Otherwise it returns ErrTaken.
func resolveTaken(l, existing *link.Link) error {
	if existing.CreateToken != l.CreateToken {
		return store.ErrTaken
	}
	*l = *existing
	return nil
}
