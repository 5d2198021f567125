// Package hotlinks ranks the links that got the most clicks lately, for edges to warm their caches.
//
// All instances add to one document. The ranking is approximate: it is based on samples, and a
// replayed batch counts twice.
package hotlinks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	collection, id = "analytics", "hot-links"

	sampleSize = 1024
	maxPending = 4 * maxLinks

	// After a save, Run pauses one second for every bytesPerSecond that it wrote, which limits the
	// cost of the store's writes.
	minPause, maxPause = time.Second, time.Minute
	bytesPerSecond     = 1 << 10
	saveTimeout        = 3 * time.Second
)

// Links is the ranking.
type Links struct {
	state store.Documents
	log   *slog.Logger
	// saving keeps a save that has copied the pending clicks from undoing Remove.
	saving sync.Mutex

	mu sync.Mutex
	// pending is the clicks that this instance has recorded and not saved yet.
	pending scores
}

// New returns the ranking that is kept in state.
func New(state store.Documents, log *slog.Logger) *Links {
	return &Links{state: state, log: log, pending: scores{}}
}

// Record adds a sample of batch to the ranking.
func (l *Links) Record(batch *clickstats.Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for h, clicks := range batch.Sample(sampleSize) {
		l.pending[clickstats.LinkName(h.Link)] += float32(clicks)
	}
	if len(l.pending) > maxPending {
		l.pending.trim()
	}
}

// List returns the links, hottest first. It costs one read of the store.
func (l *Links) List(ctx context.Context) ([]link.Ref, error) {
	// The unsaved clicks are read first. If a save happens in between, they count twice rather than
	// not at all.
	pending := l.unsaved()
	r, _, err := l.load(ctx)
	if err != nil {
		return nil, err
	}
	r.add(pending, time.Now())
	var refs []link.Ref
	for _, name := range r.Scores.trim() {
		refs = append(refs, clickstats.ParseLinkName(name))
	}
	return refs, nil
}

// Remove takes links out of the stored ranking, and out of this instance's unsaved clicks.
func (l *Links) Remove(ctx context.Context, refs []link.Ref) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.RemoveUnsaved(refs)
	_, err := l.update(ctx, func(r *ranking) bool { return r.Scores.remove(refs) })
	return err
}

// RemoveUnsaved keeps this instance from adding links again that another instance has removed.
func (l *Links) RemoveUnsaved(refs []link.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending.remove(refs)
}

func (l *Links) unsaved() scores {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.pending)
}

// load reads the stored ranking. It returns an empty one if the document is missing or damaged.
func (l *Links) load(ctx context.Context) (ranking, link.Token, error) {
	r := ranking{Scores: scores{}}
	d, err := l.state.Get(ctx, collection, id)
	if err == nil {
		if err = r.decode(d.Body); errors.Is(err, envelope.ErrDamaged) {
			return ranking{Scores: scores{}}, d.Token, nil
		}
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return r, d.Token, fmt.Errorf("read the hot links: %w", err)
	}
	return r, d.Token, nil
}

// Run saves the ranking regularly until ctx ends, and then once more.
func (l *Links) Run(ctx context.Context) error {
	for pause, last := minPause, false; !last; {
		last = clock.Sleep(ctx, pause) != nil
		size, err := l.save(context.WithoutCancel(ctx))
		pause = min(max(time.Duration(size)*time.Second/bytesPerSecond, minPause), maxPause)
		if err != nil {
			l.log.Warn("the hot links were not saved; counts are unaffected", "error", err)
			pause = maxPause
		}
	}
	return nil
}

// save returns how many bytes it wrote.
func (l *Links) save(ctx context.Context) (int, error) {
	l.saving.Lock()
	defer l.saving.Unlock()
	pending := l.unsaved()
	if len(pending) == 0 {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	size, err := l.update(ctx, func(r *ranking) bool {
		r.add(pending, time.Now())
		r.Scores.trim()
		return true
	})
	if err == nil {
		l.forget(pending)
	}
	return size, err
}

// update stores the ranking if change reports that it changed it, and returns how many bytes it wrote.
func (l *Links) update(ctx context.Context, change func(*ranking) bool) (int, error) {
	for {
		r, old, err := l.load(ctx)
		if err != nil || !change(&r) {
			return 0, err
		}
		body, err := r.encode()
		if err == nil {
			err = l.state.CompareAndSwap(ctx, old, store.Document{Collection: collection, ID: id, Token: link.NewToken(), Body: body})
		}
		if !errors.Is(err, store.ErrConflict) {
			return len(body), err
		}
	}
}

func (l *Links) forget(saved scores) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, clicks := range saved {
		l.pending[name] -= clicks
		if l.pending[name] <= 0 {
			delete(l.pending, name)
		}
	}
}
