package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// MaxFiles is how many files one View opens at most.
	MaxFiles = 20_000
	// maxStagedBytes bounds a View's memory. It is about ten million clicks.
	maxStagedBytes = 256 << 20
	shardsAtATime  = 16
	maxViews       = 20
	viewRetryPause = 10 * time.Millisecond
)

var (
	// ErrTooManyFiles means that a View was asked for more than MaxFiles.
	ErrTooManyFiles = errors.New("too many files")
	// ErrBehind means that the archive can't be read until more of its staged clicks are in files, or until
	// it has finished merging.
	ErrBehind = errors.New("the archive of raw clicks is catching up")
)

// View has each click that was staged before it began exactly once, either in a file or among the staged clicks.
// It is safe for concurrent use.
//
// It reads the staged chunks first, and the checkpoints after them. A chunk is deleted only once its checkpoint
// has passed it, so the View has every click from the checkpoints on. It takes the clicks before them from the
// files, and leaves out the files that were written later.
type View struct {
	archive     *Archive
	chunks      map[string][]store.Document
	checkpoints map[string]checkpoint
	days        []Day
	erased      erasedTest
	files       atomic.Int64
}

// Read calls read with a View. If files are merged, rewritten or deleted under that, it calls read again with a
// new one. read must return the View's errors.
func (a *Archive) Read(ctx context.Context, read func(*View) error) error {
	for attempt := range maxViews {
		v, err := a.newView(ctx)
		if err == nil {
			err = read(v)
		}
		if errors.Is(err, ErrDown) && ctx.Err() == nil {
			a.opts.Log.Warn("a question about raw clicks failed", "error", err)
		}
		if !errors.Is(err, errChanged) {
			return err
		}
		if err := clock.Sleep(ctx, time.Duration(attempt)*viewRetryPause); err != nil {
			return err
		}
	}
	return ErrBehind
}

func (a *Archive) newView(ctx context.Context) (v *View, err error) {
	v = &View{archive: a}
	if v.erased, err = a.erasedInFiles(ctx); err != nil {
		return nil, err
	}
	if v.chunks, err = a.readChunks(ctx); err != nil {
		return nil, err
	}
	if v.checkpoints, err = a.readCheckpoints(ctx); err != nil {
		return nil, err
	}
	v.days, err = a.days(ctx)
	return v, err
}

func (a *Archive) readCheckpoints(ctx context.Context) (map[string]checkpoint, error) {
	all := map[string]checkpoint{}
	for cp, err := range a.checkpoints.All(ctx) {
		if err != nil {
			return nil, fmt.Errorf("read the archive's checkpoints: %w", err)
		}
		all[cp.ID] = cp.Value
	}
	return all, nil
}

func (a *Archive) readChunks(ctx context.Context) (map[string][]store.Document, error) {
	checkpoints, err := a.readCheckpoints(ctx)
	if err != nil {
		return nil, err
	}
	shards := slices.Collect(maps.Keys(checkpoints))
	chunks := make([][]store.Document, len(shards))
	var size atomic.Int64
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(shardsAtATime)
	for i, shard := range shards {
		reading.Go(func() error {
			for chunk, err := range a.chunks(ctx, shard) {
				if err != nil {
					return fmt.Errorf("read staged clicks: %w", err)
				}
				if size.Add(int64(len(chunk.Body))) > maxStagedBytes {
					return ErrBehind
				}
				chunks[i] = append(chunks[i], chunk)
			}
			return nil
		})
	}
	err = reading.Wait()
	byShard := map[string][]store.Document{}
	for i, shard := range shards {
		byShard[shard] = chunks[i]
	}
	return byShard, err
}

// Staged calls visit with the staged clicks, some at a time. It reports whether any could not be decoded.
func (v *View) Staged(visit func([]click.Click) error) (damaged bool, err error) {
	var clicks []click.Click
	for shard, chunks := range v.chunks {
		next := v.checkpoints[shard].Done
		for _, chunk := range chunks {
			start, err := parseLocation(chunk.ID)
			if err != nil {
				return damaged, err
			}
			if clicks, err = click.Decode(clicks[:0], chunk.Body); err != nil {
				damaged = damaged || !start.before(next)
			}
			if end := (location{start.Position, start.Index + len(clicks)}); next.before(end) {
				if err := visit(start.within(clicks, next, end)); err != nil {
					return damaged, err
				}
				next = end
			}
		}
	}
	return damaged, nil
}

// NewBuilder returns a builder that makes staged clicks into the rows that they will have, and the Domains of
// those rows.
func (v *View) NewBuilder() (*clickfile.Builder, Domains) {
	origin := v.archive.opts.Origin
	return clickfile.NewBuilder(origin), Domains{defaultHost: origin.DefaultHost}
}

// WithoutErased deletes the rows of erased links from rows. It needs the columns that name a link.
func (v *View) WithoutErased(t *clickfile.Table, rows []int32, domains Domains) []int32 {
	if v.archive.opts.Erasures.Last() == 0 {
		return rows
	}
	return withoutErased(t, rows, domains, v.erased)
}

// Days returns the days that overlap a span of Unix milliseconds, newest first.
func (v *View) Days(from, to int64) []Day {
	days := slices.DeleteFunc(slices.Clone(v.days), func(d Day) bool { return d.End <= from || to <= d.Start })
	slices.Reverse(days)
	return days
}

// Files returns the files of a day.
func (v *View) Files(ctx context.Context, day Day) ([]*File, error) {
	a := v.archive
	listed, err := a.listWhole(ctx, day.folder)
	if err != nil {
		return nil, err
	}
	if v.files.Add(int64(len(listed))) > MaxFiles {
		return nil, ErrTooManyFiles
	}
	files, _, err := a.open(ctx, day.folder, listed)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f *File) bool { return isUnfinished(f, v.checkpoints) && !isMerged(f) })
	if slices.ContainsFunc(files, v.mayHaveStagedClicks) {
		now, err := a.readCheckpoints(ctx)
		if err != nil {
			return nil, err
		}
		if !maps.EqualFunc(now, v.checkpoints, func(x, y checkpoint) bool { return x.Done == y.Done && x.File == y.File }) {
			return nil, errChanged
		}
	}
	for _, f := range files {
		if f.Footer != nil {
			if f.Domains, err = a.domainsOf(ctx, f.Footer); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// mayHaveStagedClicks reports whether f may repeat some of the View's staged clicks, and yet can't be left out.
// Either a later file has been merged into it, or an instance of an earlier release has just written it.
func (v *View) mayHaveStagedClicks(f *File) bool {
	if f.Footer != nil && f.Footer.FirstVersion {
		return f.Name > v.archive.now().Add(-time.Hour).UTC().Format(nameLayout)
	}
	return isUnfinished(f, v.checkpoints)
}

func isMerged(f *File) bool { return f.Footer != nil && len(f.Footer.Replaces) > 0 }

// isUnfinished reports whether f has clicks that the checkpoints have not passed.
func isUnfinished(f *File, checkpoints map[string]checkpoint) bool {
	for shard, cp := range checkpoints {
		if f.Name == cp.File || f.Footer != nil && f.Footer.Ends[shard] > cp.Done.id() {
			return true
		}
	}
	return false
}

// ReadAt fills dst from an offset in a file.
func (v *View) ReadAt(ctx context.Context, f *File, dst []byte, offset int64) error {
	return asDown(v.archive.opts.Target.ReadAt(ctx, f.folder, f.FileInfo, dst, offset))
}

// ReportDamage logs that some rows of a file could not be decoded.
func (v *View) ReportDamage(f *File, err error) { v.archive.reportUnreadable(f.Path(), err) }
