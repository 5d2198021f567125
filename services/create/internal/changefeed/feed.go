// Package changefeed tells the shared cache, the edges and the event log about writes to links.
//
// An instance announces its own writes at once: it updates the shared cache and sends the edges an
// invalidation. The relay then does the same for every write in the store's change log. That covers an
// instance that died just after writing, a failed update of the shared cache, and writes in other regions.
package changefeed

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"github.com/kurz-links/kurz/services/internal/cache"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// writeTimeout limits a write. The write continues if its caller disconnects, so that it is still announced.
const writeTimeout = 5 * time.Second

// Feed is one create instance's part in keeping the caches up to date.
type Feed struct {
	instance    string
	changes     store.Changes
	shared      cache.Shared
	generation  *generation
	recent      *ring
	record      Recorder
	recordQueue *recordQueue
	log         *slog.Logger
}

// Recorder turns changes into events. It returns nil once they are durable, and is safe to repeat.
type Recorder func(context.Context, []store.Change) error

// New returns a feed that relays changes to the caches and to record. It stores the cache generation in state.
func New(changes store.Changes, state store.Documents, shared cache.Shared, record Recorder, log *slog.Logger) *Feed {
	return &Feed{
		instance:    rand.Text(),
		changes:     changes,
		shared:      shared,
		generation:  newGeneration(state),
		recent:      newRing(ringSize),
		record:      record,
		recordQueue: &recordQueue{record: record},
		log:         log,
	}
}

// Announcing wraps links, so that each write is announced before it is acknowledged.
func (f *Feed) Announcing(links store.Links) store.Links { return announcing{Links: links, feed: f} }

type announcing struct {
	store.Links
	feed *Feed
}

func (a announcing) Insert(ctx context.Context, l link.Link) (link.Link, error) {
	stored, err := a.feed.announce(ctx, func(ctx context.Context) (link.Link, error) { return a.Links.Insert(ctx, l) })
	if err == nil && !stored.Edited() && !a.feed.changes.FollowerStatus().Current {
		a.feed.recordNow(ctx, store.Change{After: stored})
	}
	return stored, err
}

func (a announcing) Replace(ctx context.Context, l link.Link) error {
	var before link.Link
	_, err := a.feed.announce(ctx, func(ctx context.Context) (_ link.Link, err error) {
		if !a.feed.changes.FollowerStatus().Current {
			if before, err = a.Get(ctx, l.Slot(), store.Strong); err != nil {
				return l, err
			}
		}
		return l, a.Links.Replace(ctx, l)
	})
	if err == nil && before.Version == l.Version-1 {
		a.feed.recordNow(ctx, store.Change{Before: before, After: l})
	}
	return err
}

// Overwrite puts links into the shared cache, and fails if that is down. An ordinary write only makes the edges
// ignore an older entry that it can't replace, which then stays in the cache until it expires.
func (f *Feed) Overwrite(ctx context.Context, links []link.Link) error {
	if f.noSharedCache() {
		return nil
	}
	entries := make([]cache.Entry, len(links))
	for i, l := range links {
		entries[i] = cache.Entry{Slot: l.Slot(), Link: l, AsOf: l.UpdatedAt, Generation: f.generation.current()}
	}
	return f.put(ctx, entries)
}

// recordNow records changes directly, for when the relay is behind or absent, as on a table with no stream.
func (f *Feed) recordNow(ctx context.Context, writes ...store.Change) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if err := f.record(ctx, writes); err != nil {
		f.log.Warn("can't record a change now; the relay will record it later", "error", err)
	}
}

func (f *Feed) announce(ctx context.Context, write func(context.Context) (link.Link, error)) (link.Link, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	entry := cache.Entry{AsOf: time.Now(), Generation: f.generation.current()}
	l, err := write(ctx)
	if err != nil {
		return l, err
	}
	entry.Slot = l.Slot()
	entry.Link = l
	// If this fails, the edges' minimum versions reject the stale entry until the relay has replaced it.
	_ = f.shared.Put(ctx, entry)
	f.recent.add(change{slot: entry.Slot, version: l.Version})
	return l, nil
}
