package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/base/clock"
)

const (
	// scrubStepBytes is about how much of the last level a scrub compacts at once. Only one compaction runs at a
	// time, so writers would soon have to wait if the others had no turn in between.
	scrubStepBytes    = 64 << 20
	scrubPollInterval = 20 * time.Millisecond
)

// Every key of both databases is between these two.
var beforeAllKeys, afterAllKeys = []byte{0}, []byte{0xff}

// scrub removes from d's files all that was overwritten or deleted before the call. Pebble keeps such data in
// tables until a compaction meets the newer write, in logs even after they have been recycled, and in
// manifests, which hold the first and last key of each table. A table that an open iterator still reads is
// deleted when that is closed.
func (d *database) scrub(ctx context.Context) error {
	d.scrubbing.Store(true)
	defer d.scrubbing.Store(false)
	// A damaged table fails its compaction, but the logs can be replaced all the same.
	return errors.Join(d.scrubTables(ctx), d.replaceLogsAndManifests(ctx))
}

func (d *database) scrubTables(ctx context.Context) error {
	last, err := d.compactAll(ctx)
	if err != nil {
		return err
	}
	// A compaction leaves a table as it is if no other overlaps it. It may then still have the keys of deletions,
	// or old values that a snapshot needed when it was written. Deleting the range keys of its span makes a table
	// that overlaps it, and changes nothing, because kurz stores no range keys.
	levels, err := d.SSTables(pebble.WithProperties())
	if err != nil {
		return err
	}
	again := false
	for _, table := range slices.Concat(levels...) {
		if p := table.Properties; table.SmallestSeqNum <= last && p.NumDeletions+p.SnapshotPinnedKeys > 0 {
			again = true
			if err := d.RangeKeyDelete(table.Smallest.UserKey, append(slices.Clone(table.Largest.UserKey), 0), pebble.NoSync); err != nil {
				return err
			}
		}
	}
	if again {
		_, err = d.compactAll(ctx)
	}
	return err
}

// compactAll compacts all writes so far into the last level, and returns the sequence number of the last.
func (d *database) compactAll(ctx context.Context) (last pebble.SeqNum, err error) {
	if err := d.flush(ctx); err != nil {
		return 0, err
	}
	levels, err := d.SSTables()
	if err != nil {
		return 0, err
	}
	for _, table := range slices.Concat(levels...) {
		last = max(last, table.LargestSeqNum)
	}
	// A compaction keeps the values that an older snapshot can see, such as that of a backup.
	for s := d.Metrics().Snapshots; s.Count > 0 && s.EarliestSeqNum <= last; s = d.Metrics().Snapshots {
		if err := clock.Sleep(ctx, scrubPollInterval); err != nil {
			return 0, err
		}
	}

	from, size := beforeAllKeys, uint64(0)
	for _, table := range levels[len(levels)-1] {
		if size += table.Size; size >= scrubStepBytes && bytes.Compare(table.Largest.UserKey, afterAllKeys) < 0 {
			err = errors.Join(err, d.Compact(ctx, from, table.Largest.UserKey, false))
			from, size = table.Largest.UserKey, 0
		}
	}
	return last, errors.Join(err, d.Compact(ctx, from, afterAllKeys, false))
}

func (d *database) flush(ctx context.Context) error {
	flushed, err := d.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// replaceLogsAndManifests flushes until pebble has deleted all the logs and manifests that exist now. It has no
// call for that. But each flush starts a log, and it starts a manifest once it has added or removed as many tables
// as there are. It keeps the last three logs for recycling, and the last manifest.
func (d *database) replaceLogsAndManifests(ctx context.Context) error {
	// After this flush, no log is being recycled any more.
	if err := d.flush(ctx); err != nil {
		return err
	}
	old, err := d.logsAndManifests()
	if err != nil {
		return err
	}
	// The limit is ample. It only matters if pebble fails to delete a file.
	for range 100 + 4*d.Metrics().Total().TablesCount {
		// The deletion gives the flush a table to write.
		if err := errors.Join(d.Delete(afterAllKeys, pebble.NoSync), d.flush(ctx), clock.Sleep(ctx, scrubPollInterval)); err != nil {
			return err
		}
		now, err := d.logsAndManifests()
		if err != nil {
			return err
		}
		if old = slices.DeleteFunc(old, func(f numberedFile) bool { return !slices.Contains(now, f) }); len(old) == 0 {
			return nil
		}
	}
	return fmt.Errorf("%s was not deleted", old[0].path)
}

func (d *database) logsAndManifests() ([]numberedFile, error) {
	files, err := listFiles(d.fs, d.dir)
	return slices.Concat(files[logFile], files[manifestFile]), err
}

// scrubbingFS replaces a log by an empty file, instead of recycling it, while a scrub is running. A recycled log
// keeps its old contents until they are overwritten. At other times that is worth the faster syncs.
type scrubbingFS struct {
	vfs.FS
	scrubbing *atomic.Bool
}

func (fs scrubbingFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if !fs.scrubbing.Load() {
		return fs.FS.ReuseForWrite(old, name, category)
	}
	if err := fs.Remove(old); err != nil {
		return nil, err
	}
	return fs.Create(name, category)
}

func (fs scrubbingFS) Unwrap() vfs.FS { return fs.FS }
