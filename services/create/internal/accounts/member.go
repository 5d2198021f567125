package accounts

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/store"
)

var (
	// ErrNoSuchUser is the refusal for an id that no account has.
	ErrNoSuchUser   = status.Error(codes.NotFound, "no account has that id")
	errNoSuchMember = status.Error(codes.NotFound, "no member of this workspace has that id; list the members to find it")
	errLastAdmin    = status.Error(codes.FailedPrecondition, "you are this workspace's only admin; make somebody else an admin first")
)

// requireRole refuses a caller who lacks a scope of the role. Otherwise a key could gain a scope by inviting
// its own holder.
func requireRole(caller auth.Caller, role auth.Role) error {
	for _, scope := range role.ScopesToAssign() {
		if !caller.Has(scope) {
			return status.Errorf(codes.PermissionDenied, "this key lacks the scope %s, so it can't manage people with the role %s", scope, role)
		}
	}
	return nil
}

// SetRole changes the role of a member of the caller's workspace. The empty role removes them, which can be
// repeated, and works on a nearly full disk.
func (s *Service) SetRole(ctx context.Context, caller auth.Caller, userID string, role auth.Role) (Account, error) {
	workspace := caller.Workspace
	if err := requireRole(caller, role); err != nil {
		return Account{}, err
	}
	if userID == caller.UserID && role != auth.RoleAdmin && !caller.Admin {
		if err := s.requireOtherAdmin(ctx, workspace, userID); err != nil {
			return Account{}, err
		}
	}
	if role == "" {
		ctx = store.UseDiskReserve(ctx)
	}
	a, err := s.changeExisting(ctx, userID, cause{actor: caller.Actor()}, errNoSuchMember, func(a *Account) error {
		m := a.In(workspace)
		if m.ID == "" || m.Role() == "" && role != "" {
			return errNoSuchMember
		}
		if err := requireRole(caller, m.Role()); err != nil {
			return err
		}
		// A membership that only the groups gave must still end when the person leaves those groups.
		if m.GivenRole != "" {
			m.GivenRole = role
		}
		if m.GroupRole != "" {
			m.GroupRole = role
		}
		a.setRoles(workspace, m.GivenRole, m.GroupRole, s.now())
		return nil
	})
	if err != nil || role != "" {
		return a, err
	}
	// An invitation that is still open would let the person back in.
	if err := s.invitations(workspace).Remove(ctx, invitationID(workspace, a.Email)); err != nil {
		return a, fmt.Errorf("revoke a removed member's invitation: %w", err)
	}
	return a, nil
}

func (s *Service) requireOtherAdmin(ctx context.Context, workspace, userID string) error {
	const pageSize = 100
	for after := ""; ; {
		page, next, err := s.Members(ctx, workspace, after, pageSize)
		if err != nil {
			return err
		}
		for _, a := range page {
			if a.ID != userID && a.In(workspace).Role() == auth.RoleAdmin {
				return nil
			}
		}
		if next == "" {
			return errLastAdmin
		}
		after = next
	}
}

// SetAdmin makes a person a server admin, or undoes that. The groups decide again at their next sign-in.
func (s *Service) SetAdmin(ctx context.Context, caller auth.Caller, userID string, admin bool) (Account, error) {
	return s.changeExisting(ctx, userID, cause{actor: caller.Actor()}, ErrNoSuchUser, func(a *Account) error {
		if a.IsAdmin() != admin {
			a.Admin, a.GroupAdmin = admin, false
		}
		if !a.hasAccess() {
			a.Sessions = nil // Otherwise they would work again when the person is next given access.
		}
		return nil
	})
}

// Rename changes a person's own name.
func (s *Service) Rename(ctx context.Context, userID, text string) error {
	name, err := normalizeName(text)
	if err != nil {
		return err
	}
	_, err = s.changeExisting(ctx, userID, cause{}, ErrNoSuchUser, func(a *Account) error {
		a.Name = name
		return nil
	})
	return err
}
