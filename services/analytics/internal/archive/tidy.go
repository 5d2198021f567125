package archive

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// tidyInterval is the time between looks at the days that this instance has written to.
	tidyInterval = 10 * time.Second
	// sweepInterval is the time between looks at all days.
	sweepInterval = time.Hour
)

// tidy deletes old days and merges small files, until ctx ends.
func (a *Archive) tidy(ctx context.Context) {
	var (
		swept time.Time
		size  int64
	)
	every(ctx, tidyInterval, nil, func() {
		if err := a.begin(ctx); err != nil {
			a.report(ctx, "could not start the archive", err)
			return
		}
		sweep := time.Since(swept) >= sweepInterval
		if sweep {
			swept = time.Now()
			a.report(ctx, "could not delete old days from the archive", a.expire(ctx))
		}
		if size += a.grown.Swap(0); a.opts.MaxBytes > 0 && (sweep || size > a.opts.MaxBytes) {
			var err error
			size, err = a.shrink(ctx)
			a.report(ctx, "could not keep the archive within its size", err)
		}
		if sweep {
			a.report(ctx, "could not list the archive's days", a.touchAll(ctx))
		}
		// A merge that finds the disk nearly full writes nothing, and the store has logged why.
		if err := a.mergeTouched(ctx); !errors.Is(err, store.ErrDiskFull) {
			a.report(ctx, "could not merge the archive's small files", err)
		}
	})
}

func (a *Archive) touchAll(ctx context.Context) error {
	days, err := a.days(ctx)
	for _, day := range days {
		a.touched.Store(day.folder, true)
	}
	return err
}

// mergeTouched merges files in the touched days, newest first. It leaves the rest to the next call after
// tidyInterval, so that a long backlog delays neither the newest day nor the limit on size.
func (a *Archive) mergeTouched(ctx context.Context) error {
	var folders []string
	for folder := range a.touched.Range {
		folders = append(folders, folder.(string))
	}
	slices.Sort(folders)
	began := time.Now()
	for _, folder := range slices.Backward(folders) {
		a.touched.Delete(folder)
		for merged := true; merged; {
			if time.Since(began) > tidyInterval {
				a.touched.Store(folder, true)
				return nil
			}
			var err error
			if merged, err = a.mergeSome(ctx, folder); errors.Is(err, store.ErrConflict) || errors.Is(err, errChanged) {
				a.touched.Store(folder, true) // Another instance is at work there.
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}
