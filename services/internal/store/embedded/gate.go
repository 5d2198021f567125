package embedded

import (
	"context"
	"errors"
	"sync"

	"github.com/kurz-links/kurz/services/internal/store"
)

var errClosed = errors.New("the embedded store is closed")

// gate keeps calls away from a closed pebble database, which would panic, and writes away from a
// full disk. A call that has entered must not enter again before it leaves.
type gate struct {
	space *diskSpace

	mu     sync.RWMutex
	closed bool
}

func (g *gate) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g.mu.RLock()
	if g.closed {
		g.mu.RUnlock()
		return errClosed
	}
	return nil
}

func (g *gate) leave() { g.mu.RUnlock() }

// enterToWrite is enter for a call that writes to d.
func (g *gate) enterToWrite(ctx context.Context, d *database) error {
	if err := d.compactions.awaitBacklog(ctx); err != nil {
		return err
	}
	if err := g.space.admit(ctx); err != nil {
		return err
	}
	return g.enter(ctx)
}

// write runs change, which writes to d, inside the gate.
//
// If the disk fills meanwhile, write returns store.ErrDiskFull, and change goes on when there is
// room. So change must not share memory with the caller after that error.
func (g *gate) write(ctx context.Context, d *database, change func() error) error {
	if err := g.enterToWrite(ctx, d); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() {
		defer g.leave()
		done <- change()
	}()
	select {
	case err := <-done:
		return err
	case <-g.space.blocked():
		return store.ErrDiskFull
	}
}

// awaitWrite waits until another call's write is done, unless that has to wait for room on the disk.
func (g *gate) awaitWrite(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-g.space.blocked():
		return store.ErrDiskFull
	}
}

// alone runs f while no call is inside the gate.
func (g *gate) alone(f func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return f()
}

// shut waits for all calls to leave, and reports whether the gate was open.
func (g *gate) shut() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasOpen := !g.closed
	g.closed = true
	return wasOpen
}
