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
	// saveEvery limits the writes for a busy webhook, however many deliveries it has.
	saveEvery = time.Second
	// savers is how many workspaces are saved at once.
	saveWorkers = 16
)

// Attempt is one try at a delivery, as it is stored.
type Attempt struct {
	Event  string    `json:"event"`
	Type   string    `json:"type"`
	Time   time.Time `json:"time"`
	Number int       `json:"number"`
	// Status is 0 if there was no reply. Failure is empty on success.
	Status  int    `json:"status"`
	Failure string `json:"failure"`
	// NextAt is when the next attempt is due, or zero if there is none.
	NextAt time.Time `json:"next_at,omitzero"`
	// These name the event's link. They are empty in an attempt by the first release, as is NextAt.
	Code     string `json:"code,omitempty"`
	Domain   string `json:"domain,omitempty"`
	ShortURL string `json:"short_url,omitempty"`
}

// History keeps each webhook's last attempts, for users to look at. A crash or a store outage loses the most
// recent ones. Deliveries do not depend on it.
type History struct {
	docs store.Documents
	log  *slog.Logger

	mu      sync.Mutex
	unsaved map[hookKey][]Attempt
}

type hookKey struct{ workspace, hook string }

// NewHistory returns the history that is kept in docs. It saves while Run runs.
func NewHistory(docs store.Documents, log *slog.Logger) *History {
	return &History{docs: docs, log: log, unsaved: map[hookKey][]Attempt{}}
}

// Add buffers an attempt until the next save.
func (h *History) Add(workspace, hook string, a Attempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := hookKey{workspace, hook}
	h.unsaved[at] = newest(append(h.unsaved[at], a))
}

// List returns a webhook's saved attempts, newest first.
func (h *History) List(ctx context.Context, workspace, hook string) ([]Attempt, error) {
	e, err := h.read(ctx, hookKey{workspace, hook})
	return e.Value, err
}

// Forget drops a deleted webhook's attempts.
func (h *History) Forget(ctx context.Context, workspace, hook string) error {
	at := hookKey{workspace, hook}
	h.mu.Lock()
	delete(h.unsaved, at)
	h.mu.Unlock()
	e, err := h.read(ctx, at)
	if err != nil {
		return err
	}
	return h.stored(at).Delete(ctx, e)
}

// ForgetAll drops the saved attempts of all of a workspace's webhooks.
func (h *History) ForgetAll(ctx context.Context, workspace string) error {
	return h.stored(hookKey{workspace: workspace}).Clear(ctx)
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
	h.unsaved = map[hookKey][]Attempt{}
	h.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	byWorkspace := map[string][]hookKey{}
	for at := range unsaved {
		byWorkspace[at.workspace] = append(byWorkspace[at.workspace], at)
	}
	// Workspaces are saved concurrently, so that one with many webhooks does not use up the others' time.
	var saves errgroup.Group
	saves.SetLimit(saveWorkers)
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

func (h *History) save(ctx context.Context, at hookKey, attempts []Attempt) error {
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

func (h *History) stored(at hookKey) store.Collection[[]Attempt] {
	return store.NewCollection[[]Attempt](h.docs, "webhook-attempts/"+at.workspace)
}

func (h *History) read(ctx context.Context, at hookKey) (store.Entry[[]Attempt], error) {
	e, err := h.stored(at).Get(ctx, at.hook)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return e, fmt.Errorf("read a webhook's attempts: %w", err)
	}
	return e, nil
}

// newest returns the newest KeptAttempts attempts. It drops duplicates, which occur when the reply to a save
// is lost.
func newest(attempts []Attempt) []Attempt {
	slices.SortStableFunc(attempts, func(a, b Attempt) int { return b.Time.Compare(a.Time) })
	attempts = slices.CompactFunc(attempts, func(a, b Attempt) bool { return a.Event == b.Event && a.Time.Equal(b.Time) })
	return attempts[:min(len(attempts), KeptAttempts)]
}
