package domains

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kurz-links/kurz/services/internal/store"
)

// propagationTime is how long other processes need to learn of a write: one poll interval plus time for the
// poll's reads. With that margin, ForRequest seldom has to wait.
const propagationTime = pollInterval + 500*time.Millisecond

// The errors with which Add refuses a domain.
var (
	ErrTaken         = errors.New("host is taken")
	ErrFull          = fmt.Errorf("this server has %d domains, which is the most it allows", Max)
	ErrWorkspaceFull = fmt.Errorf("this workspace has %d domains, which is the most allowed; have the admin retire one", MaxPerWorkspace)
)

// Change describes a stored write. Other processes may not see it until AwaitPropagation has returned.
type Change struct {
	// Before is nil for a new domain.
	Before, After *Domain
}

// Add registers d for d.Workspace. d.Host is the host as a user entered it. If the workspace has a retired
// domain with that host, Add reactivates it, and keeps its old value for each setting that is empty in d. Add
// refuses a domain with ErrBadHost, ErrTaken, ErrReserved, ErrFull or ErrWorkspaceFull.
func (r *Registry) Add(ctx context.Context, d Domain) (Change, error) {
	host, err := NormalizeHost(d.Host)
	name, _ := splitHost(host)
	if err != nil || !isServable(name) {
		return Change{}, ErrBadHost
	}
	if defaultName, _ := splitHost(r.defaultHost); name == defaultName {
		return Change{}, ErrTaken
	}
	if name == r.reserved {
		return Change{}, ErrReserved
	}
	if err := r.adding.Acquire(ctx, 1); err != nil {
		return Change{}, err
	}
	defer r.adding.Release(1)

	var before *Domain
	d.Name = host
	d.CreatedAt, d.RetiredAt = time.Now().UTC(), time.Time{}
	e, err := r.records.Get(ctx, name)
	switch {
	case err == nil:
		before = e.Value.domain(r.defaultHost)
		if !before.Retired || before.Workspace != d.Workspace || !hostMatches(host, before) {
			return Change{}, ErrTaken
		}
		d.Name, d.CreatedAt, d.SharedWith = before.Name, before.CreatedAt, before.SharedWith
		d.RootRedirect = cmp.Or(d.RootRedirect, before.RootRedirect)
		d.NotFoundRedirect = cmp.Or(d.NotFoundRedirect, before.NotFoundRedirect)
		d.AppleAppSiteAssociation = cmp.Or(d.AppleAppSiteAssociation, before.AppleAppSiteAssociation)
		d.AssetLinks = cmp.Or(d.AssetLinks, before.AssetLinks)
	case !errors.Is(err, store.ErrNotFound):
		return Change{}, fmt.Errorf("read a domain: %w", err)
	}
	if err := r.checkLimits(ctx, d.Workspace, before == nil); err != nil {
		return Change{}, err
	}
	e.Value = recordOf(&d)
	if _, err := r.records.Save(ctx, e); errors.Is(err, store.ErrConflict) {
		return Change{}, ErrTaken
	} else if err != nil {
		return Change{}, fmt.Errorf("store a domain: %w", err)
	}
	return Change{Before: before, After: e.Value.domain(r.defaultHost)}, nil
}

// checkLimits counts the domains in the store, because the snapshot may lack recent writes.
func (r *Registry) checkLimits(ctx context.Context, workspace string, isNew bool) error {
	s, err := r.readAll(ctx, r.control)
	if err != nil {
		return err
	}
	owned := 0
	for _, d := range s.registered {
		if d.Workspace == workspace && !d.Retired {
			owned++
		}
	}
	switch {
	case owned >= MaxPerWorkspace:
		return ErrWorkspaceFull
	case isNew && len(s.registered) >= Max:
		return ErrFull
	default:
		return nil
	}
}

// Edit calls edit on the domain with the host that a user entered, which may be the default domain, and
// stores the result. edit may replace the settings, Workspace, SharedWith and RetiredAt. It is called again after a
// conflicting write, and its error is returned unwrapped. Edit returns ErrUnknown if no domain has the host.
func (r *Registry) Edit(ctx context.Context, given string, edit func(*Domain) error) (Change, error) {
	host, err := NormalizeHost(given)
	id, _ := splitHost(host)
	switch {
	case err == nil && hostMatches(host, &Domain{Host: r.defaultHost}):
		id = defaultID
	case err != nil || !isServable(id):
		return Change{}, ErrUnknown
	}
	for {
		e, err := r.records.Get(ctx, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return Change{}, fmt.Errorf("read a domain: %w", err)
		}
		// A missing record decodes as the default domain, which matches only the default host.
		before := e.Value.domain(r.defaultHost)
		if !hostMatches(host, before) {
			return Change{}, ErrUnknown
		}
		after := *before
		if err := edit(&after); err != nil {
			return Change{}, err
		}
		if after.Equal(before) {
			return Change{Before: before, After: before}, nil
		}
		e.Value = recordOf(&after)
		if _, err = r.records.Save(ctx, e); err == nil {
			return Change{Before: before, After: e.Value.domain(r.defaultHost)}, nil
		} else if !errors.Is(err, store.ErrConflict) {
			return Change{}, fmt.Errorf("store a domain: %w", err)
		}
	}
}

// AwaitPropagation returns once every running registry that can reach the store has had time to see the
// writes made so far. If it fails, they still see them within a minute.
func (r *Registry) AwaitPropagation(ctx context.Context) error {
	if err := r.changeRevision(ctx); err != nil {
		return err
	}
	propagated := time.NewTimer(propagationTime)
	defer propagated.Stop()
	if err := r.refresh(ctx); err != nil {
		return err
	}
	select {
	case <-propagated.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Registry) changeRevision(ctx context.Context) error {
	// The write is already stored, so the revision must change even if the caller has given up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*pollTimeout)
	defer cancel()
	revision, err := r.revision(ctx)
	if err != nil {
		return err
	}
	// A conflict means that another process has just changed the revision, which has the same effect.
	if _, err := r.revisions.Save(ctx, revision); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("change the domains' revision: %w", err)
	}
	return nil
}
