package accounts

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// SessionLifetime is how long a session lasts that began with a password or through the proxy.
	SessionLifetime = 14 * 24 * time.Hour
	// maxSessions is how many sessions a person may have. A further one ends the oldest.
	maxSessions = 50

	sessionIDPrefix = "ses_"
)

// ErrNoAccess is the refusal for a person who has been recognised, but belongs nowhere.
var ErrNoAccess = status.Error(codes.PermissionDenied, "you are not a member of any workspace; ask an admin for an invitation")

// Method is how a session began.
type Method string

// The methods.
const (
	ByPassword Method = "password"
	ByProvider Method = "oidc"
	ByProxy    Method = "proxy"
)

// Client is where a person signs in from.
type Client struct {
	Address netip.Addr `json:"address,omitzero"`
	// Browser is a short description, such as "Firefox on Linux".
	Browser string `json:"browser,omitempty"`
}

// Session is one browser in which a person is signed in. Only the hash of its secret is stored.
type Session struct {
	ID        string    `json:"id"`
	Hash      []byte    `json:"hash"`
	Method    Method    `json:"method"`
	Client    Client    `json:"client"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (s Session) is(other Session) bool { return s.ID == other.ID }

// Ticket is a new session, as its browser must keep it. Secret is accepted wherever an API key is.
type Ticket struct {
	Secret   string
	Lifetime time.Duration
	// Workspace is the one that the person has just joined, if any.
	Workspace string
}

func newTicket(lifetime time.Duration) Ticket {
	return Ticket{Secret: rand.Text() + rand.Text(), Lifetime: lifetime}
}

// SessionID returns the id of the session whose secret has this hash.
func SessionID(hash auth.Hash) string { return sessionIDPrefix + hex.EncodeToString(hash[:10]) }

func (r Reader) sessionIndex(id string) store.Collection[string] {
	return store.NewCollection[string](r.docs, "sessions/"+strings.TrimPrefix(id, sessionIDPrefix)[:1])
}

func (a *Account) startSession(t Ticket, method Method, client Client, now time.Time) {
	hash := auth.HashKey(t.Secret)
	session := Session{ID: SessionID(hash), Hash: hash[:], Method: method, Client: client, CreatedAt: now, ExpiresAt: now.Add(t.Lifetime)}
	a.Sessions = append(slices.DeleteFunc(a.LiveSessions(now), session.is), session)
	a.Sessions = a.Sessions[max(0, len(a.Sessions)-maxSessions):]
}

// LiveSessions returns the sessions that have not expired, oldest first.
func (a *Account) LiveSessions(now time.Time) []Session {
	return slices.DeleteFunc(slices.Clone(a.Sessions), func(s Session) bool { return !now.Before(s.ExpiresAt) })
}

// BySession returns the account that has a live session whose secret has this hash, or auth.ErrUnknownKey.
func (r Reader) BySession(ctx context.Context, hash auth.Hash, now time.Time) (Account, error) {
	id := SessionID(hash)
	owner, err := r.sessionIndex(id).Get(ctx, id)
	var a Account
	if err == nil {
		a, err = r.Get(ctx, owner.Value)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Account{}, fmt.Errorf("read a session: %w", err)
	}
	matches := func(s Session) bool { return subtle.ConstantTimeCompare(s.Hash, hash[:]) == 1 }
	if !slices.ContainsFunc(a.LiveSessions(now), matches) || !a.hasAccess() {
		return Account{}, auth.ErrUnknownKey
	}
	return a, nil
}

// LastUse returns when a session was last used, to within a minute.
func (s *Service) LastUse(ctx context.Context, session Session) (time.Time, error) {
	at, err := s.options.LastUse.Get(ctx, session.ID)
	if at.Before(session.CreatedAt) {
		at = session.CreatedAt
	}
	return at, err
}

// EndSessions ends those of a person's sessions for which end returns true. It works on a nearly full disk.
func (s *Service) EndSessions(ctx context.Context, userID string, end func(Session) bool) error {
	_, err := s.changeExisting(store.UseDiskReserve(ctx), userID, cause{}, ErrNoSuchUser, func(a *Account) error {
		a.Sessions = slices.DeleteFunc(a.Sessions, end)
		return nil
	})
	return err
}
