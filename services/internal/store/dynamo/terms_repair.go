package dynamo

import (
	"context"
	"errors"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const repairsInFlight = 32

// RepairingIndex returns changes that also check each write's term entries. An earlier release writes none, and
// a writer can stop before it has removed the stale ones.
func (db *DB) RepairingIndex(changes store.Changes) store.Changes {
	return repairingChanges{Changes: changes, links: db.linkStore()}
}

type repairingChanges struct {
	store.Changes
	links links
}

func (c repairingChanges) Follow(ctx context.Context, owner string, deliver func(context.Context, store.ChangeBatch) error) error {
	return c.Changes.Follow(ctx, owner, func(ctx context.Context, batch store.ChangeBatch) error {
		changes, queue := batch.Changes, batch.Defer
		if queue == nil {
			return deliver(ctx, batch)
		}
		// Only one piece of work can be queued, so the repairs join the follower's own.
		own := func(context.Context) error { return nil }
		batch.Defer = func(work func(context.Context) error) { own = work }
		if err := deliver(ctx, batch); err != nil {
			return err
		}
		queue(func(ctx context.Context) error {
			if err := own(ctx); err != nil {
				return err
			}
			own = func(context.Context) error { return nil }
			return inParallel(ctx, len(changes), repairsInFlight, func(ctx context.Context, i int) error { return c.links.repair(ctx, &changes[i]) })
		})
		return nil
	})
}

// repair reads before it writes, because nearly always the writer has done everything, and a read costs a fifth
// of a write.
func (s links) repair(ctx context.Context, change *store.Change) error {
	before, after := &change.Before, &change.After
	if after.LastWrite.Token == store.RestoredToken {
		return nil
	}
	if before.Version == 0 {
		before = nil
	}
	if added := addedEntries(after, before); len(added) > 0 {
		if err := s.reindexUnlessWritten(ctx, after, added); err != nil && !errors.Is(err, envelope.ErrDamaged) {
			return err
		}
	}
	for _, e := range staleEntries(termEntries(before), after) {
		it, err := s.terms.get(ctx, e.key, store.Strong)
		if it != nil {
			err = s.removeStale(ctx, []termEntry{e}, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reindexUnlessWritten looks at only one of the entries, because a writer stores all of them before the link.
func (s links) reindexUnlessWritten(ctx context.Context, l *link.Link, entries []termEntry) error {
	it, err := s.terms.get(ctx, entries[0].key, store.Strong)
	if err != nil {
		return err
	}
	// An older entry is about to be removed, for the edit that took the term away before this one put it back.
	if it != nil && (!l.Edited() || readItem(it).number(attrVersion) == l.Version) {
		return nil
	}
	return s.reindex(ctx, l, entries)
}
