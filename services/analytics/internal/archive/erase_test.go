package archive

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// erase records, as another instance would, that the links of the batch's clicks at some indexes are erased. It
// returns the batch without those clicks.
func (w world) erase(t *testing.T, b stream.Batch, indexes ...int) stream.Batch {
	var e erasures.Erasure
	for _, i := range indexes {
		e.Links = append(e.Links, b.Clicks[i].Link)
	}
	if err := w.instance(plainly).opts.Erasures.Add(t.Context(), e); err != nil {
		t.Error(err)
	}
	b.Clicks = slices.DeleteFunc(slices.Clone(b.Clicks), func(c click.Click) bool { return slices.Contains(e.Links, c.Link) })
	return b
}

// archive writes each batch to files of its own.
func (w world) archive(t *testing.T, batches ...stream.Batch) {
	a := w.instance(plainly)
	for _, b := range batches {
		check(t, a.Stage(t.Context(), b))
		check(t, a.flushAll(t.Context(), everyShard))
	}
}

// eraseAfter runs a pass as if some time had gone by.
func eraseAfter(t *testing.T, a *Archive, wait time.Duration) error {
	a.now = func() time.Time { return time.Now().Add(wait) }
	_, err := a.opts.Erasures.Sync(t.Context())
	check(t, err)
	return a.eraseFromFiles(t.Context())
}

func TestErasuresShareARewriteAndLeaveOtherFilesAlone(t *testing.T) {
	w := newWorld(t)
	first, second, untouched := batch("s", "1", 8), batch("s", "2", 2), batch("s", "3", 4)
	w.archive(t, first, second, untouched)
	// Both erasures from the first batch are in one file. The second batch has one click in each day.
	first, second = w.erase(t, w.erase(t, first, 0), 0), w.erase(t, second, 1)

	var puts atomic.Int64
	a := w.instance(func(kind string, write func() error) error {
		if kind == "put" {
			puts.Add(1)
		}
		return write()
	})
	check(t, eraseAfter(t, a, 0))
	w.holds(t, first, second, untouched)
	if files := w.files(t); puts.Load() != 1 || len(files) != 5 {
		t.Errorf("%d files were written and %d are left; want one rewritten and one deleted", puts.Load(), len(files))
	}
	if last, err := LastErased(t.Context(), w.state); last != 3 || err != nil {
		t.Errorf("the last erasure done is %d, %v", last, err)
	}
}

func TestRewriteKeepsEveryColumnOfOtherLinks(t *testing.T) {
	w := newWorld(t)
	b := stream.Batch{Shard: "s", Position: "1"}
	for _, l := range []struct{ Workspace, Domain, Code string }{{"w1", "", "sale"}, {"w1", "go.example", "sale"}, {"w1", "", "Sale"}, {"w2", "", "any"}, {"w3", "", "bare"}} {
		c := click.Click{At: midnight.UnixMilli() + int64(len(b.Clicks)), Link: link.Ref{Domain: l.Domain, Code: l.Code}, Workspace: l.Workspace}
		if l.Code != "bare" {
			c.Agent, c.Visitor, c.Referrer, c.Country, c.Variant = "Lynx", math.MaxUint64, "news.example", "DE", "https://b.example/"
			c.Campaign = "spring"
		}
		b.Clicks = append(b.Clicks, c)
	}
	w.archive(t, b)
	before, err := parquet.ReadFile[row](w.files(t)[0])
	check(t, err)

	a := w.instance(plainly)
	check(t, a.opts.Erasures.Add(t.Context(), erasures.Erasure{Workspace: "w1", Links: []link.Ref{{Code: "sale"}}}))
	check(t, a.opts.Erasures.Add(t.Context(), erasures.Erasure{Workspace: "w2", WholeWorkspace: true}))
	check(t, eraseAfter(t, a, 0))
	after, err := parquet.ReadFile[row](w.files(t)[0])
	check(t, err)
	// The file is sorted by workspace, code and host.
	if want := []row{before[0], before[1], before[4]}; !slices.Equal(after, want) {
		t.Errorf("got %+v, want %+v", after, want)
	}
}

func TestPassIsResumedAfterACrashAtAnyWrite(t *testing.T) {
	w := newWorld(t)
	for fatal, crashed := int64(1), true; crashed; fatal++ {
		w.dir = t.TempDir()
		b := batch(fmt.Sprint("s", fatal), "1", 6)
		w.archive(t, b)
		b = w.erase(t, b, 0, 5)
		var writes atomic.Int64
		now := time.Duration(fatal) * time.Hour
		crashed = eraseAfter(t, w.instance(func(_ string, write func() error) error {
			if writes.Add(1) >= fatal {
				return errFault
			}
			return write()
		}), now) != nil
		check(t, eraseAfter(t, w.instance(plainly), now+passLease))
		w.holds(t, b)
	}
}

// The second instance finishes a whole pass while the first is about to store a file.
func TestWriterThatIsOvertakenByAnErasureBringsNothingBack(t *testing.T) {
	for _, writer := range []string{"flush", "pass"} {
		t.Run(writer, func(t *testing.T) {
			w := newWorld(t)
			b := batch("s", "1", 8)
			var once sync.Once
			slow := w.instance(func(kind string, write func() error) error {
				if kind == "put" {
					once.Do(func() {
						b = w.erase(t, b, 0, 1, len(b.Clicks)-1)
						// The first round only finishes the slow instance's pass, if it has one.
						if err := errors.Join(eraseAfter(t, w.instance(plainly), time.Hour), eraseAfter(t, w.instance(plainly), 2*time.Hour)); err != nil {
							t.Error(err)
						}
					})
				}
				return write()
			})
			if writer == "flush" {
				check(t, slow.Stage(t.Context(), b))
				check(t, slow.flushAll(t.Context(), everyShard))
			} else {
				w.archive(t, b)
				b = w.erase(t, b, 0)
				check(t, eraseAfter(t, slow, 0))
			}
			w.holds(t, b)
		})
	}
}

func TestBatchReplayedAfterAnErasureKeepsOtherClicksOnce(t *testing.T) {
	w := newWorld(t)
	b := batch("s", "1", 12)
	var swaps atomic.Int64
	crashing := w.instance(func(_ string, write func() error) error {
		// The coverage, the checkpoint and one chunk are written.
		if swaps.Add(1) > 3 {
			return errFault
		}
		return write()
	})
	crashing.chunkBytes = 400
	if crashing.Stage(t.Context(), b) == nil || len(w.staged(t, "s")) != 1 {
		t.Fatal("the batch was not staged in part")
	}
	rest := w.erase(t, b, 0, 1, 11)

	a := w.instance(plainly)
	_, err := a.opts.Erasures.Sync(t.Context())
	check(t, err)
	check(t, a.Stage(t.Context(), b))
	isStaged := func(c click.Click) bool {
		return slices.ContainsFunc(w.staged(t, "s"), func(d store.Document) bool { return bytes.Contains(d.Body, []byte(c.Link.Code)) })
	}
	if !isStaged(b.Clicks[0]) || isStaged(b.Clicks[11]) {
		t.Error("only the click from before the erasure should be staged")
	}
	check(t, a.blankStaged(t.Context()))
	if isStaged(b.Clicks[0]) {
		t.Error("an erased click is still staged")
	}
	check(t, a.flushAll(t.Context(), everyShard))
	w.holds(t, rest)
}

func TestDamagedFileDoesNotStopAPassButANewerOneDoes(t *testing.T) {
	w := newWorld(t)
	b := batch("s", "1", 4)
	w.archive(t, b)
	b = w.erase(t, b, 0)
	var newer bytes.Buffer
	check(t, parquet.Write(&newer, []firstRow{{Code: "s-1-0"}}, parquet.KeyValueMetadata(versionKey, "3")))
	odd := filepath.Join(w.dir, "day=2020-01-01", newFileName(midnight))
	check(t, os.Mkdir(filepath.Dir(odd), 0o700))

	check(t, os.WriteFile(odd, newer.Bytes(), 0o600))
	if err := eraseAfter(t, w.instance(plainly), 0); !errors.Is(err, envelope.ErrNewer) {
		t.Errorf("a newer file gave %v", err)
	}
	check(t, os.WriteFile(odd, newer.Bytes()[:20], 0o600))
	check(t, eraseAfter(t, w.instance(plainly), time.Hour))
	check(t, os.Remove(odd))
	w.holds(t, b)
}

// The pass ends before the merged file exists, and the merging instance dies before it looks at the erasures again.
func TestErasedClicksLeaveAMergedFileWhoseWriterDied(t *testing.T) {
	w := newWorld(t)
	first, second := batch("s", "1", 4), batch("s", "2", 4)
	w.archive(t, first, second)
	dying := w.instance(func(kind string, write func() error) error {
		if kind != "put" {
			return write()
		}
		first = w.erase(t, first, 0)
		return errors.Join(eraseAfter(t, w.instance(plainly), 0), write(), errFault)
	})
	if err := mergeAll(t.Context(), dying); !errors.Is(err, errFault) {
		t.Fatalf("the merge gave %v", err)
	}
	check(t, mergeAll(t.Context(), w.instance(plainly)))
	w.holds(t, first, second)
}

func TestMissingDirectoryIsNotTakenForAnEmptyArchive(t *testing.T) {
	w := newWorld(t)
	b := batch("s", "1", 4)
	w.archive(t, b)
	b = w.erase(t, b, 0)
	a, away := w.instance(plainly), filepath.Join(t.TempDir(), "away")
	check(t, os.Rename(w.dir, away))
	if err := a.Read(t.Context(), func(*View) error { return nil }); !errors.Is(err, ErrDown) {
		t.Errorf("a read gave %v", err)
	}
	if err := eraseAfter(t, a, 0); err == nil {
		t.Error("the pass succeeded")
	}
	check(t, os.Rename(away, w.dir))
	check(t, eraseAfter(t, a, time.Hour))
	w.holds(t, b)
}
