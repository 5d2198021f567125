package erasure

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// ErasePerson erases an account. It returns store.ErrNotFound if there has never been one with that id.
func (s *Service) ErasePerson(ctx context.Context, actor, id string) error {
	ctx = store.UseDiskReserve(ctx)
	if _, err := s.Accounts.Get(ctx, id); errors.Is(err, store.ErrNotFound) {
		if erased, failure := s.Accounts.IsErased(ctx, id); erased || failure != nil {
			return failure
		}
		return err
	} else if err != nil {
		return err
	}
	at := now()
	t, err := s.enqueue(ctx, string(ofPerson)+"/"+id, job{Actor: actor, At: at, ChangedAt: at, User: id})
	if err != nil {
		return err
	}
	if err := s.deleteAccount(ctx, t); err != nil {
		return err
	}
	s.firstPass(ctx, firstPassTimeout, func(ctx context.Context) error { return s.eraseTraces(ctx, &t.Value) })
	// The instances cache names, and for a shorter time the callers behind sessions and keys.
	return clock.Sleep(ctx, control.MaxNameAge)
}

func (s *Service) passOverPerson(ctx context.Context, tasks []*task) error {
	if err := s.deleteAccount(ctx, tasks[0]); err != nil {
		return err
	}
	return s.eraseTraces(ctx, &tasks[0].Value)
}

// deleteAccount first copies into the job what leads to the person's traces.
func (s *Service) deleteAccount(ctx context.Context, t *task) error {
	return s.Accounts.Erase(ctx, t.Value.User, func(a *accounts.Account) (err error) {
		for {
			t.Value.ChangedAt, t.Value.Address, t.Value.Workspaces = now(), accounts.HashAddress(a.Email), nil
			for _, m := range a.Memberships {
				t.Value.Workspaces = append(t.Value.Workspaces, m.Workspace)
			}
			if err := s.save(ctx, t); !errors.Is(err, store.ErrConflict) {
				return err
			}
			// A repeat of the call has stored the job too.
			if *t, err = s.jobs().Get(ctx, t.ID); err != nil {
				return err
			}
		}
	})
}

func (s *Service) eraseTraces(ctx context.Context, j *job) error {
	if err := s.Accounts.Unindex(ctx, j.User, j.Workspaces); err != nil {
		return err
	}
	if err := s.Teams.EraseKeysOfPerson(ctx, j.User); err != nil {
		return err
	}
	// The default workspace's log has the changes of server admins.
	logs := slices.Compact(slices.Sorted(slices.Values(append([]string{link.DefaultWorkspace}, j.Workspaces...))))
	// The invitations go before the person's own events, which are all that tells their earlier addresses.
	if err := s.eraseInvitations(ctx, j, logs); err != nil {
		return err
	}
	for _, workspace := range logs {
		if err := s.Events.ErasePerson(ctx, workspace, j.User); err != nil {
			return err
		}
		if err := s.recordPerson(ctx, j, workspace); err != nil {
			return err
		}
	}
	return nil
}

// eraseInvitations erases those to the person's address, and to any earlier address in these workspaces' logs that
// nobody has taken over. A later invitation is to a new person, and stays.
func (s *Service) eraseInvitations(ctx context.Context, j *job, logs []string) error {
	addresses := map[accounts.AddressHash]bool{j.Address: true}
	for _, workspace := range logs {
		found, err := s.Events.AddressesOf(ctx, workspace, j.User)
		if err != nil {
			return err
		}
		for _, address := range found {
			if taken, err := s.Accounts.HasAccount(ctx, address); err != nil {
				return err
			} else if !taken {
				addresses[accounts.HashAddress(address)] = true
			}
		}
	}
	for address := range addresses {
		// The person's own workspaces are searched even if the index lacks them, as it can after an earlier erasure of
		// the same address.
		for _, workspace := range logs {
			if err := s.Events.EraseInvitations(ctx, workspace, address, j.ChangedAt); err != nil {
				return err
			}
		}
		err := s.Accounts.EraseInvitations(ctx, address, j.ChangedAt, func(workspace string) error {
			if slices.Contains(logs, workspace) {
				return nil
			}
			return s.Events.EraseInvitations(ctx, workspace, address, j.ChangedAt)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// recordPerson adds the erasure to a workspace's log, unless that workspace is erased too.
func (s *Service) recordPerson(ctx context.Context, j *job, workspace string) error {
	if _, err := s.Teams.Workspace(ctx, workspace); errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return s.Events.RecordErasure(ctx, j.User, &kurzv1.AuditEvent{
		Type: "user.erased", Actor: j.Actor, Time: timestamppb.New(j.At), WorkspaceId: workspace,
		Before: &kurzv1.AuditState{Resource: &kurzv1.AuditState_User{User: &kurzv1.User{UserId: j.User, Name: accounts.ErasedName}}},
	})
}
