// Package accounts keeps people's accounts, memberships, sessions and invitations, and holds the rules for
// signing in. Its refusals are gRPC statuses, which both the API and the console can show.
//
// It uses these collections:
//
//	users            an Account, by its id
//	erased-users     an empty marker for each erased account, by its id
//	identities       the id of an account, by the hash of an e-mail address, or of an issuer and a subject
//	members/WS       an empty marker for everybody who was ever a member, by the account's id
//	sessions/X       the id of an account, by the id of one of its sessions
//	invitations/WS   an Invitation, by its id
//	invitees/HASH    an empty marker for each workspace that has invited an address, by the workspace's id
//
// Only users and invitations decide anything. The others are indexes, which are written first. A crash can
// therefore leave an index entry that leads nowhere, and readers skip those.
package accounts

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/lastuse"
	"github.com/kurz-links/kurz/services/internal/store"
)

// AttemptLimiter limits the guessing of passwords.
type AttemptLimiter interface {
	// TakeSignIn counts an attempt, or returns a *ratelimit.ExceededError. refund takes it back.
	TakeSignIn(ctx context.Context, account string, source netip.Addr) (refund func(), err error)
}

// Options holds a Service's dependencies. All are required.
type Options struct {
	Control  store.Documents
	Attempts AttemptLimiter
	LastUse  *lastuse.Log
	// WorkspaceName returns a workspace's name, or store.ErrNotFound.
	WorkspaceName func(ctx context.Context, id string) (string, error)
	// KeyEnded reports whether the key with this id exists, and is revoked or has expired.
	KeyEnded func(ctx context.Context, id string) (bool, error)
	// Audit records a change that has been stored. The event has no id or time yet, and holds no secret.
	Audit func(context.Context, *kurzv1.AuditEvent)
	Now   func() time.Time
	Log   *slog.Logger
}

// Service changes accounts. It is safe for concurrent use, also by several instances.
type Service struct {
	Reader

	options Options
}

// New returns the service. It has no background work.
func New(o Options) *Service { return &Service{Reader: NewReader(o.Control), options: o} }

func (s *Service) now() time.Time { return s.options.Now().UTC() }
