package erasures

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/base/clock"
)

const (
	pollInterval  = time.Second
	pruneInterval = time.Hour
	// keepFor is how long an entry is stored at least. It is longer than a click should ever wait in an edge's
	// spill and in the stream.
	keepFor = 30 * 24 * time.Hour
)

// Run reads other instances' entries and deletes old ones, until ctx ends. archived returns the number of
// the last entry that the archive no longer needs.
func (l *Log) Run(ctx context.Context, archived func(context.Context) (uint64, error)) error {
	warning, pruned := rate.Sometimes{Interval: time.Minute}, time.Now()
	for {
		_, err := l.Sync(ctx)
		if err == nil && time.Since(pruned) >= pruneInterval {
			pruned = time.Now()
			err = l.prune(ctx, archived)
		}
		if err != nil && ctx.Err() == nil {
			warning.Do(func() { l.opts.Log.Warn("could not read or prune the erasures of clicks", "error", err) })
		}
		if clock.Sleep(ctx, pollInterval) != nil {
			return nil //nolint:nilerr // Being stopped is not a failure.
		}
	}
}

// prune always keeps the last entry, because the next one gets its number from it.
func (l *Log) prune(ctx context.Context, archived func(context.Context) (uint64, error)) error {
	upTo, err := archived(ctx)
	if err != nil {
		return err
	}
	for e, err := range l.After(ctx, 0) {
		if err != nil || e.Number > upTo || e.Number >= l.Last() || time.Since(e.At) < keepFor {
			return err
		}
		if err := l.records.Remove(ctx, recordID(e.Number)); err != nil {
			return err
		}
	}
	return nil
}
