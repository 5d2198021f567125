package accounts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/store"
)

var errTooManyMemberships = status.Errorf(codes.FailedPrecondition,
	"this person is or was in %d workspaces, which is the most allowed", maxMemberships)

// cause is what the audit log says about a change. An empty actor means the person whose account it is.
type cause struct{ actor, reason string }

// change applies edit to an account, and then keeps the indexes and the audit log in step. It calls edit again
// after a conflict. If the account does not exist yet, edit gets one whose ID is empty.
func (s *Service) change(ctx context.Context, id string, why cause, edit func(*Account) error) (Account, error) {
	for {
		e, err := s.users.Get(ctx, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return Account{}, fmt.Errorf("read an account: %w", err)
		}
		before := e.Value.clone()
		if err := edit(&e.Value); err != nil {
			return Account{}, err
		}
		if reflect.DeepEqual(before, e.Value) {
			return before, nil
		}
		if before.ID == "" {
			// A sign-in may have found the id just before the erasure, or before its index entry was removed.
			if erased, err := s.IsErased(ctx, id); erased || err != nil {
				return Account{}, cmp.Or(err, errBeingErased)
			}
			e.Value.ID, e.Value.CreatedAt = id, s.now()
		}
		if err := s.index(ctx, &before, &e.Value); err != nil {
			return Account{}, err
		}
		_, err = s.users.Save(ctx, e)
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return Account{}, fmt.Errorf("store an account: %w", err)
		}
		why.actor = cmp.Or(why.actor, id)
		s.auditChange(ctx, &before, &e.Value, why)
		s.unindexSessions(ctx, &before, &e.Value)
		return e.Value, nil
	}
}

// index writes the index entries for what after adds.
func (s *Service) index(ctx context.Context, before, after *Account) error {
	if len(after.Memberships) > maxMemberships {
		return errTooManyMemberships
	}
	for _, m := range after.Memberships {
		if before.indexOf(m.Workspace) < 0 {
			if _, err := s.memberIndex(m.Workspace).SaveIfAbsent(ctx, after.ID, struct{}{}); err != nil {
				return fmt.Errorf("index a member: %w", err)
			}
		}
	}
	for _, session := range after.Sessions {
		if !slices.ContainsFunc(before.Sessions, session.is) {
			if _, err := s.sessionIndex(session.ID).SaveIfAbsent(ctx, session.ID, after.ID); err != nil {
				return fmt.Errorf("index a session: %w", err)
			}
		}
	}
	return nil
}

// unindexSessions removes what is stored about the sessions that have ended. A leftover entry allows nothing.
func (s *Service) unindexSessions(ctx context.Context, before, after *Account) {
	for _, session := range before.Sessions {
		// A proxy's session keeps its id when it starts again, which another request may be doing right now.
		if slices.ContainsFunc(after.Sessions, session.is) || session.Method == ByProxy {
			continue
		}
		if err := errors.Join(s.sessionIndex(session.ID).Remove(ctx, session.ID), s.options.LastUse.Forget(ctx, session.ID)); err != nil {
			s.options.Log.WarnContext(ctx, "the records of an ended session were not removed", "session", session.ID, "error", err)
			return
		}
	}
}

// idFor returns the id of the account with this identity, and reserves one if there is none.
func (s *Service) idFor(ctx context.Context, who identity) (string, error) {
	id, err := s.identities.SaveIfAbsent(ctx, string(who), userIDPrefix+randomID())
	if err != nil {
		return "", fmt.Errorf("store an identity: %w", err)
	}
	return id, nil
}

// changeExisting is change for an account that must exist. Otherwise it returns missing.
func (s *Service) changeExisting(ctx context.Context, id string, why cause, missing error, edit func(*Account) error) (Account, error) {
	if !IsUserID(id) {
		return Account{}, missing
	}
	return s.change(ctx, id, why, func(a *Account) error {
		if a.ID == "" {
			return missing
		}
		return edit(a)
	})
}
