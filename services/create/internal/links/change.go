package links

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/base/retry"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	maxWriteAttempts = 64
	maxWritePause    = 250 * time.Millisecond
)

// VersionError means that a link is no longer at the version that an edit asked for.
type VersionError struct{ Asked, Current int64 }

func (e *VersionError) Error() string {
	return fmt.Sprintf("the link is at version %d, not %d; read it again, then repeat the change", e.Current, e.Asked)
}

// Edit is a change to a link's settings.
type Edit struct {
	// Version, unless nil, is the version the link must be at.
	Version *int64
	// Setters each replace one field.
	Setters []func(*link.Settings)
	// Password, unless nil, replaces the password. An empty one removes it.
	Password *string
	// OwnerID, unless nil, replaces the owner. An empty one leaves the link without one.
	OwnerID *string
	// Tags apply after the Setters.
	Tags TagChange
	// SkipUnchanged leaves the link unwritten if it already has all that the edit asks for.
	SkipUnchanged bool
}

// Update applies e to one of the caller's links.
func (s *Service) Update(ctx context.Context, caller auth.Caller, name Name, e Edit) (link.Link, error) {
	if e.Password != nil {
		hash, err := hashPassword(ctx, *e.Password)
		if err != nil {
			return link.Link{}, err
		}
		e.Setters = append(slices.Clip(e.Setters), func(s *link.Settings) { s.PasswordHash = hash })
	}
	return s.changeOwn(ctx, caller, name, func(l *link.Link, now time.Time) (bool, error) {
		if e.Version != nil && *e.Version != l.Version {
			return false, &VersionError{Asked: *e.Version, Current: l.Version}
		}
		if l.Deleted() {
			return false, ErrDeleted
		}
		old, oldOwner := l.Settings, l.OwnerID
		if e.OwnerID != nil {
			if err := s.setOwner(ctx, caller, l, *e.OwnerID); err != nil {
				return false, err
			}
		}
		for _, set := range e.Setters {
			set(&l.Settings)
		}
		if err := e.Tags.apply(&l.Settings); err != nil {
			return false, err
		}
		if err := s.normalizeSettings(old, &l.Settings, now); err != nil {
			return false, err
		}
		if !e.SkipUnchanged && (len(e.Setters) > 0 || e.OwnerID != nil) {
			return true, nil
		}
		return l.OwnerID != oldOwner || !sameSettings(&old, &l.Settings), nil
	})
}

func sameSettings(a, b *link.Settings) bool {
	differs := func(f link.Field) bool { return f.Text(a) != f.Text(b) }
	return a.PasswordHash == b.PasswordHash && !slices.ContainsFunc(link.Fields, differs)
}

// Delete replaces a link with a tombstone. Deleting a deleted link changes nothing.
func (s *Service) Delete(ctx context.Context, caller auth.Caller, name Name) (link.Link, error) {
	return s.changeOwn(ctx, caller, name, func(l *link.Link, now time.Time) (bool, error) {
		if l.Deleted() {
			return false, nil
		}
		l.DeletedAt = now
		return true, nil
	})
}

// Restore undoes Delete.
func (s *Service) Restore(ctx context.Context, caller auth.Caller, name Name) (link.Link, error) {
	return s.changeOwn(ctx, caller, name, func(l *link.Link, now time.Time) (bool, error) {
		if !l.Deleted() {
			return false, nil
		}
		if now.Sub(l.DeletedAt) > link.RestoreWindow {
			return false, ErrPastRestore
		}
		l.DeletedAt = time.Time{}
		return true, nil
	})
}

// modifier changes l in place, and reports whether there is anything to store.
type modifier func(l *link.Link, now time.Time) (changed bool, err error)

// changeOwn calls change, but returns store.ErrNotFound for a link of another workspace, and a
// ForbiddenError for a link that the caller's role may not change.
func (s *Service) changeOwn(ctx context.Context, caller auth.Caller, name Name, modify modifier) (link.Link, error) {
	return s.change(ctx, caller.Actor(), name, func(l *link.Link, now time.Time) (bool, error) {
		if l.Workspace != caller.Workspace {
			return false, store.ErrNotFound
		}
		if err := s.checkMayChange(ctx, caller, l); err != nil {
			return false, err
		}
		return modify(l, now)
	})
}

// change calls changeFound for the link that name leads to.
func (s *Service) change(ctx context.Context, actor string, name Name, modify modifier) (link.Link, error) {
	return s.changeFound(ctx, actor, func() (link.Link, error) { return s.Find(ctx, name) }, modify)
}

// changeFound reads, modifies and writes a link. It starts over if another write changed the link meanwhile.
func (s *Service) changeFound(ctx context.Context, actor string, find func() (link.Link, error), modify modifier) (link.Link, error) {
	backoff := retry.NewBackoff(2*time.Millisecond, maxWritePause)
	for range maxWriteAttempts {
		l, err := find()
		if err != nil {
			return link.Link{}, err
		}
		now := link.TruncateTime(s.Now())
		before := l
		changed, err := modify(&l, now)
		if before.Purged() && (changed || errors.Is(err, ErrDeleted) || errors.Is(err, ErrPastRestore)) {
			err = ErrPurged
		}
		if err != nil {
			return link.Link{}, err
		}
		if !changed {
			return l, nil
		}
		l.Version++
		l.UpdatedAt = now
		l.LastWrite = link.Write{Token: link.NewToken(), Actor: actor, Region: s.Region}
		if err := s.replace(ctx, l, before.Deleted()); !errors.Is(err, store.ErrConflict) {
			s.noteWritten(ctx, store.Change{Before: before, After: l})
			return l, err
		}
		if err := backoff.Wait(ctx); err != nil {
			return link.Link{}, err
		}
	}
	return link.Link{}, ErrContended
}
