package analytics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/conversions"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/analytics/internal/hotlinks"
	"github.com/kurz-links/kurz/services/analytics/internal/misses"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// eraseTimeout limits one erasure. It goes on after its caller has given up, because one that takes longer than
// the caller waits would otherwise never finish.
const eraseTimeout = 5 * time.Minute

// eraser erases clicks in this region, and keeps late ones from being counted.
type eraser struct {
	stores      store.Stores
	log         *erasures.Log
	hottest     *hotlinks.Links
	conversions *conversions.Store
	misses      *misses.Store

	mu sync.Mutex
	// counting has a channel for each batch that this instance is counting, which is closed when it is done.
	counting map[chan struct{}]struct{}
}

func newEraser(stores store.Stores, hottest *hotlinks.Links, conversions *conversions.Store, log *slog.Logger) *eraser {
	seen := func(e erasures.Erasure) { hottest.RemoveUnsaved(e.Links) }
	e := &eraser{
		stores: stores, hottest: hottest, conversions: conversions, counting: map[chan struct{}]struct{}{},
		log: erasures.NewLog(erasures.Options{State: stores.State, Seen: seen, Log: log}),
	}
	e.misses = misses.New(stores.State, e.log.HasWorkspace, log)
	return e
}

// follow keeps the log current until ctx ends.
func (e *eraser) follow(ctx context.Context) error {
	return e.log.Run(ctx, func(ctx context.Context) (uint64, error) { return archive.LastErased(ctx, e.stores.State) })
}

// erase records the erasure first, so that no batch that begins later adds the clicks again.
func (e *eraser) erase(ctx context.Context, erasure erasures.Erasure) error {
	ctx, cancel := context.WithTimeout(store.UseDiskReserve(context.WithoutCancel(ctx)), eraseTimeout)
	defer cancel()
	if err := e.log.Add(ctx, erasure); err != nil {
		return err
	}
	if err := e.awaitBatches(ctx); err != nil {
		return err
	}
	// The counts go even if the conversions can't, and last, because they ask for the store's files to be scrubbed.
	return errors.Join(e.eraseConversions(ctx, erasure), e.eraseCounted(ctx, erasure))
}

func (e *eraser) eraseConversions(ctx context.Context, erasure erasures.Erasure) error {
	if erasure.WholeWorkspace {
		return e.conversions.EraseWorkspace(ctx, erasure.Workspace)
	}
	return e.conversions.EraseLinks(ctx, erasure.Workspace, erasure.Links)
}

func (e *eraser) eraseCounted(ctx context.Context, erasure erasures.Erasure) error {
	eraseCounts := e.stores.Counters.EraseLinks
	if erasure.WholeWorkspace {
		eraseCounts = e.stores.Counters.EraseWorkspace
	}
	if err := eraseCounts(ctx, erasure.Workspace, erasure.Links); err != nil {
		return fmt.Errorf("erase click counts: %w", err)
	}
	if err := e.hottest.Remove(ctx, erasure.Links); err != nil {
		return err
	}
	if erasure.WholeWorkspace {
		if err := e.misses.EraseWorkspace(ctx, erasure.Workspace); err != nil {
			return err
		}
	}
	return e.stores.RequestScrub(ctx)
}

// withoutErased counts a batch without the clicks of erased links.
//
// Another instance can't wait for this one's batches. So the log is read again afterwards, and the links that
// were erased meanwhile are erased once more.
func (e *eraser) withoutErased(ctx context.Context, batch stream.Batch, count batchHandler) error {
	defer e.beginBatch()()
	before, err := e.log.Sync(ctx)
	if err != nil {
		return err
	}
	batch.Clicks = e.log.Drop(batch.Clicks)
	if err := count(ctx, batch); err != nil {
		return err
	}
	after, err := e.log.Sync(ctx)
	if err != nil || after == before {
		return err
	}
	for _, erasure := range e.erasedAmong(batch.Clicks) {
		if err := e.eraseCounted(store.UseDiskReserve(ctx), erasure); err != nil {
			return err
		}
	}
	return nil
}

// erasedAmong returns an erasure for each workspace with erased links among clicks.
func (e *eraser) erasedAmong(clicks []click.Click) map[string]erasures.Erasure {
	found, seen := map[string]erasures.Erasure{}, map[link.Ref]bool{}
	for _, c := range clicks {
		if !seen[c.Link] && e.log.Has(c.Workspace, c.Link) {
			seen[c.Link] = true
			found[c.Workspace] = erasures.Erasure{
				Workspace: c.Workspace, Links: append(found[c.Workspace].Links, c.Link), WholeWorkspace: e.log.HasWorkspace(c.Workspace),
			}
		}
	}
	return found
}

func (e *eraser) beginBatch() (end func()) {
	done := make(chan struct{})
	e.mu.Lock()
	defer e.mu.Unlock()
	e.counting[done] = struct{}{}
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.counting, done)
		close(done)
	}
}

// awaitBatches waits for the batches that are being counted now, and not for later ones.
func (e *eraser) awaitBatches(ctx context.Context) error {
	e.mu.Lock()
	batches := slices.Collect(maps.Keys(e.counting))
	e.mu.Unlock()
	for _, done := range batches {
		select {
		case <-done:
		case <-ctx.Done():
			return fmt.Errorf("wait for the clicks that are being counted: %w", ctx.Err())
		}
	}
	return nil
}
