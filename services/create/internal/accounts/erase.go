package accounts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/store"
)

// ErasedName is shown in place of an erased person's name.
const ErasedName = "Erased person"

var errBeingErased = status.Error(codes.Unavailable, "an earlier account of this person is being erased; try again in a minute")

// sessionShards are the last characters of the collections that index sessions.
const sessionShards = "0123456789abcdef"

func (r Reader) erased() store.Collection[struct{}] {
	return store.NewCollection[struct{}](r.docs, "erased-users")
}

// IsErased reports whether id is that of an erased account.
func (r Reader) IsErased(ctx context.Context, id string) (bool, error) {
	if !IsUserID(id) {
		return false, nil
	}
	_, err := r.erased().Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Erase deletes an account, which ends its sessions and personal keys. It first passes the account to remember,
// which must store what the rest of the erasure needs. It does nothing if there is no such account.
func (s *Service) Erase(ctx context.Context, id string, remember func(*Account) error) error {
	for {
		e, err := s.users.Get(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = remember(&e.Value)
		}
		if err == nil {
			_, err = s.erased().SaveIfAbsent(ctx, id, struct{}{})
		}
		if err != nil {
			return fmt.Errorf("erase an account: %w", err)
		}
		if err := s.users.Delete(ctx, e); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// Unindex removes the index entries of an erased account, which was a member of these workspaces. It searches the
// identities and the sessions, because an account names neither its provider's identity nor all its past sessions.
func (s *Service) Unindex(ctx context.Context, id string, workspaces []string) error {
	err := s.identities.RemoveIf(ctx, func(e store.Entry[string]) (bool, error) { return e.Value == id, nil })
	for _, shard := range sessionShards {
		err = cmp.Or(err, s.sessionIndex(string(shard)).RemoveIf(ctx, func(e store.Entry[string]) (bool, error) {
			if e.Value != id {
				return false, nil
			}
			return true, s.options.LastUse.Forget(ctx, e.ID)
		}))
	}
	for _, workspace := range workspaces {
		err = cmp.Or(err, s.memberIndex(workspace).Remove(ctx, id))
	}
	return err
}

// HasAccount reports whether an account is found by this address.
func (r Reader) HasAccount(ctx context.Context, email string) (bool, error) {
	a, err := r.find(ctx, emailIdentity(email))
	return a.ID != "", err
}

// EraseInvitations deletes the invitations to an address that were made until that time. For each workspace that has
// ever invited the address, it calls eraseEvents before it forgets that.
func (s *Service) EraseInvitations(ctx context.Context, address AddressHash, until time.Time, eraseEvents func(workspace string) error) error {
	return s.inviteeIndex(address).RemoveIf(ctx, func(marker store.Entry[struct{}]) (bool, error) {
		if err := eraseEvents(marker.ID); err != nil {
			return false, err
		}
		invitedAgain := false
		err := s.invitations(marker.ID).RemoveIf(ctx, func(e store.Entry[Invitation]) (bool, error) {
			if HashAddress(e.Value.Email) != address {
				return false, nil
			}
			invitedAgain = e.Value.CreatedAt.After(until)
			return !invitedAgain, nil
		})
		return !invitedAgain, err
	})
}

// EraseWorkspace deletes a workspace's invitations, and removes it from the accounts of all who were ever in it. It
// records no event. The accounts stay.
func (s *Service) EraseWorkspace(ctx context.Context, workspace string) error {
	err := s.invitations(workspace).RemoveIf(ctx, func(e store.Entry[Invitation]) (bool, error) {
		return true, s.ForgetInvitee(ctx, workspace, e.Value.Email)
	})
	if err != nil {
		return fmt.Errorf("erase a workspace's invitations: %w", err)
	}
	return s.memberIndex(workspace).RemoveIf(ctx, func(marker store.Entry[struct{}]) (bool, error) {
		_, err := s.change(ctx, marker.ID, cause{}, func(a *Account) error {
			if i := a.indexOf(workspace); i >= 0 {
				a.Memberships = slices.Delete(a.Memberships, i, i+1)
				if !a.hasAccess() {
					a.Sessions = nil // Otherwise they would work again when the person is next given access.
				}
			}
			return nil
		})
		return true, err
	})
}

// ForgetInvitee removes the hash of an address that an erased workspace once invited.
func (s *Service) ForgetInvitee(ctx context.Context, workspace, email string) error {
	return s.inviteeIndex(HashAddress(email)).Remove(ctx, workspace)
}
