package control

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// MaxNameAge is how long a person's old name may still be shown.
	MaxNameAge     = 2 * time.Second
	maxCachedNames = 10_000
)

// Actor is a key or a person that has changed something, or that owns a link.
type Actor struct {
	// Name is never empty. For an id that is neither a key's nor a person's, it is the id.
	Name string
	// UserID is set for a person, and for their personal keys.
	UserID string
}

// Directory finds the names behind ids. The records of revoked keys and of former members are kept, so an id
// loses its name only by an erasure.
type Directory struct {
	keys   keyring
	people accounts.Reader
	cache  *otter.Cache[string, cachedActor]
}

type cachedActor struct {
	actor  Actor
	readAt time.Time
}

// NewDirectory returns the directory of the keys and the accounts in control.
func NewDirectory(control store.Documents) *Directory {
	return &Directory{
		keys: keyring{control}, people: accounts.NewReader(control),
		cache: otter.Must(&otter.Options[string, cachedActor]{MaximumSize: maxCachedNames}),
	}
}

// Actor returns who has this id, as they were at most 2 seconds ago.
func (d *Directory) Actor(ctx context.Context, id string) (Actor, error) {
	if cached, ok := d.cache.GetIfPresent(id); ok && time.Since(cached.readAt) < MaxNameAge {
		return cached.actor, nil
	}
	readAt := time.Now()
	actor, err := d.read(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		actor, err = Actor{Name: id}, nil
	}
	if err == nil {
		d.cache.Set(id, cachedActor{actor, readAt})
	}
	return actor, err
}

func (d *Directory) read(ctx context.Context, id string) (Actor, error) {
	if id == auth.AdminKeyID {
		return Actor{Name: "Admin key"}, nil
	}
	if accounts.IsUserID(id) {
		a, err := d.people.Get(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			if erased, err := d.people.IsErased(ctx, id); erased || err != nil {
				return Actor{Name: accounts.ErasedName, UserID: id}, err
			}
		}
		return Actor{Name: a.Name, UserID: id}, err
	}
	e, err := d.keys.get(ctx, id)
	k := e.Value.Key
	if err != nil || k.User == "" {
		return Actor{Name: cmp.Or(k.Name, id)}, err
	}
	person, err := d.Actor(ctx, k.User)
	person.Name += " (" + cmp.Or(k.Name, id) + ")"
	return person, err
}

// IsMember reports whether the person with this id is a member of the workspace now.
func (d *Directory) IsMember(ctx context.Context, workspace, userID string) (bool, error) {
	a, err := d.people.Get(ctx, userID)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return a.In(workspace).Role() != "", err
}
