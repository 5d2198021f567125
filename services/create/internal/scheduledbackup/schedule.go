// Package scheduledbackup makes a verified backup at an interval, and deletes the old ones.
//
// The schedule's only state is the files' names, kurz-REGION-TIME.kurz, so it survives a restart.
package scheduledbackup

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/base/retry"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/transfer/backup"
)

const (
	timeLayout = "20060102T150405Z"
	suffix     = ".kurz"
	// An empty file with a backup's name plus damagedSuffix marks a backup from which damaged records were
	// left out.
	damagedSuffix = ".damaged"

	// The pause after a failure doubles from firstRetry to longestRetry, but never exceeds the backup
	// interval.
	firstRetry   = 10 * time.Second
	longestRetry = time.Hour
	// checkEvery is how often the files are listed while no backup is due. It also limits the delay after the
	// machine was suspended.
	checkEvery = 10 * time.Minute
)

// Options says what to back up, where to, and when.
type Options struct {
	Source backup.Source
	Target Target
	Every  time.Duration
	Keep   int
	// Leases stores the lease by which instances that share a store avoid making the same backup. It may be
	// nil.
	Leases store.Documents
	Log    *slog.Logger
}

// Schedule makes the backups of one region.
type Schedule struct {
	opts     Options
	prefix   string
	failures *atomic.Int64
	// newest is the time of the newest backup, or of the start while there is none, in Unix seconds.
	newest atomic.Int64
}

// New returns a schedule that has not begun.
func New(o Options) *Schedule {
	s := &Schedule{
		opts: o, prefix: "kurz-" + o.Source.Region + "-",
		failures: telemetry.Counter("kurz.backup.failures", "Scheduled backups that failed, or whose older files could not be deleted."),
	}
	s.newest.Store(time.Now().Unix())
	telemetry.Gauge("kurz.backup.age_seconds", "Age of the newest scheduled backup, or of the process while there is none.",
		func() float64 { return time.Since(time.Unix(s.newest.Load(), 0)).Seconds() })
	telemetry.Gauge("kurz.backup.interval_seconds", "How often a backup is scheduled.", o.Every.Seconds)
	return s
}

// Run makes each backup when it is due, until ctx ends. It logs and retries failures.
func (s *Schedule) Run(ctx context.Context) error {
	// It needs no jitter, because only one instance makes each backup.
	var backoff retry.Backoff
	backoff.InitialInterval, backoff.MaxInterval, backoff.Multiplier = firstRetry, longestRetry, 2
	for ctx.Err() == nil {
		wait, err := s.step(ctx)
		if err == nil {
			backoff.Reset()
		} else if ctx.Err() == nil {
			wait = min(backoff.NextBackOff(), s.opts.Every)
			s.failures.Add(1)
			s.opts.Log.Error("a scheduled backup failed", "error", err, "retry_in", wait)
		}
		_ = clock.Sleep(ctx, wait)
	}
	return nil
}

// step makes a backup if one is due, and returns how long to wait before the next step.
func (s *Schedule) step(ctx context.Context) (time.Duration, error) {
	wait, err := s.untilDue(ctx)
	if err != nil || wait > 0 {
		return min(wait, checkEvery), err
	}
	err = withLease(ctx, s.opts.Leases, func(ctx context.Context) error {
		// Another instance may have made it meanwhile.
		if wait, err := s.untilDue(ctx); err != nil || wait > 0 {
			return err
		}
		return s.backUp(ctx)
	})
	if errors.Is(err, store.ErrLeaseHeld) {
		return min(leaseTerm/4, s.opts.Every), nil
	}
	return 0, err
}

func (s *Schedule) untilDue(ctx context.Context) (time.Duration, error) {
	kept, err := s.list(ctx)
	if err != nil || len(kept) == 0 {
		return 0, err
	}
	s.newest.Store(kept[0].made.Unix())
	return time.Until(kept[0].made.Add(s.opts.Every)), nil
}

func (s *Schedule) backUp(ctx context.Context) error {
	name := s.prefix + time.Now().UTC().Format(timeLayout) + suffix
	var summary backup.Summary
	if err := backup.Pipe(ctx, s.opts.Source, func(in io.Reader) (err error) {
		summary, err = s.opts.Target.Save(ctx, name, in)
		return err
	}); err != nil {
		return err
	}
	log := s.opts.Log.With("file", name, "links", summary.Links, "bytes", summary.Bytes)
	if summary.Damaged == 0 {
		log.Info("made a backup")
	} else {
		log.Error("made a backup but left out damaged records; the newest complete backup is kept too", "damaged_records", summary.Damaged)
		if err := s.opts.Target.Touch(ctx, name+damagedSuffix); err != nil {
			return err
		}
	}
	return s.prune(ctx)
}

// prune deletes all but the newest Keep backups and the newest complete one.
func (s *Schedule) prune(ctx context.Context) error {
	kept, err := s.list(ctx)
	newestComplete := slices.IndexFunc(kept, func(f file) bool { return !f.damaged })
	for i, f := range kept {
		if i < s.opts.Keep || i == newestComplete || err != nil {
			continue
		}
		if err = s.opts.Target.Delete(ctx, f.name); err == nil && f.damaged {
			err = s.opts.Target.Delete(ctx, f.name+damagedSuffix)
		}
	}
	return err
}

// file is one scheduled backup.
type file struct {
	name    string
	made    time.Time
	damaged bool
}

// list returns this region's backups, newest first. It skips other files, and backups that a wrong clock dated
// more than a minute into the future, which would otherwise postpone every backup until then.
func (s *Schedule) list(ctx context.Context) (files []file, err error) {
	names, err := s.opts.Target.List(ctx)
	for _, name := range names {
		stamp, ours := strings.CutPrefix(name, s.prefix)
		made, err := time.Parse(timeLayout+suffix, stamp)
		if ours && err == nil && time.Until(made) < time.Minute {
			files = append(files, file{name, made, slices.Contains(names, name+damagedSuffix)})
		}
	}
	slices.SortFunc(files, func(a, b file) int { return b.made.Compare(a.made) })
	return files, err
}
