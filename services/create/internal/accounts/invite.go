package accounts

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxInvitations is how many open invitations a workspace may have.
const maxInvitations = 1000

var (
	errTooManyInvitations = status.Errorf(codes.FailedPrecondition,
		"this workspace has %d open invitations, which is the most allowed; revoke some first", maxInvitations)
	errBelongsElsewhere = status.Error(codes.PermissionDenied,
		"this person is already a member, and their account is also used outside this workspace, so only the server's admin can reset its password")
)

// Invite makes an invitation to the caller's workspace, and returns it with its token. role and requestID may be
// empty. With a request id, a repeat returns the same token for as long as that is open.
func (s *Service) Invite(ctx context.Context, caller auth.Caller, address string, role auth.Role, requestID string) (Invitation, string, error) {
	i, err := s.newInvitation(ctx, caller, address, role)
	if err != nil {
		return i, "", err
	}
	open, err := s.Invitations(ctx, i.Workspace)
	if err != nil {
		return i, "", err
	}
	if len(open) >= maxInvitations && !slices.ContainsFunc(open, func(other Invitation) bool { return other.ID == i.ID }) {
		return i, "", errTooManyInvitations
	}
	if _, err := s.inviteeIndex(HashAddress(i.Email)).SaveIfAbsent(ctx, i.Workspace, struct{}{}); err != nil {
		return i, "", fmt.Errorf("index an invitation: %w", err)
	}
	root, err := secrets.New(s.docs).Root(ctx)
	if err != nil {
		return i, "", err
	}
	return s.saveInvitation(ctx, i, tokenSource{root, cmp.Or(requestID, rand.Text())})
}

// newInvitation checks that the caller may make an invitation, and returns it without a token.
func (s *Service) newInvitation(ctx context.Context, caller auth.Caller, address string, role auth.Role) (Invitation, error) {
	email, err := NormalizeEmail(address)
	if err != nil {
		return Invitation{}, err
	}
	a, err := s.find(ctx, emailIdentity(email))
	if err != nil {
		return Invitation{}, err
	}
	i := Invitation{
		ID: invitationID(caller.Workspace, email), Workspace: caller.Workspace, Email: email, Salt: randomID(),
		CreatedAt: s.now(), CreatedBy: caller.Actor(), Inviter: caller.UserID, ByAdmin: caller.Admin,
	}
	current := a.In(i.Workspace).Role()
	if current == "" {
		i.Role = cmp.Or(role, auth.RoleMember)
	}
	if err := requireRole(caller, cmp.Or(current, i.Role)); err != nil {
		return i, err
	}
	if i.mayReset(&a) {
		i.Resets = a.passwordID()
	} else if current != "" {
		return i, errBelongsElsewhere
	}
	if i.Inviter == "" {
		return i, nil
	}
	inviter, err := s.Get(ctx, i.Inviter)
	i.InviterMembership = inviter.In(i.Workspace).ID
	return i, err
}

// tokenSource derives the tokens of one request. The request id is not stored, so the store holds too little to
// derive a token.
type tokenSource struct {
	root      secrets.Root
	requestID string
}

// token returns WORKSPACE.ID.SECRET, and its hash.
func (t tokenSource) token(i *Invitation, salt string) (string, []byte) {
	mac := hmac.New(sha256.New, t.root.For("invitations"))
	_, _ = fmt.Fprintf(mac, "%q", []string{t.requestID, salt, i.CreatedBy, i.ID, string(i.Role), i.Resets}) // A hash never fails.
	token := strings.Join([]string{i.Workspace, i.ID, base32.StdEncoding.EncodeToString(mac.Sum(nil)[:20])}, ".")
	hash := auth.HashKey(token)
	return token, hash[:]
}

// saveInvitation stores i in place of any other for its address, unless the same request made that one.
func (s *Service) saveInvitation(ctx context.Context, i Invitation, source tokenSource) (_ Invitation, token string, _ error) {
	token, i.Hash = source.token(&i, i.Salt)
	for {
		e, err := s.invitations(i.Workspace).Get(ctx, i.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return i, "", fmt.Errorf("read an invitation: %w", err)
		}
		if earlier, hash := source.token(&i, e.Value.Salt); slices.Equal(e.Value.Hash, hash) {
			return e.Value, earlier, nil
		}
		e.Value = i
		_, err = s.invitations(i.Workspace).Save(ctx, e)
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err != nil {
			return i, "", fmt.Errorf("store an invitation: %w", err)
		}
		s.options.Audit(ctx, &kurzv1.AuditEvent{Type: "invitation.created", Actor: i.CreatedBy, WorkspaceId: i.Workspace, After: i.state()})
		return i, token, nil
	}
}
