package control

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/store"
)

// fullRetryAfter is the retry delay for a limit that stays reached until somebody deletes something.
const fullRetryAfter = time.Hour

// CreateKey implements kurzv1.ControlServiceServer.
func (s *Service) CreateKey(ctx context.Context, req *kurzv1.CreateKeyRequest) (*kurzv1.Key, error) {
	w, err := s.workspaceFor(ctx, req.GetWorkspaceId())
	if err != nil {
		return nil, err
	}
	caller := auth.CallerFromContext(ctx)
	scopes := slices.Compact(slices.Sorted(slices.Values(auth.ParseScopes(req.GetScopes()))))
	if err := requireScopes(caller, "create", scopes); err != nil {
		return nil, err
	}

	k := key{Workspace: w.ID, Name: req.GetName(), Scopes: scopes, CreatedAt: time.Now().UTC(), CreatedBy: caller.Actor()}
	if k.ExpiresAt, err = expiryOf(caller, req); err != nil {
		return nil, err
	}
	if err := s.bindToPerson(ctx, &k, req.GetForWorkspace()); err != nil {
		return nil, err
	}
	secret, err := s.newSecret(ctx, k, req.GetRequestId())
	if err != nil {
		return nil, err
	}
	hash := auth.HashKey(secret)
	k.ID = keyID(hash)
	k, first, err := s.keys.add(ctx, k, hash)
	switch {
	case errors.Is(err, errTooManyKeys):
		return nil, rpc.Exhausted(errTooManyKeys.Error(), fullRetryAfter)
	case errors.Is(err, errRevoked):
		return nil, status.Error(codes.FailedPrecondition, "this request already created a key, which has since been revoked; make a new request for a new key")
	case err != nil:
		return nil, fmt.Errorf("add a key: %w", err)
	}
	if first || req.GetRequestId() == "" {
		s.audit(ctx, "key.created", w.ID, nil, keyState(k))
	}
	reply := fromKey(k)
	reply.Secret = secret
	return reply, nil
}

// expiryOf returns when a new key expires. A key can't outlive its own expiry by creating another.
func expiryOf(caller auth.Caller, req *kurzv1.CreateKeyRequest) (time.Time, error) {
	at, err := rpc.Time("expires_at", req.GetExpiresAt())
	switch {
	case err != nil || at.IsZero():
		return caller.ExpiresAt, err
	case !at.After(time.Now()):
		return at, rpc.Invalid("expires_at", "must be in the future")
	case !caller.ExpiresAt.IsZero() && at.After(caller.ExpiresAt):
		return at, rpc.Invalid("expires_at", "must not be later than the expiry of the key that you are using, "+caller.ExpiresAt.Format(time.RFC3339))
	default:
		return at, nil
	}
}

// bindToPerson makes k a personal key of the caller, unless it is to be the workspace's. A server admin who is
// no member of the workspace can only make the workspace's keys.
func (s *Service) bindToPerson(ctx context.Context, k *key, forWorkspace bool) error {
	caller := auth.CallerFromContext(ctx)
	if forWorkspace && !caller.Has(auth.WorkspaceAdmin) {
		return status.Error(codes.PermissionDenied, "only a workspace's admins can create a key that is not personal")
	}
	if forWorkspace || caller.UserID == "" {
		return nil
	}
	a, err := s.people.Get(ctx, caller.UserID)
	if err != nil {
		return err
	}
	m := a.In(k.Workspace)
	if m.Role() == "" {
		if a.IsAdmin() && caller.Admin {
			return nil
		}
		return rpc.NoSuchWorkspace(k.Workspace)
	}
	k.User, k.Membership = a.ID, m.ID
	// The role is checked again, because a server admin's personal key has only the powers of their role.
	return requireScopes(auth.Caller{Role: m.Role(), Scopes: m.Role().Scopes()}, "create", k.Scopes)
}

// newSecret returns a random secret for k. With a request id it derives the secret instead, so that every
// retry gets the same one. Neither the secret nor the request id is stored.
func (s *Service) newSecret(ctx context.Context, k key, requestID string) (string, error) {
	if requestID == "" {
		return secretPrefix + rand.Text() + rand.Text(), nil
	}
	root, err := secrets.New(s.options.Control).Root(ctx)
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, root.For("keys"))
	_, _ = fmt.Fprintf(mac, "%q %q %q %q %q", requestID, k.CreatedBy, k.Workspace, k.Name, k.Scopes) // A hash never fails.
	if k.Membership != "" || !k.ExpiresAt.IsZero() {
		// A key without these must get the secret that earlier releases derive for it.
		_, _ = fmt.Fprintf(mac, " %q %d", k.Membership, k.ExpiresAt.Unix())
	}
	return secretPrefix + base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(mac.Sum(nil)), nil
}

// RevokeKey implements kurzv1.ControlServiceServer.
func (s *Service) RevokeKey(ctx context.Context, req *kurzv1.RevokeKeyRequest) (*kurzv1.Key, error) {
	e, err := s.keys.get(ctx, req.GetId())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	caller, before := auth.CallerFromContext(ctx), e.Value.Key
	_, inWorkspace := caller.WorkspaceFor(before.Workspace)
	own := before.User != "" && before.User == caller.UserID && caller.SessionID != ""
	if err != nil || !inWorkspace || !own && !caller.Has(auth.WorkspaceAdmin) {
		// The error does not quote the id, because a caller may have sent the secret by mistake.
		return nil, status.Error(codes.NotFound, "no key has that id; list the workspace's keys to find it")
	}
	if err := requireScopes(caller, "revoke", before.Scopes); err != nil && !own {
		return nil, err
	}
	after, first, err := s.keys.revoke(ctx, e)
	if err != nil {
		return nil, fmt.Errorf("revoke a key: %w", err)
	}
	if first {
		s.audit(ctx, "key.revoked", after.Workspace, keyState(before), keyState(after))
	}
	if err := s.keys.unlist(ctx, after); err != nil {
		return nil, fmt.Errorf("unlist a revoked key: %w", err)
	}
	return fromKey(after), nil
}

func requireScopes(caller auth.Caller, verb string, scopes []auth.Scope) error {
	for _, scope := range scopes {
		if caller.Role != "" && !caller.Has(scope) && !slices.Contains(caller.Role.Scopes(), scope) {
			return status.Errorf(codes.PermissionDenied, "the role %s lacks the scope %s, so you can't %s a key that has it", caller.Role, scope, verb)
		}
		if !caller.Has(scope) {
			return status.Errorf(codes.PermissionDenied,
				"this key lacks the scope %s, so it can't %s a key that has it; a member with the role admin can, and so can the server's admin key", scope, verb)
		}
	}
	return nil
}

func fromKey(k key) *kurzv1.Key {
	return &kurzv1.Key{
		Id: k.ID, WorkspaceId: k.Workspace, Name: k.Name, Scopes: auth.ScopeNames(k.Scopes),
		CreatedAt: rpc.Timestamp(k.CreatedAt), CreatedBy: k.CreatedBy, RevokedAt: rpc.Timestamp(k.RevokedAt),
		ExpiresAt: rpc.Timestamp(k.ExpiresAt), UserId: k.User,
	}
}

func keyState(k key) *kurzv1.AuditState {
	return &kurzv1.AuditState{Resource: &kurzv1.AuditState_Key{Key: fromKey(k)}}
}
