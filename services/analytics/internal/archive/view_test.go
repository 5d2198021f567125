package archive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// viewed returns the sorted codes of all the clicks that a View of a has.
func viewed(t *testing.T, a *Archive) (codes []string) {
	t.Helper()
	check(t, a.Read(t.Context(), func(v *View) error {
		codes = nil
		for _, day := range v.Days(0, 1<<62) {
			files, err := v.Files(t.Context(), day)
			if err != nil {
				return err
			}
			for _, f := range files {
				data, table := make([]byte, f.Size), clickfile.NewBuilder(clickfile.Origin{})
				if err := v.ReadAt(t.Context(), f, data, 0); err != nil {
					return err
				}
				check(t, table.AddFile(f.Footer, data))
				for _, row := range v.WithoutErased(&table.Table, table.SortedRows(), f.Domains) {
					codes = append(codes, table.Text[clickfile.Code].At(row))
				}
			}
		}
		_, err := v.Staged(func(clicks []click.Click) error {
			codes = append(codes, codesOf(stream.Batch{Clicks: clicks})...)
			return nil
		})
		return err
	}))
	slices.Sort(codes)
	return codes
}

func codesOf(batches ...stream.Batch) (codes []string) {
	for _, b := range batches {
		for _, c := range b.Clicks {
			codes = append(codes, c.Link.Code)
		}
	}
	slices.Sort(codes)
	return codes
}

func (w world) shows(t *testing.T, batches ...stream.Batch) {
	t.Helper()
	if got, want := viewed(t, w.instance(plainly)), codesOf(batches...); !slices.Equal(got, want) {
		t.Fatalf("a view has\n%q, want\n%q", got, want)
	}
}

func mergeAll(ctx context.Context, a *Archive) error {
	return errors.Join(a.touchAll(ctx), a.mergeTouched(ctx))
}

// An instance flushes and merges, and dies at each of its writes in turn.
func TestViewHasEachClickOnceAfterACrashInAFlushOrAMerge(t *testing.T) {
	for fatal, crashed := int64(1), true; crashed; fatal++ {
		w := newWorld(t)
		old, fresh := batch("s", "1", 4), batch("s", "2", 4)
		w.archive(t, old)
		check(t, w.instance(plainly).Stage(t.Context(), fresh))
		var writes atomic.Int64
		a := w.instance(func(_ string, write func() error) error {
			n := writes.Add(1)
			if n < fatal {
				return write()
			}
			if n == fatal {
				_ = write()
			}
			return errFault
		})
		crashed = a.flushAll(t.Context(), everyShard) != nil || mergeAll(t.Context(), a) != nil
		w.shows(t, old, fresh)

		// The successor merges first, which must leave alone a file whose flush is unfinished.
		next := w.instance(plainly)
		check(t, errors.Join(mergeAll(t.Context(), next), next.flushAll(t.Context(), everyShard), mergeAll(t.Context(), next)))
		w.shows(t, old, fresh)
		w.holds(t, old, fresh)
		if n := len(w.files(t)); n != 2 || !crashed && fatal < 10 {
			t.Fatalf("write %d: two days have %d files", fatal, n)
		}
	}
}

// readHook calls before ahead of each read of the store or the target.
type readHook struct {
	store.Documents
	before func()
}

func (h readHook) Range(ctx context.Context, collection, after string, limit int) (store.DocumentPage, error) {
	h.before()
	return h.Documents.Range(ctx, collection, after, limit)
}

type readHookTarget struct {
	Target
	before func()
}

func (h readHookTarget) Files(ctx context.Context, folder string) ([]FileInfo, error) {
	h.before()
	return h.Target.Files(ctx, folder)
}

func (h readHookTarget) ReadAt(ctx context.Context, folder string, file FileInfo, dst []byte, offset int64) error {
	h.before()
	return h.Target.ReadAt(ctx, folder, file, dst, offset)
}

func TestViewHasEachClickOnceWhenAnotherInstanceWorksBetweenItsReads(t *testing.T) {
	for _, alsoMerge := range []bool{false, true} {
		for at, reached := int64(1), true; reached; at++ {
			w := newWorld(t)
			old, fresh := batch("s", "1", 4), batch("s", "2", 4)
			w.archive(t, old)
			other := w.instance(plainly)
			check(t, other.Stage(t.Context(), fresh))
			var reads atomic.Int64
			before := func() {
				if reads.Add(1) != at {
					return
				}
				err := other.flushAll(t.Context(), everyShard)
				if alsoMerge && err == nil {
					err = mergeAll(t.Context(), other)
				}
				if err != nil {
					t.Error(err)
				}
			}
			opts := other.opts
			opts.State, opts.Target = readHook{w.state, before}, readHookTarget{opts.Target, before}
			if got, want := viewed(t, New(opts)), codesOf(old, fresh); !slices.Equal(got, want) {
				t.Fatalf("with the work before read %d, a view has\n%q, want\n%q", at, got, want)
			}
			reached = reads.Load() >= at
		}
	}
}

func TestFileThatAStalledInstanceWritesAgainIsIgnoredAndThenDeleted(t *testing.T) {
	w := newWorld(t)
	batches := []stream.Batch{batch("s", "1", 4), batch("s", "2", 4), batch("s", "3", 4)}
	w.archive(t, batches[0])
	path := w.files(t)[0]
	data, err := os.ReadFile(path)
	check(t, err)
	for _, b := range batches[1:] {
		w.archive(t, b)
		check(t, mergeAll(t.Context(), w.instance(plainly)))
	}
	check(t, os.WriteFile(path, data, 0o600))
	w.shows(t, batches...)
	check(t, mergeAll(t.Context(), w.instance(plainly)))
	w.holds(t, batches...)
}

func TestFirstVersionsFilesAreMergedAndPurgedUnderAnotherHost(t *testing.T) {
	w := newWorld(t)
	folder := filepath.Join(w.dir, folderOf(midnight.UnixMilli()))
	check(t, os.Mkdir(folder, 0o700))
	var rows []firstRow
	for _, l := range []link.Ref{{Domain: "go.example", Code: "sale"}, {Domain: "localhost:8080", Code: "other"}, {Domain: "localhost:8080", Code: "sale"}} {
		r := firstRow{Time: midnight.UnixMilli(), Workspace: "w", Domain: l.Domain, Code: l.Code, Region: "north"}
		check(t, parquet.WriteFile(filepath.Join(folder, newFileName(midnight)), []firstRow{r}, parquet.KeyValueMetadata(versionKey, "1")))
		rows = append(rows, r)
	}
	a := w.instance(plainly)
	check(t, mergeAll(t.Context(), a))
	check(t, a.opts.Erasures.Add(t.Context(), erasures.Erasure{Workspace: "w", Links: []link.Ref{{Code: "sale"}}}))
	if got := viewed(t, a); !slices.Equal(got, []string{"other", "sale"}) {
		t.Errorf("before the pass, a view has %q", got)
	}
	check(t, eraseAfter(t, a, 0))
	got, err := parquet.ReadFile[firstRow](w.files(t)[0])
	if want := []firstRow{rows[1], rows[0]}; err != nil || len(w.files(t)) != 1 || !slices.Equal(got, want) {
		t.Errorf("the first of %d files has %+v, error %v; want only one, with %+v", len(w.files(t)), got, err, want)
	}
}

func TestOldestClicksGoFirstAtTheSizeLimit(t *testing.T) {
	w := newWorld(t)
	var batches []stream.Batch
	for i, at := range []time.Duration{-2 * dayLength, -dayLength, time.Hour, 2 * time.Hour} {
		batches = append(batches, stream.Batch{Shard: "s", Position: fmt.Sprint(i), Clicks: []click.Click{
			{At: midnight.Add(at).UnixMilli(), Link: link.Ref{Code: fmt.Sprint(i)}},
		}})
		a := w.instance(plainly)
		a.started, a.now = time.Time{}, func() time.Time { return midnight.Add(at) }
		check(t, errors.Join(a.Stage(t.Context(), batches[i]), a.flushAll(t.Context(), everyShard)))
	}
	info, err := os.Stat(w.files(t)[0])
	check(t, err)
	a := w.instance(plainly)
	for _, step := range []struct {
		files int
		from  time.Time
	}{{2, midnight}, {1, midnight.Add(time.Hour + time.Millisecond)}} {
		a.opts.MaxBytes = int64(step.files)*info.Size() + info.Size()/2
		_, err = a.shrink(t.Context())
		check(t, err)
		w.holds(t, batches[len(batches)-step.files:]...)
		if c, err := a.Coverage(t.Context()); err != nil || c.From() != step.from.UnixMilli() {
			t.Errorf("with %d files the coverage is %+v, error %v", step.files, c, err)
		}
	}
}

type nearlyFull struct{ store.Documents }

func (d nearlyFull) CompareAndSwap(ctx context.Context, old link.Token, doc store.Document) error {
	if !store.MayUseDiskReserve(ctx) {
		return store.ErrDiskFull
	}
	return d.Documents.CompareAndSwap(ctx, old, doc)
}

func TestNearlyFullDiskLeavesAGapAndDoesNotStopCounting(t *testing.T) {
	w := newWorld(t)
	opts := w.instance(plainly).opts
	opts.State = nearlyFull{w.state}
	a := New(opts)
	check(t, a.Stage(t.Context(), batch("s", "1", 4)))
	w.shows(t)
	c, err := a.Coverage(t.Context())
	if err != nil || len(c.Gaps) != 1 || !c.Gaps[0].includes(Gap{From: midnight.UnixMilli() - 2, To: midnight.UnixMilli() + 2, Cause: DiskFull}) {
		t.Errorf("the coverage is %+v, error %v", c, err)
	}
}
