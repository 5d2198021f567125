package control

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// maxWorkspaceAge is how old a cached workspace may be, counted from when its read began.
	maxWorkspaceAge     = 500 * time.Millisecond
	maxCachedWorkspaces = 10_000
)

// Generated ids sort after the default workspace's, so that one comes first in a list.
var workspaceID = regexp.MustCompile(`^(` + link.DefaultWorkspace + `|ws_[a-z2-7]{16})$`)

func newWorkspaceID() string { return "ws_" + strings.ToLower(rand.Text()[:16]) }

// derivedWorkspaceID returns the id that every retry of a request for w gets.
func derivedWorkspaceID(w Workspace, actor, requestID string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d", requestID, actor, w.Name, w.LinkQuota, w.DefaultExpiry))
	return "ws_" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:16])
}

// Workspace is stored in the collection "workspaces" under its ID. The default one is stored
// only once it has been changed.
type Workspace struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// LinkQuota and DefaultExpiry are 0 for none.
	LinkQuota     int64         `json:"link_quota,omitempty"`
	DefaultExpiry time.Duration `json:"default_expiry,omitempty"`
	CreatedAt     time.Time     `json:"created_at,omitzero"`
	// DefaultDomain is the name of the domain for new links that name none. It may no longer be usable.
	DefaultDomain string `json:"default_domain,omitempty"`
	// Suspended shuts out the workspace's keys and members. The edges read a copy in the domains' registry.
	Suspended bool `json:"suspended,omitempty"`
	// Erasing is set once the erasure of a suspended workspace has begun. Nothing can be done in it from then on.
	Erasing bool `json:"erasing,omitempty"`
	// QuotaID changes whenever LinkQuota does. A count of the links is valid only for the QuotaID under which
	// it was made.
	QuotaID string `json:"quota_id,omitempty"`
}

type workspaces struct {
	stored store.Collection[Workspace]
	// erased has an empty entry under the id of each erased workspace.
	erased store.Collection[struct{}]
	cache  *otter.Cache[string, *cachedWorkspace]
}

type cachedWorkspace struct {
	// reading is a lock, held by the one caller that reads the store.
	reading chan struct{}
	last    atomic.Pointer[workspaceRead]
}

type workspaceRead struct {
	workspace Workspace
	began     time.Time
}

func newWorkspaces(control store.Documents) *workspaces {
	return &workspaces{
		stored: store.NewCollection[Workspace](control, "workspaces"),
		erased: store.NewCollection[struct{}](control, "erased-workspaces"),
		cache:  otter.Must(&otter.Options[string, *cachedWorkspace]{MaximumSize: maxCachedWorkspaces}),
	}
}

// Workspace returns a workspace as it was at most 500 ms before the call, or store.ErrNotFound. One that is being
// erased is not found.
func (s *Service) Workspace(ctx context.Context, id string) (Workspace, error) {
	w, err := s.workspaces.recent(ctx, id)
	if w.Erasing {
		return Workspace{}, store.ErrNotFound
	}
	return w, err
}

// CurrentWorkspace is Workspace without the cache.
func (s *Service) CurrentWorkspace(ctx context.Context, id string) (Workspace, error) {
	e, err := s.workspaces.read(ctx, id)
	if e.Value.Erasing {
		return Workspace{}, store.ErrNotFound
	}
	return e.Value, err
}

// WorkspaceIDs returns the ids of all workspaces.
func (s *Service) WorkspaceIDs(ctx context.Context) (ids []string, err error) {
	for after, more := "", true; more; after = ids[len(ids)-1] {
		var page []Workspace
		if page, more, err = s.workspaces.list(ctx, after, maxPageSize); err != nil {
			return ids, err
		}
		for _, w := range page {
			ids = append(ids, w.ID)
		}
	}
	return ids, nil
}

func (w *workspaces) recent(ctx context.Context, id string) (Workspace, error) {
	oldest := time.Now().Add(-maxWorkspaceAge)
	cached, _ := w.cache.ComputeIfAbsent(id, func() (*cachedWorkspace, bool) {
		return &cachedWorkspace{reading: make(chan struct{}, 1)}, false
	})
	if read := cached.last.Load(); read != nil && read.began.After(oldest) {
		return read.workspace, nil
	}
	select {
	case cached.reading <- struct{}{}:
		defer func() { <-cached.reading }()
	case <-ctx.Done():
		return Workspace{}, ctx.Err()
	}
	if read := cached.last.Load(); read != nil && read.began.After(oldest) {
		return read.workspace, nil
	}
	began := time.Now()
	e, err := w.read(ctx, id)
	if err == nil {
		cached.last.Store(&workspaceRead{workspace: e.Value, began: began})
	}
	return e.Value, err
}

func (w *workspaces) read(ctx context.Context, id string) (store.Entry[Workspace], error) {
	if !workspaceID.MatchString(id) {
		return store.Entry[Workspace]{}, store.ErrNotFound
	}
	e, err := w.stored.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) && id == link.DefaultWorkspace {
		e.Value, err = Workspace{ID: id, Name: "Default"}, nil
	}
	if err != nil {
		return e, fmt.Errorf("read a workspace: %w", err)
	}
	return e, nil
}

// change applies edit to a workspace and stores the result. It calls edit again after a conflict. It returns
// errErasing for a workspace that is being erased.
func (w *workspaces) change(ctx context.Context, id string, edit func(*Workspace)) (before, after Workspace, err error) {
	for {
		e, err := w.read(ctx, id)
		if err != nil {
			return before, after, err
		}
		before = e.Value
		if before.Erasing {
			return before, before, errErasing
		}
		edit(&e.Value)
		if e.Value == before {
			return before, before, nil
		}
		if e.Value.LinkQuota != before.LinkQuota {
			e.Value.QuotaID = rand.Text()
		}
		if _, err = w.stored.Save(ctx, e); !errors.Is(err, store.ErrConflict) {
			// This instance need not wait for its cache entry to expire.
			w.cache.Invalidate(id)
			return before, e.Value, err
		}
	}
}

// list returns up to limit workspaces whose ids come after the given one, which may be empty.
func (w *workspaces) list(ctx context.Context, after string, limit int) (page []Workspace, more bool, err error) {
	if after == "" {
		first, err := w.read(ctx, link.DefaultWorkspace)
		if err != nil {
			return nil, false, err
		}
		page = append(page, first.Value)
		after = first.ID
	}
	for e, err := range w.stored.After(ctx, after, limit+1) {
		if err != nil {
			return nil, false, fmt.Errorf("list workspaces: %w", err)
		}
		if len(page) == limit {
			return page, true, nil
		}
		page = append(page, e.Value)
	}
	return page, false, nil
}
