package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/stream"
)

var (
	quiet    = slog.New(slog.DiscardHandler)
	midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	errFault = errors.New("injected fault")
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inBubble is synctest.Test after two garbage collections, which empty every sync.Pool. Parquet pools
// its compressors, and their channels only work in the bubble that made them.
func inBubble(t *testing.T, test func(*testing.T)) {
	defer runtime.GC()
	defer runtime.GC()
	synctest.Test(t, test)
}

const versionKey = "kurz.archive.version"

// firstRow has the columns as the first release wrote them.
type firstRow struct {
	Time      int64  `parquet:"time,timestamp(millisecond)"`
	Workspace string `parquet:"workspace,dict"`
	Domain    string `parquet:"domain,dict"`
	Code      string `parquet:"code,dict"`
	Bot       bool   `parquet:"bot"`
	Visitor   uint64 `parquet:"visitor,optional"`
	Referrer  string `parquet:"referrer,optional,dict"`
	Country   string `parquet:"country,optional,dict"`
	Browser   string `parquet:"browser,optional,dict"`
	System    string `parquet:"system,optional,dict"`
	Device    string `parquet:"device,optional,dict"`
	Region    string `parquet:"region,dict"`
	Variant   string `parquet:"variant,optional,dict"`
}

// row has the documented columns.
type row struct {
	firstRow

	Campaign string `parquet:"campaign,optional,dict"`
}

// world is what instances share.
type world struct {
	state store.Documents
	dir   string
}

func newWorld(t *testing.T) world {
	db, err := embedded.Open(t.TempDir(), quiet)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return world{db.Stores().State, t.TempDir()}
}

// hook wraps each write to the store or the target.
type hook func(kind string, write func() error) error

type hooked struct {
	store.Documents
	around hook
}

func (h hooked) CompareAndSwap(ctx context.Context, old link.Token, d store.Document) error {
	return h.around("swap", func() error { return h.Documents.CompareAndSwap(ctx, old, d) })
}

func (h hooked) Delete(ctx context.Context, collection, id string, old link.Token) error {
	return h.around("delete", func() error { return h.Documents.Delete(ctx, collection, id, old) })
}

type hookedTarget struct {
	Target
	around hook
}

func (h hookedTarget) Put(ctx context.Context, folder, name string, data []byte) error {
	return h.around("put", func() error { return h.Target.Put(ctx, folder, name, data) })
}

func plainly(_ string, write func() error) error { return write() }

func (w world) instance(around hook) *Archive {
	return New(Options{
		Target: hookedTarget{directory(w.dir), around}, State: hooked{w.state, around},
		Log: quiet, NewStore: true,
		RegisteredDomains: func(context.Context) ([]string, error) { return []string{"go.example"}, nil },
		Erasures:          erasures.NewLog(erasures.Options{State: w.state, Log: quiet}), RequestScrub: func(context.Context) error { return nil },
		Origin: clickfile.Origin{DefaultHost: "sho.example", Region: "north", Describe: func(ua string) useragent.Description {
			if ua == "" {
				return useragent.Description{}
			}
			return useragent.Description{Bot: true, Browser: ua, Platform: useragent.Platform{System: "linux", Device: "desktop"}}
		}},
	})
}

// batch has n clicks with codes of their own, half of them on each side of midnight.
func batch(shard, position string, n int) stream.Batch {
	b := stream.Batch{Shard: shard, Position: position}
	for i := range n {
		b.Clicks = append(b.Clicks, click.Click{At: midnight.UnixMilli() + int64(n/2-1-i), Link: link.Ref{Code: fmt.Sprint(shard, "-", position, "-", i)}})
	}
	return b
}

func (w world) files(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(w.dir, "day=*", "*.parquet"))
	check(t, err)
	return paths
}

// holds checks that the files have each click of batches once, in its day, and nothing else.
func (w world) holds(t *testing.T, batches ...stream.Batch) {
	t.Helper()
	var got, want []string
	for _, path := range w.files(t) {
		rows, err := parquet.ReadFile[row](path)
		check(t, err)
		for _, r := range rows {
			got = append(got, filepath.Base(filepath.Dir(path))+" "+r.Code)
		}
	}
	for _, b := range batches {
		for _, c := range b.Clicks {
			want = append(want, "day="+time.UnixMilli(c.At).UTC().Format(time.DateOnly)+" "+c.Link.Code)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Fatalf("the files hold\n%q, want\n%q", got, want)
	}
}

func (w world) staged(t *testing.T, shard string) []store.Document {
	page, err := w.state.Range(t.Context(), chunksOf(shard), "", 1000)
	check(t, err)
	return page.Documents
}

func TestFileHasEveryColumnAndTheVersion(t *testing.T) {
	w := newWorld(t)
	a, at := w.instance(plainly), midnight.UnixMilli()
	check(t, a.Stage(t.Context(), stream.Batch{Shard: "s", Position: "1", Clicks: []click.Click{
		{At: at + 1, Link: link.Ref{Code: "bare"}},
		{
			At: at, Link: link.Ref{Domain: "go.example", Code: "Füll"}, Workspace: "w1", Agent: "Lynx",
			Visitor: math.MaxUint64, Referrer: "news.example", Country: "DE", Variant: "https://b.example/", Campaign: "spring",
		},
	}}))
	check(t, a.flushAll(t.Context(), everyShard))

	data, err := os.ReadFile(w.files(t)[0])
	check(t, err)
	rows, err := parquet.Read[row](bytes.NewReader(data), int64(len(data)))
	check(t, err)
	want := []row{
		{firstRow: firstRow{Time: at + 1, Domain: "sho.example", Code: "bare", Region: "north"}},
		{firstRow{at, "w1", "go.example", "Füll", true, math.MaxUint64, "news.example", "DE", "Lynx", "linux", "desktop", "north", "https://b.example/"}, "spring"},
	}
	if !slices.Equal(rows, want) {
		t.Errorf("got %+v, want %+v", rows, want)
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	if version, _ := file.Lookup("kurz.archive.version"); version != "2" {
		t.Errorf("the version is %q", version)
	}
}

// An instance dies at each of its writes in turn, either before the write or with its reply lost. Its
// successor uses another chunk size, and is given the batches again from the one that was in progress.
func TestCrashAtAnyWriteKeepsEachClickOnce(t *testing.T) {
	w := newWorld(t)
	for step := 0; ; step++ {
		w.dir = t.TempDir()
		shard := fmt.Sprint("s", step)
		// "1" is a prefix of "1 0", whose next byte is the lowest that a position may have.
		batches := []stream.Batch{batch(shard, "1", 8), batch(shard, "1 0", 2), batch(shard, "2", 4)}
		var writes atomic.Int64
		first := w.instance(func(_ string, write func() error) error {
			n, fatal := int(writes.Add(1))-1, step/2
			if n < fatal {
				return write()
			}
			if n == fatal && step%2 == 1 {
				_ = write()
			}
			return errFault
		})
		first.chunkBytes, first.fileClicks = 250, 5
		own := func(l store.Entry[checkpoint]) bool { return l.ID == shard }

		inHand, err := 0, error(nil)
		for i := 0; i < len(batches) && err == nil; i++ {
			inHand = i
			if err = first.Stage(t.Context(), batches[i]); err == nil && i != 1 {
				err = first.flushAll(t.Context(), own)
			}
		}

		second := w.instance(plainly)
		second.chunkBytes = 400
		if step%4 < 2 {
			check(t, second.flushAll(t.Context(), own))
		}
		for _, b := range batches[inHand:] {
			check(t, second.Stage(t.Context(), b))
		}
		check(t, second.flushAll(t.Context(), own))
		w.holds(t, batches...)
		if left := w.staged(t, shard); len(left) > 0 {
			t.Fatalf("step %d leaves %d chunks", step, len(left))
		}
		if err == nil {
			if step < 30 {
				t.Fatalf("only %d faults were tried", step)
			}
			return
		}
	}
}

func TestStalledInstanceDoesNoHarmWhenItWakes(t *testing.T) {
	for _, stallAt := range []string{"swap", "put", "delete"} {
		t.Run(stallAt, func(t *testing.T) {
			w := newWorld(t)
			early, late := batch("s", "1", 4), batch("s", "2", 4)
			rival := w.instance(plainly)
			check(t, rival.Stage(t.Context(), early))
			var once sync.Once
			stalled := w.instance(func(kind string, write func() error) (err error) {
				if kind == stallAt {
					once.Do(func() { err = errors.Join(rival.Stage(t.Context(), late), rival.flushAll(t.Context(), everyShard)) })
				}
				return errors.Join(err, write())
			})
			check(t, stalled.flushAll(t.Context(), everyShard))
			check(t, stalled.Stage(t.Context(), early))
			check(t, stalled.flushAll(t.Context(), everyShard))
			w.holds(t, early, late)
		})
	}
}

func TestOldViewOfASealDoesNotEmptyItsFile(t *testing.T) {
	w, b := newWorld(t), batch("s", "1", 4)
	failing := w.instance(func(kind string, write func() error) error {
		if kind == "put" {
			return errFault
		}
		return write()
	})
	check(t, failing.Stage(t.Context(), b))
	if err := failing.flushAll(t.Context(), everyShard); !errors.Is(err, errFault) {
		t.Fatal(err)
	}
	a := w.instance(plainly)
	old, err := a.checkpoints.Get(t.Context(), "s")
	check(t, err)
	check(t, a.flushAll(t.Context(), everyShard))
	// As if the other chunks had been deleted first.
	check(t, a.Stage(t.Context(), stream.Batch{Shard: "s", Position: "1", Clicks: b.Clicks[:1]}))
	check(t, a.flush(t.Context(), old))
	w.holds(t, b)
}

func TestDamagedChunkHoldsUpNoOther(t *testing.T) {
	w := newWorld(t)
	a, good := w.instance(plainly), batch("s", "2", 4)
	check(t, errors.Join(a.Stage(t.Context(), batch("s", "1", 4)), a.Stage(t.Context(), good)))
	chunk := w.staged(t, "s")[0]
	old := chunk.Token
	chunk.Token = link.NewToken()
	chunk.Body[len(chunk.Body)/2]++
	check(t, w.state.CompareAndSwap(t.Context(), old, chunk))
	check(t, a.flushAll(t.Context(), everyShard))
	w.holds(t, good)
}

func TestRunWritesAFileAMinuteThroughAnOutageAndAtTheStop(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := newWorld(t)
		var down atomic.Bool
		a := w.instance(func(kind string, write func() error) error {
			if kind == "put" && down.Load() {
				return errFault
			}
			return write()
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { _ = a.Run(ctx) })
		var kept []stream.Batch
		clickFor := func(d time.Duration) {
			for range d / (3 * time.Second) {
				b := batch("s", fmt.Sprintf("%04d", len(kept)), 1)
				check(t, a.Stage(ctx, b))
				kept = append(kept, b)
				time.Sleep(3 * time.Second)
			}
		}

		clickFor(3 * time.Minute)
		time.Sleep(time.Minute + pollInterval)
		synctest.Wait()
		w.holds(t, kept...)
		if n := len(w.files(t)); n > 5 {
			t.Errorf("%d files in four minutes", n)
		}

		down.Store(true)
		clickFor(2 * time.Minute)
		if a.failures.Load() == 0 {
			t.Error("the outage is not in the metric")
		}
		down.Store(false)
		time.Sleep(time.Minute + pollInterval)
		synctest.Wait()
		w.holds(t, kept...)

		clickFor(12 * time.Second)
		stop()
		running.Wait()
		w.holds(t, kept...)
		if got := a.written.Load(); got != int64(len(kept)) {
			t.Errorf("the metric has %d clicks of %d", got, len(kept))
		}
	})
}

func TestOpenTargetRefusesWhatItCannotUse(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("file", nil, 0o600))
	wants := map[string]string{"file": "can't be made", "file/below": "can't be made"}
	for _, bad := range []string{"s3://", "s3:/bucket", "s3:bucket", "s3:///prefix", "gs://bucket/x", "s3://id:secret@bucket/x", "s3://bucket/x?region=y"} {
		wants[bad] = "must be a directory or s3://"
	}
	for _, location := range slices.Sorted(maps.Keys(wants)) {
		_, err := OpenTarget(t.Context(), location, quiet)
		if err == nil || !strings.Contains(err.Error(), wants[location]) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", location, err)
		}
	}
}

func TestPutClearsOnlyAbandonedDrafts(t *testing.T) {
	d := directory(t.TempDir())
	old, err := d.writeTemp(nil)
	check(t, err)
	live, err := d.writeTemp(nil)
	check(t, err)
	foreign, past := filepath.Join(string(d), ".kurz-notes.tmp"), time.Now().Add(-2*time.Hour)
	check(t, errors.Join(os.WriteFile(foreign, nil, 0o600), os.Chtimes(foreign, past, past), os.Chtimes(old, past, past)))
	check(t, d.Put(t.Context(), "folder", "name", nil))
	for path, want := range map[string]bool{old: false, live: true, foreign: true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}
