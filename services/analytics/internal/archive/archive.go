// Package archive keeps each raw click once, in Parquet files partitioned by day.
//
// Batches are first staged in the region's store, which all instances share and which counting needs
// anyway. Any instance may then move them to files, as flush describes.
package archive

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// fileInterval is the least time between a shard's files, unless they are full.
	fileInterval = time.Minute
	pollInterval = 5 * time.Second
	// expiryInterval is the time between checks for days past the retention.
	expiryInterval = time.Hour
	stopTimeout    = 10 * time.Second
	// flushers limits how many shards are flushed at once, because each holds one file's clicks in
	// memory.
	flushers = 2
	// maxBacklog is how many bytes a shard may have staged while the archive is down.
	maxBacklog = 4 << 30
)

// Options configure an Archive.
type Options struct {
	Target Target
	// State holds the clicks that are not in a file yet.
	State store.Documents
	// Erasures says whose clicks must leave the archive.
	Erasures *erasures.Log
	// RequestScrub is called once erased clicks are no longer in State.
	RequestScrub func(context.Context) error
	// Retention is how long a day is kept after its end. Zero means forever.
	Retention time.Duration
	Describe  func(userAgent string) useragent.Description
	// DefaultHost is written for links on the default domain.
	DefaultHost string
	Region      string
	Log         *slog.Logger
}

// Archive stages batches and writes them to files. It is safe for concurrent use.
type Archive struct {
	opts        Options
	checkpoints store.Collection[checkpoint]
	// known has the shards whose clicks this instance has staged.
	known sync.Map
	// backlogs has a *backlog for each known shard that has a sealed file which is not written yet.
	backlogs sync.Map
	// erased is the number of the last erasure that is known to be in no file. Only eraseFromFiles uses it.
	erased uint64
	// rewriting allows one rewrite at a time, because each holds a file's rows in memory.
	rewriting sync.Mutex

	now                                   func() time.Time
	chunkBytes, fileClicks                int
	maxBacklog                            int64
	written, failures, dropped, rewritten *atomic.Int64
}

// New returns an archive. It does no I/O.
func New(opts Options) *Archive {
	return &Archive{
		opts: opts, checkpoints: checkpointsIn(opts.State),
		now: time.Now, chunkBytes: 256 << 10, fileClicks: 250_000, maxBacklog: maxBacklog,
		written:   telemetry.Counter("kurz.archive.clicks", "Clicks written to the archive's files."),
		failures:  telemetry.Counter("kurz.archive.failures", "Rounds of writing or deleting the archive's files that failed."),
		dropped:   telemetry.Counter("kurz.archive.dropped", "Clicks left out of the archive because its staging was full."),
		rewritten: telemetry.Counter("kurz.archive.rewritten", "Files of the archive that were rewritten or deleted to erase clicks."),
	}
}

func checkpointsIn(state store.Documents) store.Collection[checkpoint] {
	return store.NewCollection[checkpoint](state, "archive.stripes")
}

// Run writes, rewrites and expires files until ctx ends, and then writes all that is staged. It logs
// failures and tries again.
func (a *Archive) Run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { a.eraseStaged(ctx) })
	background.Go(func() {
		every(ctx, pollInterval, func() {
			a.report(ctx, "could not remove erased clicks from the archive's files", a.eraseFromFiles(ctx))
		})
	})
	background.Go(func() {
		every(ctx, expiryInterval, func() {
			a.report(ctx, "could not delete old days from the archive", a.expire(ctx))
		})
	})

	var swept time.Time
	every(ctx, pollInterval, func() {
		// Closed shards keep their checkpoints forever, so other instances' shards are checked less
		// often.
		sweep := time.Since(swept) >= fileInterval
		if sweep {
			swept = time.Now()
		}
		err := a.flushAll(ctx, func(cp store.Entry[checkpoint]) bool {
			_, own := a.known.Load(cp.ID)
			if own {
				a.report(ctx, "could not measure the clicks staged for the archive", a.measureBacklog(ctx, cp))
			}
			return (own || sweep) && a.now().Sub(cp.Value.SealedAt).Abs() >= fileInterval
		})
		a.report(ctx, "could not write to the archive; the clicks stay staged in the store", err)
	})

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := a.flushAll(last, everyShard); err != nil {
		a.opts.Log.Warn("clicks stay staged for the archive; the next start, or another instance, will write them", "error", err)
	}
	return nil
}

func everyShard(store.Entry[checkpoint]) bool { return true }

func (a *Archive) flushAll(ctx context.Context, due func(store.Entry[checkpoint]) bool) error {
	var flushing errgroup.Group
	flushing.SetLimit(flushers)
	for cp, err := range a.checkpoints.All(ctx) {
		if err != nil {
			return errors.Join(err, flushing.Wait())
		}
		if due(cp) {
			flushing.Go(func() error { return a.flush(ctx, cp) })
		}
	}
	return flushing.Wait()
}

func (a *Archive) report(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil {
		a.failures.Add(1)
		a.opts.Log.Warn(message, "error", err)
	}
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
