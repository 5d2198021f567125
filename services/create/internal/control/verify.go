package control

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/lastuse"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Callers returns a verifier that accepts what admin accepts, and the workspaces' keys and people's sessions in
// control. It caches callers as auth.Cached does, and notes their use in uses.
func Callers(control store.Documents, admin auth.Verifier, uses *lastuse.Log) auth.Verifier {
	return auth.Cached(verifier{
		admin: admin, keys: keyring{control}, people: accounts.NewReader(control), workspaces: newWorkspaces(control), uses: uses,
	})
}

// KeyRevoked reports whether the key with this id exists and is revoked.
func KeyRevoked(ctx context.Context, control store.Documents, id string) (bool, error) {
	e, err := keyring{control}.get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return !e.Value.Key.RevokedAt.IsZero(), err
}

// KeyEnded reports whether the key with this id exists, and is revoked or has expired.
func KeyEnded(ctx context.Context, control store.Documents, id string) (bool, error) {
	e, err := keyring{control}.get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	k := e.Value.Key
	return !k.RevokedAt.IsZero() || !k.ExpiresAt.IsZero() && !time.Now().Before(k.ExpiresAt), err
}

type verifier struct {
	admin      auth.Verifier
	keys       keyring
	people     accounts.Reader
	workspaces *workspaces
	uses       *lastuse.Log
}

func (v verifier) Verify(ctx context.Context, credential auth.Credential) (auth.Caller, error) {
	// The admin key is checked first, so that a key from the settings works without the store.
	caller, err := v.admin.Verify(ctx, credential)
	if err == nil && caller.Workspace == link.DefaultWorkspace {
		return caller, nil
	}
	if errors.Is(err, auth.ErrUnknownKey) {
		caller, err = v.verifyKey(ctx, credential)
	}
	if errors.Is(err, auth.ErrUnknownKey) {
		caller, err = v.verifySession(ctx, credential)
	}
	if err != nil {
		return auth.Caller{}, err
	}
	w, err := v.workspaces.read(ctx, caller.Workspace)
	if w.Value.Erasing && caller.KeyID != "" && !caller.Admin {
		return auth.Caller{}, auth.ErrUnknownKey
	}
	if errors.Is(err, store.ErrNotFound) || w.Value.Erasing {
		return auth.Caller{}, auth.ErrNoWorkspace
	}
	if err != nil {
		return auth.Caller{}, err
	}
	caller.Suspended = w.Value.Suspended
	if caller.KeyID != auth.AdminKeyID && (caller.ExpiresAt.IsZero() || time.Now().Before(caller.ExpiresAt)) {
		v.uses.Note(cmp.Or(caller.KeyID, caller.SessionID))
	}
	return caller, nil
}

func (v verifier) verifyKey(ctx context.Context, credential auth.Credential) (auth.Caller, error) {
	e, err := v.keys.get(ctx, keyID(credential.Key))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return auth.Caller{}, err
	}
	k := e.Value.Key
	if subtle.ConstantTimeCompare(e.Value.Hash, credential.Key[:]) != 1 || !k.RevokedAt.IsZero() {
		return auth.Caller{}, auth.ErrUnknownKey
	}
	caller := auth.Caller{KeyID: k.ID, Workspace: k.Workspace, Scopes: k.Scopes, ExpiresAt: k.ExpiresAt}
	if k.User != "" {
		a, err := v.people.Get(ctx, k.User)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return auth.Caller{}, err
		}
		if caller.UserID, caller.Role = k.User, k.roleOf(&a); caller.Role == "" {
			return auth.Caller{}, auth.ErrUnknownKey
		}
		caller.Scopes = slices.DeleteFunc(caller.Role.Scopes(), func(s auth.Scope) bool { return !slices.Contains(k.Scopes, s) })
	}
	if credential.Workspace != "" && credential.Workspace != k.Workspace {
		return auth.Caller{}, auth.ErrNoWorkspace
	}
	return caller, nil
}

func (v verifier) verifySession(ctx context.Context, credential auth.Credential) (auth.Caller, error) {
	a, err := v.people.BySession(ctx, credential.Key, time.Now())
	if err != nil {
		return auth.Caller{}, err
	}
	first := link.DefaultWorkspace
	if current := a.Current(); len(current) > 0 {
		first = current[0].Workspace
	}
	caller := auth.Caller{
		SessionID: accounts.SessionID(credential.Key), UserID: a.ID, Workspace: cmp.Or(credential.Workspace, first), Admin: a.IsAdmin(),
	}
	if caller.Role = a.In(caller.Workspace).Role(); caller.Role == "" && !caller.Admin {
		return auth.Caller{}, auth.ErrNoWorkspace
	}
	caller.Scopes = caller.Role.Scopes()
	return caller, nil
}
