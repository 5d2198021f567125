package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// indexInterval is the pause when there is nothing to index, and the age at which a link may join a block.
	// A create that takes longer than this needs a mark.
	indexInterval = 100 * time.Millisecond
	// indexRetry is the pause after a failure.
	indexRetry = 10 * time.Second
	// markDelay is how long a few marks may wait, so that a block that is edited often is built less often.
	markDelay = 5 * time.Second

	// One round gives this many links their terms, and builds this many blocks for each workspace.
	linksPerRound  = 2000
	blocksPerRound = 16
)

// indexer builds the entries of terms for links that lack them, and all text filters.
type indexer struct{ records *recordStore }

// BuildIndexes takes at most two thirds of one core. Only one call may run at a time.
func (x indexer) BuildIndexes(ctx context.Context, log *slog.Logger) {
	run := newIndexRun(x.records)
	warnings := rate.Sometimes{Interval: time.Hour}
	for {
		began := time.Now()
		busy, err := run.round(ctx, began)
		pause := time.Since(began) / 2
		switch {
		case ctx.Err() != nil || errors.Is(err, errClosed):
			return
		case err != nil:
			pause = indexRetry
			warnings.Do(func() { log.Warn("links can't be indexed, so searches may be slow; trying again", "error", err) })
		case !busy:
			pause = max(pause, indexInterval)
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// indexRun holds the progress of BuildIndexes.
type indexRun struct {
	*recordStore
	started bool
	// pending has the workspaces whose blocks may need work, each with the time when it was added.
	pending map[string]time.Time
	filter  *textFilter
}

func newIndexRun(records *recordStore) *indexRun {
	return &indexRun{recordStore: records, pending: map[string]time.Time{}, filter: new(textFilter)}
}

// round does a bounded amount of each kind of work, and reports whether more can be done at once.
func (r *indexRun) round(ctx context.Context, now time.Time) (busy bool, err error) {
	if !r.started {
		if err := r.start(ctx); err != nil {
			return false, err
		}
		r.started = true
	}
	if !r.indexes.usable().terms {
		busy, err = true, r.addTerms(ctx)
	}
	for _, workspace := range r.indexes.takeWritten() {
		if _, known := r.pending[workspace]; !known {
			r.pending[workspace] = now
		}
	}
	if len(r.pending) == 0 {
		return busy, err
	}
	// Once the writes in progress have finished, each link from before that time is stored or will be marked.
	newest := olderThan(r.indexes.markWritesBefore(now.Add(-indexInterval)))
	if err := r.awaitAll(ctx, r.writers(allLinks)); err != nil {
		return false, err
	}
	for workspace, since := range r.pending {
		left, failure := r.buildBlocks(ctx, workspace, newest, now.Sub(since) >= markDelay)
		busy, err = busy || left == workNow, errors.Join(err, failure)
		if left == noWork {
			delete(r.pending, workspace)
		}
	}
	return busy, err
}

// change runs f, which gets an empty batch to commit, while no other change to the indexes runs. As with
// gate.write, f may continue after an error.
func (r *indexRun) change(ctx context.Context, f func(*pebble.Batch) error) error {
	return r.gate.write(ctx, r.db, func() error {
		r.indexes.building.Lock()
		defer r.indexes.building.Unlock()
		b := r.db.NewBatch()
		defer b.Close()
		return f(b)
	})
}

// start drops indexes that can't be trusted, records that this process keeps them up, and notes every
// workspace, since the last process may have left work.
func (r *indexRun) start(ctx context.Context) error {
	return r.change(store.UseDiskReserve(ctx), func(b *pebble.Batch) error {
		if !r.indexes.usable().text {
			for _, kind := range []byte{termPrefix, filterPrefix, unfilteredPrefix} {
				if err := deleteAll(r.db, b, kind); err != nil {
					return err
				}
			}
		}
		state := r.indexes.current()
		state.Start = r.db.thisStart
		if err := r.indexes.commit(b, state); err != nil {
			return err
		}
		return errors.Join(r.noteWorkspaces(indexPrefix), r.noteWorkspaces(unfilteredPrefix))
	})
}

// deleteAll deletes the keys of one kind. It first checks that there are any, because a range deletion slows
// down reads until it has been compacted.
func deleteAll(from pebble.Reader, b *pebble.Batch, kind byte) error {
	none := true
	err := scan(from, []byte{kind}, []byte{kind + 1}, func(_, _ []byte) (bool, error) {
		none = false
		return false, nil
	})
	if none && err == nil {
		return nil
	}
	return b.DeleteRange([]byte{kind}, []byte{kind + 1}, nil)
}

// noteWorkspaces notes each workspace that has keys of one kind.
func (r *indexRun) noteWorkspaces(kind byte) error {
	return withIterators(r.db, func(its *iterators) error {
		keys, err := its.index([]byte{kind})
		if err != nil {
			return err
		}
		for keys.First(); keys.Valid(); {
			workspace, _, ok := cutWorkspace(keys.Key())
			if !ok {
				return fmt.Errorf("%w: the key %q names no workspace", envelope.ErrDamaged, keys.Key())
			}
			r.indexes.noteWorkspace(workspace)
			keys.SeekGE(prefixEnd(workspacePrefix(kind, workspace)))
		}
		return nil
	})
}

// addTerms gives the next links the entries of their terms.
func (r *indexRun) addTerms(ctx context.Context) error {
	return r.change(ctx, func(b *pebble.Batch) error {
		state := r.indexes.current()
		lower, upper := state.TermsNext, prefixEnd(allLinks)
		if lower == nil {
			lower = allLinks
		}
		var keys []string
		seen := 0
		state.TermsBuilt, state.TermsNext = true, nil
		if err := scanLinks(r.db, lower, upper, func(key []byte, l *link.Link) (bool, error) {
			if seen++; seen > linksPerRound {
				upper = slices.Clone(key)
				state.TermsBuilt, state.TermsNext = false, upper
				return false, nil
			}
			if len(store.Postings(l)) > 0 {
				keys = append(keys, string(key))
			}
			return true, nil
		}); err != nil {
			return err
		}
		if len(keys) == 0 {
			return r.indexes.commit(b, state)
		}
		// The links are read again while they are locked, or an edit could remove an entry just before it is added.
		locked := slices.Clone(keys)
		slices.Reverse(locked)
		return r.writeMany(ctx, locked, func() error {
			if err := scanLinks(r.db, lower, upper, func(key []byte, l *link.Link) (bool, error) {
				if _, isLocked := slices.BinarySearch(keys, string(key)); !isLocked {
					return true, nil
				}
				return true, moveTerms(b, key, l, nil)
			}); err != nil {
				return err
			}
			return r.indexes.commit(b, state)
		})
	})
}

// buildBlocks makes up to blocksPerRound changes to a workspace's blocks. New blocks may take the links from
// the position newest on. Unless marksAreDue, a few marks are left for later.
func (r *indexRun) buildBlocks(ctx context.Context, workspace string, newest []byte, marksAreDue bool) (blockWork, error) {
	for range blocksPerRound {
		left := new(blockWork)
		if err := r.change(ctx, func(b *pebble.Batch) error {
			snapshot := r.db.NewSnapshot()
			defer snapshot.Close()
			builder := blockBuilder{from: snapshot, to: b, workspace: workspace, filter: r.filter}
			err := withIterators(snapshot, func(its *iterators) (err error) {
				*left, err = builder.step(its, newest, marksAreDue)
				return err
			})
			if err != nil || b.Empty() {
				return err
			}
			return r.indexes.commit(b, r.indexes.current())
		}); err != nil {
			return workLater, err
		}
		if *left != workNow {
			return *left, nil
		}
	}
	return workNow, nil
}
