// Package importedclicks adds up the clicks that a workspace's links were imported with, in all, by domain and by
// campaign.
//
// The sums are counted from the links when somebody asks, and kept in memory. So no repeated, resumed or interrupted
// write can make them drift. To tell every instance when its sums are out of date, a count first stores a random
// stamp for the workspace, and each write that changes a sum removes it. Sums are used only while their stamp is
// still the stored one.
package importedclicks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	maxCachedWorkspaces = 10_000
	// maxAge repairs a stamp that was not removed because its writer died and the change feed had a gap.
	maxAge = 24 * time.Hour
)

// ErrCounting means that the sums are not known yet. The count goes on in the background.
var ErrCounting = errors.New("the imported clicks are being added up")

// Counter counts and remembers the sums of all workspaces. It counts only while Run runs.
type Counter struct {
	links  store.Links
	stamps store.Collection[string]
	log    *slog.Logger
	limits limits
	// counts has each workspace's last count, which may still be running.
	counts  *otter.Cache[string, *count]
	toStart chan *count
}

// New returns a Counter that keeps its stamps in state.
func New(links store.Links, state store.Documents, log *slog.Logger) *Counter {
	return &Counter{
		links: links, stamps: store.NewCollection[string](state, "imported-clicks"), log: log, limits: defaultLimits, toStart: make(chan *count),
		counts: otter.Must(&otter.Options[string, *count]{MaximumSize: maxCachedWorkspaces, ExpiryCalculator: otter.ExpiryWriting[string, *count](maxAge)}),
	}
}

// Run does the counts that Sums asks for, until ctx ends.
func (c *Counter) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		select {
		case next := <-c.toStart:
			running.Go(func() { c.run(ctx, next) })
		case <-ctx.Done():
			return nil
		}
	}
}

// Sums returns a workspace's sums, which include every write that was acknowledged before the call. If a count
// would keep the caller waiting, it returns ErrCounting.
func (c *Counter) Sums(ctx context.Context, workspace string) (*Sums, error) {
	stamp, err := c.stamp(ctx, workspace)
	if err != nil {
		return nil, fmt.Errorf("read the stamp of the imported clicks: %w", err)
	}
	asked := time.Now()
	for {
		current, err := c.joinOrStart(ctx, workspace, stamp, asked)
		if err != nil {
			return nil, err
		}
		if err := current.wait(ctx); err != nil {
			return nil, err
		}
		if current.covers(stamp, asked) {
			return &current.sums, current.err
		}
	}
}

func (c *Counter) stamp(ctx context.Context, workspace string) (string, error) {
	e, err := c.stamps.Get(ctx, workspace)
	if errors.Is(err, store.ErrNotFound) {
		return c.stamps.SaveIfAbsent(store.UseDiskReserve(ctx), workspace, rand.Text())
	}
	return e.Value, err
}

// joinOrStart returns the workspace's last count, unless that has ended and is of no use to the caller. So a
// workspace has one count at a time, however often its links change.
func (c *Counter) joinOrStart(ctx context.Context, workspace, stamp string, asked time.Time) (*count, error) {
	var started *count
	current, _ := c.counts.Compute(workspace, func(last *count, found bool) (*count, otter.ComputeOp) {
		if found && (!last.ended() || last.covers(stamp, asked) && !last.dueForRetry()) {
			return last, otter.CancelOp
		}
		started = newCount(workspace, stamp)
		return started, otter.WriteOp
	})
	if started == nil {
		return current, nil
	}
	select {
	case c.toStart <- started:
		return started, nil
	case <-ctx.Done():
		c.counts.Invalidate(workspace)
		return nil, ctx.Err()
	}
}

// Changed must be called after writes to links. It marks the sums that they have changed as out of date.
func (c *Counter) Changed(ctx context.Context, changes ...store.Change) error {
	workspaces := map[string]bool{}
	for i := range changes {
		if shareOf(&changes[i].Before) != shareOf(&changes[i].After) {
			workspaces[changes[i].After.Workspace] = true
		}
	}
	for workspace := range workspaces {
		if err := c.Forget(ctx, workspace); err != nil {
			return err
		}
	}
	return nil
}

// Forget marks a workspace's sums as out of date, which leaves nothing about it in the store. It costs one read
// unless somebody has asked for the sums since the last call.
func (c *Counter) Forget(ctx context.Context, workspace string) error {
	if err := c.stamps.Remove(store.UseDiskReserve(ctx), workspace); err != nil {
		return fmt.Errorf("remove the stamp of the imported clicks: %w", err)
	}
	return nil
}

// share is what a count reads of a link, apart from what never changes.
type share struct {
	clicks   int64
	campaign string
	// A deletion changes no sum. But it moves the link to another list, so a running count may miss it or read it twice.
	deleted bool
}

func shareOf(l *link.Link) share {
	if l.Import.Clicks == 0 {
		return share{}
	}
	return share{clicks: l.Import.Clicks, campaign: l.Campaign, deleted: l.Deleted()}
}
