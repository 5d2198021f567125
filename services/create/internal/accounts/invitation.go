package accounts

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/store"
)

const invitationLifetime = 7 * 24 * time.Hour

var (
	invitationIDPattern = regexp.MustCompile(`^inv_[0-9a-f]{20}$`)

	errNoSuchInvitation = status.Error(codes.NotFound, "no invitation has that id; list the invitations to find it")
)

// Invitation lets the holder of its token join a workspace under an address, or set a new password for the
// account with that address. A workspace has at most one for each address.
type Invitation struct {
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	Email     string `json:"email"`
	// Role is empty if the person is already a member. They keep the role that they have.
	Role auth.Role `json:"role,omitempty"`
	// Hash is that of the token.
	Hash []byte `json:"hash"`
	// Salt is part of a token that is derived from a request id, so that a repeat never revives an old token.
	Salt      string    `json:"salt"`
	CreatedAt time.Time `json:"created_at"`
	// CreatedBy is the id of a key or a person. Inviter is the id of the person behind it, if there is one,
	// and InviterMembership that of their membership.
	CreatedBy         string `json:"created_by"`
	Inviter           string `json:"inviter,omitempty"`
	InviterMembership string `json:"inviter_membership,omitempty"`
	// ByAdmin means that the server's admin made the invitation.
	ByAdmin bool `json:"by_admin,omitempty"`
	// Resets is empty, or the passwordID that the invitation may replace. So it can do that only once.
	Resets string `json:"resets,omitempty"`
}

func (i *Invitation) expiresAt() time.Time { return i.CreatedAt.Add(invitationLifetime) }

func invitationID(workspace, email string) string { return "inv_" + digest(workspace, email)[:20] }

func (r Reader) invitations(workspace string) store.Collection[Invitation] {
	return store.NewCollection[Invitation](r.docs, "invitations/"+workspace)
}

// AddressHash stands for an e-mail address that must not be stored itself.
type AddressHash string

// HashAddress returns the hash of a normalized address.
func HashAddress(email string) AddressHash { return AddressHash(digest(email)) }

func (r Reader) inviteeIndex(address AddressHash) store.Collection[struct{}] {
	return store.NewCollection[struct{}](r.docs, "invitees/"+string(address))
}

func (a *Account) passwordID() string { return digest(a.ID, a.PasswordHash) }

// mayReset reports whether i may set a's password. Whoever makes the invitation can open it, so a workspace's
// admin gets this power only over an account that leads nowhere else.
func (i *Invitation) mayReset(a *Account) bool {
	here := a.In(i.Workspace)
	if i.ByAdmin {
		return here.Role() != "" || a.ID != "" && !a.hasAccess()
	}
	elsewhere := slices.ContainsFunc(a.Current(), func(m Membership) bool { return m.Workspace != i.Workspace })
	return here.ID != "" && !elsewhere && !a.IsAdmin() && !a.External
}

// Invitations returns a workspace's open invitations, newest first. It deletes the others that it finds.
func (s *Service) Invitations(ctx context.Context, workspace string) ([]Invitation, error) {
	var open []Invitation
	type inviter struct {
		actor, membership string
		admin             bool
	}
	authorized := map[inviter]bool{}
	for e, err := range s.invitations(workspace).All(ctx) {
		if err != nil {
			return nil, fmt.Errorf("list invitations: %w", err)
		}
		by := inviter{e.Value.CreatedBy, e.Value.InviterMembership, e.Value.ByAdmin}
		if _, known := authorized[by]; !known {
			if authorized[by], err = s.stillAuthorized(ctx, &e.Value); err != nil {
				return nil, err
			}
		}
		if authorized[by] && s.now().Before(e.Value.expiresAt()) {
			open = append(open, e.Value)
		} else {
			_ = s.invitations(workspace).Delete(ctx, e) // The next list tries again.
		}
	}
	slices.SortFunc(open, func(a, b Invitation) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return open, nil
}

// stillAuthorized reports whether i's maker could still make it. Otherwise an admin who is about to leave could
// invite another address of their own.
func (s *Service) stillAuthorized(ctx context.Context, i *Invitation) (bool, error) {
	if ended, err := s.options.KeyEnded(ctx, i.CreatedBy); ended || err != nil {
		return false, err
	}
	if i.Inviter == "" {
		return true, nil
	}
	a, err := s.Get(ctx, i.Inviter)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	if i.ByAdmin {
		return a.IsAdmin(), nil
	}
	m := a.In(i.Workspace)
	return m.Role() == auth.RoleAdmin && m.ID == i.InviterMembership, nil
}

// RevokeInvitation deletes an invitation to the caller's workspace.
func (s *Service) RevokeInvitation(ctx context.Context, caller auth.Caller, id string) (Invitation, error) {
	if !invitationIDPattern.MatchString(id) {
		return Invitation{}, errNoSuchInvitation
	}
	ctx = store.UseDiskReserve(ctx)
	e, err := s.invitations(caller.Workspace).Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return Invitation{}, errNoSuchInvitation
	}
	if err == nil {
		err = s.invitations(caller.Workspace).Remove(ctx, id)
	}
	if err != nil {
		return Invitation{}, fmt.Errorf("revoke an invitation: %w", err)
	}
	s.options.Audit(ctx, &kurzv1.AuditEvent{Type: "invitation.revoked", Actor: caller.Actor(), WorkspaceId: caller.Workspace, Before: e.Value.state()})
	return e.Value, nil
}
