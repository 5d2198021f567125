// Package links holds the rules for making and changing links.
package links

import (
	"context"
	"errors"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/codes"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/limitcounter"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/blocklist"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// The service returns these errors, besides store.ErrNotFound and store.ErrTaken.
var (
	ErrKeyReused   = errors.New("idempotency key used with another request")
	ErrDeleted     = errors.New("link is deleted")
	ErrPastRestore = errors.New("link was deleted too long ago")
	ErrContended   = errors.New("too many concurrent writes")
)

// Service makes and changes links.
type Service struct {
	Links store.Links
	// Control keeps idempotency claims.
	Control store.Documents
	Codes   codes.Source
	Domains *domains.Registry
	// Workspace returns a workspace's limits and defaults.
	Workspace func(ctx context.Context, id string) (control.Workspace, error)
	// People names owners, and says who may become one.
	People People
	// Counters count a workspace's links for its quota, and a link's clicks for its limit.
	Counters  *limitcounter.Counters
	Blocklist *blocklist.List
	// Written, unless nil, is told of edits and imports before they are acknowledged, and of those that may have been
	// stored. The change feed repeats them, so its error is ignored.
	Written func(context.Context, ...store.Change) error
	Region  string
	Now     func() time.Time
}

func (s *Service) noteWritten(ctx context.Context, changes ...store.Change) {
	if s.Written != nil {
		_ = s.Written(ctx, changes...)
	}
}

// Name is a link as a user gives it.
type Name struct {
	// Domain is a host, or empty for the default domain.
	Domain string
	Code   string
}

// Find returns the link that name leads to, whoever owns it, or store.ErrNotFound.
func (s *Service) Find(ctx context.Context, name Name) (link.Link, error) {
	domain, err := s.Domains.Resolve(ctx, name.Domain)
	if errors.Is(err, domains.ErrUnknown) {
		return link.Link{}, store.ErrNotFound
	}
	if err != nil {
		return link.Link{}, err
	}
	ref, ok := link.ParseRef(domain.Name, name.Code)
	if !ok {
		return link.Link{}, store.ErrNotFound
	}
	return store.Find(ctx, s.Links, ref, store.Strong)
}

// Get returns one of the caller's links. For a link of another workspace it returns store.ErrNotFound.
func (s *Service) Get(ctx context.Context, caller auth.Caller, name Name) (link.Link, error) {
	l, err := s.Find(ctx, name)
	if err == nil && l.Workspace != caller.Workspace {
		return link.Link{}, store.ErrNotFound
	}
	return l, err
}
