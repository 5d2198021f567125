// Package archive keeps each raw click once, in Parquet files partitioned by day.
//
// Batches are first staged in the region's store, which all instances share and which counting needs
// anyway. Any instance may then move them to files, as flush describes, and later merge the small files. A View
// shows the files and the staged clicks together.
package archive

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// fileInterval is the least time between a shard's files, unless they are full.
	fileInterval = time.Minute
	pollInterval = 5 * time.Second
	// fullClicks is how many staged clicks make a shard's next file due at once. A query decodes all
	// staged clicks, so there should not be many.
	fullClicks  = 200_000
	stopTimeout = 10 * time.Second
	// flushers limits how many shards are flushed at once, because each holds one file's clicks in
	// memory.
	flushers = 2
	// maxBacklog is how many bytes a shard may have staged while the archive is down.
	maxBacklog = 4 << 30
)

// Options configure an Archive.
type Options struct {
	clickfile.Origin

	Target Target
	// State holds the clicks that are not in a file yet.
	State store.Documents
	// Erasures says whose clicks must leave the archive.
	Erasures *erasures.Log
	// RequestScrub is called once erased clicks are no longer in State.
	RequestScrub func(context.Context) error
	// Retention is how long a day is kept after its end. Zero means forever.
	Retention time.Duration
	// MaxBytes limits the size of all files together. Zero means no limit.
	MaxBytes int64
	// Location identifies Target, so that a move to another is noticed.
	Location string
	// NewStore means that no click has been counted yet. If that is not known, it is false.
	NewStore bool
	// RegisteredDomains lists all domains but the default one. Only files of version 1 need it.
	RegisteredDomains func(context.Context) ([]string, error)
	Log               *slog.Logger
}

// Archive stages batches and writes them to files. It is safe for concurrent use.
type Archive struct {
	opts        Options
	checkpoints store.Collection[checkpoint]
	// known has the shards whose clicks this instance has staged. Each has an *atomic.Int64, which counts the
	// clicks since its last flush began.
	known sync.Map
	// full is signalled when a shard reaches fullClicks.
	full chan struct{}
	// backlogs has a *backlog for each known shard that has a sealed file which is not written yet.
	backlogs sync.Map
	// erased is the number of the last erasure that is known to be in no file. Only eraseFromFiles uses it.
	erased uint64
	// rewriting allows one rewrite or merge at a time, because each holds a file's rows in memory.
	rewriting sync.Mutex
	// touched has the folders that this instance has written to since it last looked for files to merge there.
	touched sync.Map
	// unreadable has the paths of the files that were found to be damaged or too new.
	unreadable sync.Map
	// grown counts the bytes that this instance has written since it last measured the archive.
	grown atomic.Int64

	footers    *otter.Cache[footerKey, *clickfile.File]
	registered registeredDomains
	gaps       *GapLog
	// begun is set once the coverage says that the archive is on.
	begun   atomic.Bool
	started time.Time

	now                                   func() time.Time
	chunkBytes, fileClicks                int
	maxBacklog                            int64
	written, failures, dropped, rewritten *atomic.Int64
}

// New returns an archive. It does no I/O.
func New(opts Options) *Archive {
	return &Archive{
		opts: opts, checkpoints: checkpointsIn(opts.State), full: make(chan struct{}, 1),
		footers: newFooterCache(), gaps: NewGapLog(opts.State), started: time.Now(),
		now: time.Now, chunkBytes: 256 << 10, fileClicks: 2 * fullClicks, maxBacklog: maxBacklog,
		written:   telemetry.Counter("kurz.archive.clicks", "Clicks written to the archive's files."),
		failures:  telemetry.Counter("kurz.archive.failures", "Rounds of writing or deleting the archive's files that failed."),
		dropped:   telemetry.Counter("kurz.archive.dropped", "Clicks left out of the archive because its staging was full."),
		rewritten: telemetry.Counter("kurz.archive.rewritten", "Files of the archive that were rewritten or deleted to erase clicks."),
	}
}

func checkpointsIn(state store.Documents) store.Collection[checkpoint] {
	return store.NewCollection[checkpoint](state, "archive.stripes")
}

// Run writes, merges, rewrites and expires files until ctx ends, and then writes all that is staged. It logs
// failures and tries again.
func (a *Archive) Run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { a.eraseStaged(ctx) })
	background.Go(func() {
		every(ctx, pollInterval, nil, func() {
			a.report(ctx, "could not remove erased clicks from the archive's files", a.eraseFromFiles(ctx))
		})
	})
	background.Go(func() { a.tidy(ctx) })

	var swept time.Time
	every(ctx, pollInterval, a.full, func() {
		// Closed shards keep their checkpoints forever, so other instances' shards are checked less
		// often.
		sweep := time.Since(swept) >= fileInterval
		if sweep {
			swept = time.Now()
		}
		err := a.flushAll(ctx, func(cp store.Entry[checkpoint]) bool {
			due := a.now().Sub(cp.Value.SealedAt).Abs() >= fileInterval
			staged := a.stagedIn(cp.ID)
			if staged == nil {
				return sweep && due
			}
			a.report(ctx, "could not measure the clicks staged for the archive", a.measureBacklog(ctx, cp))
			// A file that is still sealed could not be written, and must wait for its next turn.
			if due = due || staged.Load() >= fullClicks && cp.Value.File == ""; due {
				staged.Store(0)
			}
			return due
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

// every calls do at once, and then after each interval and each signal on sooner, until ctx ends.
func every(ctx context.Context, interval time.Duration, sooner <-chan struct{}, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ticker.C:
		case <-sooner:
		case <-ctx.Done():
		}
	}
}
