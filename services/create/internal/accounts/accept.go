package accounts

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/store"
)

var (
	tokenPattern = regexp.MustCompile(`^(\w{1,64})\.(inv_[0-9a-f]{20})\.\w{1,64}$`)

	// ErrGone is the refusal for any token that does not work.
	ErrGone = status.Error(codes.NotFound, "this link was used already, has expired or was replaced; ask an admin for a new one")

	errOtherAddress = status.Error(codes.PermissionDenied, "this invitation is for another address; sign out, and open it again")
)

// Step is what the holder of an invitation must do.
type Step string

// The steps.
const (
	// CreateAccount asks for a name and a new password.
	CreateAccount Step = "create"
	// ResetPassword asks for a new password.
	ResetPassword Step = "reset"
	// ProveAccount asks for the password that the account already has.
	ProveAccount Step = "prove"
)

// Offer is an open invitation.
type Offer struct {
	Invitation

	Step          Step
	WorkspaceName string

	entry   store.Entry[Invitation]
	account Account
}

// IsMember reports whether the invited person is already a member, so that o only sets a new password.
func (o *Offer) IsMember() bool { return o.account.In(o.Workspace).Role() != "" }

// TokenWorkspace returns the id of the workspace that a token claims to be for.
func TokenWorkspace(token string) string {
	workspace, _, _ := strings.Cut(token, ".")
	return workspace
}

// Offer returns the invitation that has this token, or ErrGone. It changes nothing, so a mail scanner may open
// the link.
func (s *Service) Offer(ctx context.Context, token string) (Offer, error) {
	parts := tokenPattern.FindStringSubmatch(token)
	if parts == nil {
		return Offer{}, ErrGone
	}
	e, err := s.invitations(parts[1]).Get(ctx, parts[2])
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Offer{}, fmt.Errorf("read an invitation: %w", err)
	}
	if hash := auth.HashKey(token); subtle.ConstantTimeCompare(e.Value.Hash, hash[:]) != 1 {
		return Offer{}, ErrGone
	}
	if err := s.requireOpen(ctx, &e.Value); err != nil {
		return Offer{}, err
	}
	o := Offer{Invitation: e.Value, entry: e}
	if o.account, err = s.find(ctx, emailIdentity(o.Email)); err != nil {
		return Offer{}, err
	}
	if o.Step = o.stepFor(&o.account); o.Step == "" {
		return Offer{}, ErrGone
	}
	o.WorkspaceName, err = s.options.WorkspaceName(ctx, o.Workspace)
	return o, err
}

func (s *Service) requireOpen(ctx context.Context, i *Invitation) error {
	authorized, err := s.stillAuthorized(ctx, i)
	if err == nil && (!authorized || !s.now().Before(i.expiresAt())) {
		return ErrGone
	}
	return err
}

// stepFor returns "" if i is of no more use to a. The account itself shows whether i has been used, so two
// racing requests can't both use it.
func (i *Invitation) stepFor(a *Account) Step {
	switch {
	case a.ID == "":
		return CreateAccount
	case a.In(i.Workspace).RemovedAt.After(i.CreatedAt):
		return ""
	case i.Resets == a.passwordID() && i.mayReset(a):
		return ResetPassword
	case a.In(i.Workspace).Role() != "":
		return ""
	default:
		return ProveAccount
	}
}

func (a *Account) accept(i *Invitation, now time.Time) {
	if i.Role != "" {
		a.setRoles(i.Workspace, i.Role, a.In(i.Workspace).GroupRole, now)
	}
}

func (i *Invitation) cause() cause { return cause{reason: "an invitation by " + i.CreatedBy} }

// Accept takes o's step with what the person has entered, and signs them in.
func (s *Service) Accept(ctx context.Context, o *Offer, name, text string, client Client) (Ticket, error) {
	apply, err := s.prepareStep(ctx, o, name, text, client)
	if err != nil {
		return Ticket{}, err
	}
	id, err := s.idFor(ctx, emailIdentity(o.Email))
	if err != nil {
		return Ticket{}, err
	}
	ticket := newTicket(SessionLifetime)
	ticket.Workspace = o.Workspace
	_, err = s.change(ctx, id, o.cause(), func(a *Account) error {
		if o.stepFor(a) != o.Step || a.PasswordHash != o.account.PasswordHash {
			return ErrGone
		}
		apply(a)
		a.accept(&o.Invitation, s.now())
		a.startSession(ticket, ByPassword, client, s.now())
		return nil
	})
	if err != nil {
		return Ticket{}, err
	}
	return ticket, s.useUp(ctx, o.entry)
}

// prepareStep checks what the person has entered, and returns the change that it makes to their account.
func (s *Service) prepareStep(ctx context.Context, o *Offer, name, text string, client Client) (apply func(*Account), err error) {
	if o.Step == ProveAccount {
		o.account, err = s.checkPassword(ctx, o.Email, text, client)
		return func(*Account) {}, err
	}
	if o.Step == CreateAccount {
		name, err = normalizeName(name)
	} else {
		name = o.account.Name
	}
	if err != nil {
		return nil, err
	}
	hash, err := hashNewPassword(ctx, o.Email, text)
	return func(a *Account) {
		a.Email, a.Name, a.PasswordHash, a.PasswordTrusted, a.Sessions = o.Email, name, hash, o.ByAdmin, nil
	}, err
}

// IsFor reports whether a signed-in person can accept o without entering anything.
func (o *Offer) IsFor(a *Account) bool {
	return o.Role != "" && a.In(o.Workspace).Role() == "" && !a.In(o.Workspace).RemovedAt.After(o.CreatedAt) &&
		a.Email == o.Email && (a.EmailVerified || a.ID == o.account.ID)
}

// AcceptAs accepts o for a person who is signed in.
func (s *Service) AcceptAs(ctx context.Context, o *Offer, userID string) error {
	_, err := s.changeExisting(ctx, userID, o.cause(), ErrNoSuchUser, func(a *Account) error {
		if !o.IsFor(a) {
			return errOtherAddress
		}
		a.accept(&o.Invitation, s.now())
		return nil
	})
	if err != nil {
		return err
	}
	return s.useUp(ctx, o.entry)
}

// useUp deletes an invitation that has been accepted, unless a newer one has replaced it.
func (s *Service) useUp(ctx context.Context, e store.Entry[Invitation]) error {
	if err := s.invitations(e.Value.Workspace).Delete(ctx, e); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("delete a used invitation: %w", err)
	}
	return nil
}

// invitationsTo returns the open invitations that give a role to this address.
func (s *Service) invitationsTo(ctx context.Context, email string) (open []store.Entry[Invitation], err error) {
	for marker, err := range s.inviteeIndex(HashAddress(email)).All(ctx) {
		if err != nil {
			return nil, fmt.Errorf("find an address's invitations: %w", err)
		}
		e, err := s.invitations(marker.ID).Get(ctx, invitationID(marker.ID, email))
		if err == nil {
			err = s.requireOpen(ctx, &e.Value)
		}
		switch {
		case errors.Is(err, store.ErrNotFound), errors.Is(err, ErrGone):
		case err != nil:
			return nil, err
		case e.Value.Role != "":
			open = append(open, e)
		}
	}
	return open, nil
}
