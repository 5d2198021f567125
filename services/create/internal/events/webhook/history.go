package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// KeptAttempts is how many of a webhook's attempts its history holds.
	KeptAttempts = 50
	// saveEvery bounds the writes for a busy webhook, however many its deliveries.
	saveEvery = time.Second
	// savers is how many workspaces are saved at once.
	savers = 16
)

// Attempt is one try at a delivery, as it is stored.
type Attempt struct {
	Event  string    `json:"event"`
	Type   string    `json:"type"`
	Time   time.Time `json:"time"`
	Number int       `json:"number"`
	// Status is 0 without a reply, and Failure empty on success.
	Status  int    `json:"status"`
	Failure string `json:"failure"`
}

// History keeps each webhook's last attempts, for people to look at. A crash, or a store that
// is down, loses those of the last moments; deliveries don't depend on it.
type History struct {
	docs store.Documents
	log  *slog.Logger

	mu      sync.Mutex
	unsaved map[address][]Attempt
}

type address struct{ workspace, hook string }

// NewHistory returns the history that is kept in docs. It saves while Run runs.
func NewHistory(docs store.Documents, log *slog.Logger) *History {
	return &History{docs: docs, log: log, unsaved: map[address][]Attempt{}}
}

// Add notes an attempt.
func (h *History) Add(workspace, hook string, a Attempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := address{workspace, hook}
	h.unsaved[at] = newest(append(h.unsaved[at], a))
}

// List returns a webhook's saved attempts, newest first.
func (h *History) List(ctx context.Context, workspace, hook string) ([]Attempt, error) {
	e, err := h.read(ctx, address{workspace, hook})
	return e.Value, err
}

// Forget drops a deleted webhook's attempts.
func (h *History) Forget(ctx context.Context, workspace, hook string) error {
	at := address{workspace, hook}
	h.mu.Lock()
	delete(h.unsaved, at)
	h.mu.Unlock()
	e, err := h.read(ctx, at)
	if err != nil {
		return err
	}
	return h.stored(at).Delete(ctx, e)
}

// Run saves until ctx ends, and then once more.
func (h *History) Run(ctx context.Context) {
	tick := time.NewTicker(saveEvery)
	defer tick.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
		h.saveAll(context.WithoutCancel(ctx))
	}
}

func (h *History) saveAll(ctx context.Context) {
	h.mu.Lock()
	unsaved := h.unsaved
	h.unsaved = map[address][]Attempt{}
	h.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	byWorkspace := map[string][]address{}
	for at := range unsaved {
		byWorkspace[at.workspace] = append(byWorkspace[at.workspace], at)
	}
	// Workspaces go side by side, so that one with many webhooks does not use up the time of the others.
	var saves errgroup.Group
	saves.SetLimit(savers)
	for _, hooks := range byWorkspace {
		saves.Go(func() (failure error) {
			for _, at := range hooks {
				failure = cmp.Or(h.save(ctx, at, unsaved[at]), failure)
			}
			return failure
		})
	}
	if failure := saves.Wait(); failure != nil {
		h.log.Warn("some webhook attempts will not be listed; deliveries are unaffected", "error", failure)
	}
}

func (h *History) save(ctx context.Context, at address, attempts []Attempt) error {
	for {
		e, err := h.read(ctx, at)
		if err != nil {
			return err
		}
		e.Value = newest(append(e.Value, attempts...))
		if _, err := h.stored(at).Save(ctx, e); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (h *History) stored(at address) store.Collection[[]Attempt] {
	return store.NewCollection[[]Attempt](h.docs, "webhook-attempts/"+at.workspace)
}

func (h *History) read(ctx context.Context, at address) (store.Entry[[]Attempt], error) {
	e, err := h.stored(at).Get(ctx, at.hook)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return e, fmt.Errorf("read a webhook's attempts: %w", err)
	}
	return e, nil
}

// newest also drops repeats, which a save whose reply was lost can bring.
func newest(attempts []Attempt) []Attempt {
	slices.SortStableFunc(attempts, func(a, b Attempt) int { return b.Time.Compare(a.Time) })
	attempts = slices.CompactFunc(attempts, func(a, b Attempt) bool { return a.Event == b.Event && a.Time.Equal(b.Time) })
	return attempts[:min(len(attempts), KeptAttempts)]
}
