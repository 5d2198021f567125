// Package webhook stores workspaces' webhooks, and sends them events by the Standard Webhooks specification.
package webhook

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// MaxPerWorkspace is how many webhooks a workspace can have.
	MaxPerWorkspace = 20

	// cacheTTL is how long an instance may use a list that it has read. A change waits that long before it is
	// acknowledged, so that by then every instance uses the new list.
	cacheTTL = 250 * time.Millisecond

	readTimeout = 5 * time.Second
	secretBytes = 32
	// A workspace's webhooks are one document, with this id in the collection webhooks/WORKSPACE.
	documentID = "all"
)

// ErrTooMany means the workspace has MaxPerWorkspace webhooks.
var ErrTooMany = errors.New("too many webhooks")

// Hook is a webhook as it is stored. Neither its URL nor its secret may be logged.
type Hook struct {
	ID     string `json:"id"`
	URL    string `json:"url"`
	Secret string `json:"secret"`
	// Events are the types to send. An empty list means all.
	Events    []string  `json:"events"`
	CreatedAt time.Time `json:"created_at"`
	// Request is a hash of the request that created it, if that had a request id.
	Request string `json:"request,omitempty"`
}

// Wants reports whether h gets an event of that type and time.
func (h *Hook) Wants(eventType string, t time.Time) bool {
	// The cutoff is halfway through Create's wait, so that clocks may be off in either direction.
	return t.After(h.CreatedAt.Add(cacheTTL/2)) && (len(h.Events) == 0 || slices.Contains(h.Events, eventType))
}

// Registry keeps the webhooks of all workspaces.
type Registry struct {
	docs store.Documents

	mu sync.Mutex
	// recent caches the lists by workspace. It holds only reads that began after since.
	recent map[string]func() ([]Hook, error)
	since  time.Time
}

// NewRegistry returns the registry that is kept in docs.
func NewRegistry(docs store.Documents) *Registry { return &Registry{docs: docs} }

// Create adds a webhook with a new id and secret. The URL must have passed CheckURL. If request
// is not empty and a webhook was created with it, Create returns that one and reports false.
func (r *Registry) Create(ctx context.Context, workspace, url string, events []string, request string) (_ Hook, created bool, err error) {
	secret := make([]byte, secretBytes)
	_, _ = rand.Read(secret) // crypto/rand.Read never returns an error.
	h := Hook{ID: "wh_" + strings.ToLower(rand.Text()), URL: url, Secret: "whsec_" + base64.StdEncoding.EncodeToString(secret), Request: request}
	for _, event := range events {
		if !slices.Contains(h.Events, event) {
			h.Events = append(h.Events, event)
		}
	}
	candidate := h
	err = r.change(ctx, workspace, func(hooks []Hook) ([]Hook, error) {
		// A write that succeeded looks like a conflict if its reply is lost and another follows it.
		if i := slices.IndexFunc(hooks, func(old Hook) bool { return old.ID == candidate.ID || request != "" && old.Request == request }); i >= 0 {
			h = hooks[i]
			return hooks, nil
		}
		if len(hooks) >= MaxPerWorkspace {
			return nil, ErrTooMany
		}
		h = candidate
		h.CreatedAt = link.TruncateTime(time.Now())
		return append(hooks, h), nil
	})
	return h, h.ID == candidate.ID, err
}

// Delete removes a webhook and returns it, or store.ErrNotFound.
func (r *Registry) Delete(ctx context.Context, workspace, id string) (h Hook, err error) {
	err = r.change(ctx, workspace, func(hooks []Hook) ([]Hook, error) {
		i := index(hooks, id)
		if i < 0 {
			return nil, store.ErrNotFound
		}
		h = hooks[i]
		return slices.Delete(hooks, i, i+1), nil
	})
	return h, err
}

// DeleteAll removes all of a workspace's webhooks. Unlike Delete, it does not wait for the other instances.
func (r *Registry) DeleteAll(ctx context.Context, workspace string) error {
	return r.stored(workspace).Clear(ctx)
}

// List reads a workspace's webhooks, oldest first.
func (r *Registry) List(ctx context.Context, workspace string) ([]Hook, error) {
	e, err := r.read(ctx, workspace)
	return e.Value, err
}

// Current is a cached List. Callers share its result and must not modify it. It reflects every change that was
// acknowledged before the call.
func (r *Registry) Current(ctx context.Context, workspace string) ([]Hook, error) {
	r.mu.Lock()
	if time.Since(r.since) >= cacheTTL {
		r.recent, r.since = map[string]func() ([]Hook, error){}, time.Now()
	}
	read, ok := r.recent[workspace]
	if !ok {
		read = sync.OnceValues(func() ([]Hook, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
			defer cancel()
			return r.List(ctx, workspace)
		})
		r.recent[workspace] = read
	}
	r.mu.Unlock()
	return read()
}

// Find returns one of the Current webhooks, or store.ErrNotFound.
func (r *Registry) Find(ctx context.Context, workspace, id string) (Hook, error) {
	hooks, err := r.Current(ctx, workspace)
	if err != nil {
		return Hook{}, err
	}
	if i := index(hooks, id); i >= 0 {
		return hooks[i], nil
	}
	return Hook{}, store.ErrNotFound
}

func index(hooks []Hook, id string) int {
	return slices.IndexFunc(hooks, func(h Hook) bool { return h.ID == id })
}

func (r *Registry) stored(workspace string) store.Collection[[]Hook] {
	return store.NewCollection[[]Hook](r.docs, "webhooks/"+workspace)
}

func (r *Registry) read(ctx context.Context, workspace string) (store.Entry[[]Hook], error) {
	e, err := r.stored(workspace).Get(ctx, documentID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return e, fmt.Errorf("read webhooks: %w", err)
	}
	return e, nil
}

func (r *Registry) change(ctx context.Context, workspace string, modify func([]Hook) ([]Hook, error)) error {
	for {
		e, err := r.read(ctx, workspace)
		if err != nil {
			return err
		}
		if e.Value, err = modify(e.Value); err != nil {
			return err
		}
		switch _, err := r.stored(workspace).Save(ctx, e); {
		case err == nil:
			time.Sleep(cacheTTL)
			return nil
		case !errors.Is(err, store.ErrConflict):
			return fmt.Errorf("store webhooks: %w", err)
		}
	}
}
