package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/clock"
)

// ErrLeaseHeld means that another instance holds a Lease.
var ErrLeaseHeld = errors.New("another instance is doing this work")

// Lease lets one instance at a time do some background work. It only saves effort: if it expires early, two
// instances do the work, which must be safe.
type Lease struct {
	Docs           Documents
	Collection, ID string
	// Term is how long the lease outlives an instance that has died.
	Term time.Duration
}

type leaseRecord struct {
	Until time.Time `json:"until"`
}

// Do runs work while it holds and renews the lease, or returns ErrLeaseHeld.
func (l Lease) Do(ctx context.Context, work func(context.Context) error) error {
	leases := NewCollection[leaseRecord](l.Docs, l.Collection)
	held, err := leases.Get(ctx, l.ID)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return fmt.Errorf("read the lease of %s: %w", l.Collection, err)
	}
	if time.Now().Before(held.Value.Until) {
		return ErrLeaseHeld
	}
	holdFor := func(term time.Duration) error {
		next := held
		next.Value.Until = time.Now().Add(term)
		saved, err := leases.Save(ctx, next)
		if err == nil {
			held = saved
		}
		return err
	}
	if err := holdFor(l.Term); errors.Is(err, ErrConflict) {
		return ErrLeaseHeld
	} else if err != nil {
		return fmt.Errorf("take the lease of %s: %w", l.Collection, err)
	}

	working, done := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for clock.Sleep(working, l.Term/4) == nil {
			_ = holdFor(l.Term)
		}
		_ = holdFor(0)
	})
	defer renewing.Wait()
	defer done()
	return work(ctx)
}
