package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/stream"
	"github.com/kurz-links/kurz/services/internal/stream/streamtest"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openLog(t testing.TB, dir string) *Log {
	t.Helper()
	l, err := Open(dir, quiet)
	must(t, err)
	t.Cleanup(func() { must(t, l.Close(context.Background())) })
	return l
}

// at returns a click that tests know by its time.
func at(n int64) []click.Click { return []click.Click{{At: n, Link: link.Ref{Code: "code"}}} }

// publish writes a record for each time.
func publish(t *testing.T, l *Log, times ...int64) {
	t.Helper()
	for _, n := range times {
		_, err := l.Publish(at(n))
		must(t, err)
	}
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// wantDrained consumes all that is in l, and returns its batches.
func wantDrained(t *testing.T, l *Log, want ...int64) (batches []stream.Batch) {
	t.Helper()
	var got []int64
	must(t, l.Consume(ended(), func(_ context.Context, b stream.Batch) error {
		for _, c := range b.Clicks {
			got = append(got, c.At)
		}
		b.Clicks = slices.Clone(b.Clicks)
		batches = append(batches, b)
		return nil
	}))
	if !slices.Equal(got, want) {
		t.Fatalf("got the clicks %v, want %v", got, want)
	}
	return batches
}

func segmentFiles(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"+segmentSuffix))
	must(t, err)
	return paths
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, change(data), 0o600))
}

func flip(offsets ...int64) func([]byte) []byte {
	return func(data []byte) []byte {
		for _, offset := range offsets {
			data[offset] ^= 0x10
		}
		return data
	}
}

// crashCopy returns a copy of dir as a killed process would leave it.
func crashCopy(t *testing.T, dir string) string {
	t.Helper()
	to := t.TempDir()
	for _, path := range append(segmentFiles(t, dir), filepath.Join(dir, cursorFile)) {
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(to, filepath.Base(path)), data, 0o600))
	}
	return to
}

// countBadRecords returns a reading of l's metric.
func countBadRecords(t *testing.T, l *Log) func() int64 {
	reader := sdkmetric.NewManualReader()
	counter, err := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("test").Int64Counter("bad")
	must(t, err)
	l.metrics.badRecords = counter
	return func() (n int64) {
		var data metricdata.ResourceMetrics
		must(t, reader.Collect(t.Context(), &data))
		for _, scope := range data.ScopeMetrics {
			n += scope.Metrics[0].Data.(metricdata.Sum[int64]).DataPoints[0].Value
		}
		return n
	}
}

func TestConformance(t *testing.T) {
	for name, segmentBytes := range map[string]int64{"OneSegment": defaultLimits.segmentBytes, "ManySegments": 1} {
		t.Run(name, func(t *testing.T) {
			streamtest.Run(t, func(t *testing.T) streamtest.Backend {
				var l *Log
				dir := t.TempDir()
				return streamtest.Backend{
					NewPublisher: func(t *testing.T) stream.Publisher {
						l = openLog(t, dir)
						l.limits.interval, l.limits.segmentBytes = time.Millisecond, segmentBytes
						return l
					},
					NewConsumer: func(*testing.T) stream.Consumer { return l },
				}
			})
		})
	}
}

func TestBatchesArePacedUnlessBehindAndDrainedAtTheEnd(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		l := openLog(t, dir)
		l.limits.batchClicks = 2
		publish(t, l, 1, 2, 3, 4, 5)
		var (
			got      []string
			consumer sync.WaitGroup
		)
		start := time.Now()
		ctx, cancel := context.WithCancel(t.Context())
		consumer.Go(func() {
			if err := l.Consume(ctx, func(_ context.Context, b stream.Batch) error {
				got = append(got, fmt.Sprint(len(b.Clicks), " at ", time.Since(start)))
				return nil
			}); err != nil {
				t.Error(err)
			}
		})
		synctest.Wait()
		publish(t, l, 6)
		time.Sleep(600 * time.Millisecond)
		publish(t, l, 7, 8, 9)
		must(t, l.Close(ctx))
		if _, err := Open(dir, quiet); err == nil {
			t.Error("the directory was unlocked under a running consumer")
		}
		cancel()
		consumer.Wait()
		if want := []string{"2 at 0s", "2 at 0s", "1 at 0s", "1 at 500ms", "2 at 600ms", "1 at 600ms"}; !slices.Equal(got, want) {
			t.Errorf("got the batches %q, want %q", got, want)
		}
		if dropped, err := l.Publish(at(10)); dropped != 1 || !errors.Is(err, errClosed) {
			t.Errorf("Publish after Close: %d, %v", dropped, err)
		}
	})
	if left := segmentFiles(t, dir); len(left) > 0 {
		t.Errorf("consumed segments remain: %v", left)
	}
	wantDrained(t, openLog(t, dir))
}

func TestDrainIsBoundedInTime(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		l, start := openLog(t, dir), time.Now()
		publish(t, l, 1)
		must(t, l.Consume(ended(), func(ctx context.Context, _ stream.Batch) error {
			<-ctx.Done()
			return ctx.Err()
		}))
		if took := time.Since(start); took != defaultLimits.drain {
			t.Errorf("stopping took %v", took)
		}
		wantDrained(t, l, 1)
	})
}

func TestCrashDuringApplyReplaysTheSameBatch(t *testing.T) {
	l := openLog(t, t.TempDir())
	publish(t, l, 1, 2)
	var (
		first stream.Batch
		dir   string
	)
	must(t, l.Consume(ended(), func(_ context.Context, b stream.Batch) error {
		if dir == "" {
			publish(t, l, 3)
			first, dir = b, crashCopy(t, l.dir)
		}
		return nil
	}))
	// Either copy of the cursor is enough.
	for _, damaged := range []int64{3, cursorDistance + 3} {
		copied := crashCopy(t, dir)
		rewrite(t, filepath.Join(copied, cursorFile), flip(damaged))
		again := wantDrained(t, openLog(t, copied), 1, 2, 3)[0]
		if again.Shard != first.Shard || again.Position != first.Position || len(again.Clicks) != 2 {
			t.Fatalf("got %v, want batch %s of %s with two clicks", again, first.Position, first.Shard)
		}
	}
}

func TestTornTailIsCutAndPositionsGoOn(t *testing.T) {
	l := openLog(t, t.TempDir())
	publish(t, l, 1)
	first := wantDrained(t, l, 1)[0]
	publish(t, l, 2)
	whole := l.size()
	publish(t, l, 3)
	for _, tear := range []func([]byte) []byte{
		func(data []byte) []byte { return data[:whole+1] },
		func(data []byte) []byte { return data[:whole+frameHeader] },
		func(data []byte) []byte { return data[:len(data)-1] },
		func(data []byte) []byte { return append(data[:whole], make([]byte, 4096)...) },
	} {
		dir := crashCopy(t, l.dir)
		rewrite(t, segmentFiles(t, dir)[0], tear)
		reopened := openLog(t, dir)
		bad := countBadRecords(t, reopened)
		publish(t, reopened, 4)
		if next := wantDrained(t, reopened, 2, 4)[0]; next.Position <= first.Position || bad() != 0 {
			t.Fatalf("position %s follows %s, with %d bad records", next.Position, first.Position, bad())
		}
	}
}

func TestDamagedRecordIsSetAside(t *testing.T) {
	for name, offset := range map[string]int64{"length": 3, "checksum": 5, "record": frameHeader + 4} {
		t.Run(name, func(t *testing.T) {
			l := openLog(t, t.TempDir())
			publish(t, l, 1)
			start := l.size()
			publish(t, l, 2)
			end := l.size()
			publish(t, l, 3)
			must(t, l.Close(t.Context()))
			var want []byte
			rewrite(t, l.segmentPath(1), func(data []byte) []byte {
				want = flip(2, start+offset)(data)[start:end] // The segment's header too.
				return data
			})

			l = openLog(t, l.dir)
			bad := countBadRecords(t, l)
			must(t, l.Consume(ended(), func(context.Context, stream.Batch) error { return errors.New("not now") }))
			if bad() != 1 {
				t.Errorf("counted %d bad records over several tries, want 1", bad())
			}
			wantDrained(t, l, 1, 3)
			kept, err := os.ReadFile(filepath.Join(l.dir, badDir, fmt.Sprintf("%016x-%d", 1, start)))
			if err != nil || !bytes.Equal(kept, want) {
				t.Errorf("kept %x, %v; want %x", kept, err, want)
			}
		})
	}
}

func TestLostSegmentsDoNotStopTheLog(t *testing.T) {
	l := openLog(t, t.TempDir())
	l.limits.segmentBytes = 1
	bad := countBadRecords(t, l)
	publish(t, l, 1, 2, 3)
	must(t, os.Remove(l.segmentPath(1)))
	must(t, os.Truncate(l.segmentPath(2), segmentHeader+2))
	if wantDrained(t, l, 3); bad() != 2 {
		t.Errorf("counted %d bad records, want 2", bad())
	}
}

func TestOpenRefusesWhatItCannotTrust(t *testing.T) {
	l := openLog(t, t.TempDir())
	publish(t, l, 1)
	newer := func(size int64) func([]byte) []byte {
		return func(data []byte) []byte {
			copy(data, envelope.Seal(formatVersion+1, data[1:size-envelope.Overhead+1]))
			return data
		}
	}
	info, err := os.Stat(filepath.Join(l.dir, cursorFile))
	must(t, err)
	for _, c := range []struct {
		file   string
		change func([]byte) []byte
		want   error
	}{
		{filepath.Base(l.segmentPath(1)), newer(segmentHeader), envelope.ErrNewer},
		{cursorFile, newer(info.Size() - cursorDistance), envelope.ErrNewer},
		{cursorFile, flip(3, cursorDistance+3), envelope.ErrDamaged},
	} {
		dir := crashCopy(t, l.dir)
		rewrite(t, filepath.Join(dir, c.file), c.change)
		if _, err := Open(dir, quiet); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.file, err, c.want)
		}
	}
}

func TestFullLogDropsUntilItIsConsumed(t *testing.T) {
	l := openLog(t, t.TempDir())
	publish(t, l, 1, 2)
	l.limits.logBytes = l.size()
	if dropped, err := l.Publish(slices.Concat(at(3), at(4))); dropped != 2 || !errors.Is(err, errFull) {
		t.Fatalf("got %d, %v", dropped, err)
	}
	wantDrained(t, l, 1, 2)
	publish(t, l, 5)
	wantDrained(t, l, 5)
}

// faultyFile fails as a full disk does: part of the way through a write, or only at the sync.
type faultyFile struct {
	segmentFile
	failing *string
}

func (f faultyFile) Write(p []byte) (int, error) {
	if *f.failing == "write" {
		n, _ := f.segmentFile.Write(p[:len(p)/2])
		return n, syscall.ENOSPC
	}
	return f.segmentFile.Write(p)
}

func (f faultyFile) Sync() error {
	if *f.failing == "sync" {
		return syscall.ENOSPC
	}
	return f.segmentFile.Sync()
}

func TestFullDiskLosesNoEarlierRecord(t *testing.T) {
	for _, fault := range []string{"write", "sync"} {
		l, failing := openLog(t, t.TempDir()), ""
		l.writer.create = func(path string) (segmentFile, error) {
			f, err := createFile(path)
			return faultyFile{f, &failing}, err
		}
		publish(t, l, 1, 2)
		failing = fault
		for range 3 {
			if dropped, err := l.Publish(at(3)); dropped != 1 || !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("a failed %s: got %d, %v", fault, dropped, err)
			}
		}
		failing = ""
		publish(t, l, 4)
		if files := segmentFiles(t, l.dir); len(files) != 2 {
			t.Errorf("a failed %s left the files %v", fault, files)
		}
		wantDrained(t, openLog(t, crashCopy(t, l.dir)), 1, 2, 4)
		wantDrained(t, l, 1, 2, 4)
	}
}

// BenchmarkClick sends half a second of a busy edge through the log: 50,000 clicks,
// Zipf-distributed over 100,000 links.
func BenchmarkClick(b *testing.B) {
	l := openLog(b, b.TempDir())
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.01, 1, 99_999)
	clicks := make([]click.Click, 50_000)
	for i := range clicks {
		clicks[i] = click.Click{At: int64(i / 100), Link: link.Ref{Code: fmt.Sprintf("%011d", zipf.Uint64())}, Agent: fmt.Sprint("Mozilla/", i%20)}
	}
	for b.Loop() {
		for part := range slices.Chunk(clicks, 10_000) {
			_, err := l.Publish(part)
			must(b, err)
		}
		must(b, l.Consume(ended(), func(context.Context, stream.Batch) error { return nil }))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(clicks)), "ns/click")
}

func TestCountedClicksLeaveTheDiskOfAQuietServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		l := openLog(t, dir)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var counted atomic.Int64
		go func() {
			_ = l.Consume(ctx, func(_ context.Context, b stream.Batch) error {
				counted.Add(int64(len(b.Clicks)))
				return nil
			})
		}()
		for n := range int64(2) {
			publish(t, l, n)
			time.Sleep(defaultLimits.segmentAge / 2)
			if files := segmentFiles(t, dir); len(files) != 1 {
				t.Fatalf("a new segment gave the files %q", files)
			}
			time.Sleep(defaultLimits.segmentAge)
			if files := segmentFiles(t, dir); len(files) > 0 || counted.Load() != n+1 {
				t.Fatalf("%d clicks were counted, and %q remain", counted.Load(), files)
			}
		}
	})
}
