package control

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxKeys is how many unrevoked keys a workspace may have, and each of its members. Each list is one document.
const maxKeys = 100

const (
	keyIDPrefix  = "key_"
	secretPrefix = "kurz_"
)

var (
	errTooManyKeys = fmt.Errorf("there are %d keys already, which is the most allowed for a workspace or a person; revoke one first", maxKeys)
	errRevoked     = errors.New("the key is revoked")

	keyIDPattern = regexp.MustCompile(`^` + keyIDPrefix + `[0-9a-f]{20}$`)
)

// keyID derives a key's id from its hash, so that its record can be found from either.
func keyID(hash auth.Hash) string { return keyIDPrefix + hex.EncodeToString(hash[:10]) }

// key is what a workspace's admins may see of a key.
type key struct {
	ID        string       `json:"id"`
	Workspace string       `json:"workspace"`
	Name      string       `json:"name,omitempty"`
	Scopes    []auth.Scope `json:"scopes"`
	CreatedAt time.Time    `json:"created_at"`
	CreatedBy string       `json:"created_by"`
	RevokedAt time.Time    `json:"revoked_at,omitzero"`
	ExpiresAt time.Time    `json:"expires_at,omitzero"`
	// User and Membership are the ids of a personal key's account, and of the membership that it ends with.
	User       string `json:"user,omitempty"`
	Membership string `json:"membership,omitempty"`
}

// roleOf returns the role that limits a's personal key k, or "" if k has ended.
func (k key) roleOf(a *accounts.Account) auth.Role {
	if m := a.In(k.Workspace); m.ID == k.Membership {
		return m.Role()
	}
	return ""
}

// listID returns the id of the list that k belongs in.
func (k key) listID() string {
	if k.User == "" {
		return k.Workspace
	}
	return k.Workspace + "/" + k.User + "/" + k.Membership
}

type keyRecord struct {
	Key  key    `json:"key"`
	Hash []byte `json:"hash"`
}

// keyring stores each key twice. Its record decides whether it works, and is in the collection "keys/" plus
// the id's first two hex digits. Its workspace's or its member's document in "key-lists" lists it until it is revoked.
//
// The record is written first. A crash or a race can therefore leave an unlisted key, whose secret nobody has
// seen, or a revoked key that is still listed, which revoking it again removes.
type keyring struct{ control store.Documents }

func (r keyring) records(id string) store.Collection[keyRecord] {
	return store.NewCollection[keyRecord](r.control, "keys/"+id[len(keyIDPrefix):][:2])
}

func (r keyring) lists() store.Collection[[]key] {
	return store.NewCollection[[]key](r.control, "key-lists")
}

// get returns a key's record, revoked or not, or store.ErrNotFound.
func (r keyring) get(ctx context.Context, id string) (store.Entry[keyRecord], error) {
	if !keyIDPattern.MatchString(id) {
		return store.Entry[keyRecord]{}, store.ErrNotFound
	}
	e, err := r.records(id).Get(ctx, id)
	if err != nil {
		return e, fmt.Errorf("read a key: %w", err)
	}
	return e, nil
}

// list returns the unrevoked keys with this listID, oldest first.
func (r keyring) list(ctx context.Context, id string) (store.Entry[[]key], error) {
	e, err := r.lists().Get(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return e, fmt.Errorf("read a workspace's keys: %w", err)
	}
	return e, nil
}

// add stores k unless an earlier or concurrent call did, and returns the stored key. first reports whether
// this call listed it. It can fail with errTooManyKeys or errRevoked.
func (r keyring) add(ctx context.Context, k key, hash auth.Hash) (stored key, first bool, err error) {
	for {
		list, err := r.list(ctx, k.listID())
		if err != nil {
			return k, false, err
		}
		listed := slices.ContainsFunc(list.Value, k.is)
		if !listed && len(list.Value) >= maxKeys {
			// A record from an earlier iteration is kept, because a concurrent retry may still list it.
			return k, false, errTooManyKeys
		}
		// The record is read after the list, so that a key is not listed again once revoke has unlisted it.
		if stored, err = r.storeOnce(ctx, k, hash); err != nil || listed {
			return stored, false, err
		}
		list.Value = append(list.Value, stored)
		if _, err := r.lists().Save(ctx, list); !errors.Is(err, store.ErrConflict) {
			return stored, err == nil, err
		}
	}
}

// storeOnce writes k's record unless there is one, and returns the key that the record holds.
func (r keyring) storeOnce(ctx context.Context, k key, hash auth.Hash) (key, error) {
	e, err := r.records(k.ID).Save(ctx, store.Entry[keyRecord]{ID: k.ID, Value: keyRecord{Key: k, Hash: hash[:]}})
	if errors.Is(err, store.ErrConflict) {
		e, err = r.get(ctx, k.ID)
	}
	if err != nil {
		return k, fmt.Errorf("store a key: %w", err)
	}
	if !e.Value.Key.RevokedAt.IsZero() {
		return k, errRevoked
	}
	return e.Value.Key, nil
}

// revoke revokes the key in e. first reports whether this call revoked it.
func (r keyring) revoke(ctx context.Context, e store.Entry[keyRecord]) (_ key, first bool, err error) {
	if !e.Value.Key.RevokedAt.IsZero() {
		return e.Value.Key, false, nil
	}
	e.Value.Key.RevokedAt = time.Now().UTC()
	if _, err = r.records(e.ID).Save(ctx, e); errors.Is(err, store.ErrConflict) {
		// A record only changes by being revoked or erased, so a concurrent call has done that.
		e, err = r.get(ctx, e.ID)
		return e.Value.Key, false, err
	}
	return e.Value.Key, err == nil, err
}

func (r keyring) unlist(ctx context.Context, k key) error {
	for {
		list, err := r.list(ctx, k.listID())
		if err != nil || !slices.ContainsFunc(list.Value, k.is) {
			return err
		}
		list.Value = slices.DeleteFunc(list.Value, k.is)
		if _, err := r.lists().Save(ctx, list); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (k key) is(other key) bool { return k.ID == other.ID }
