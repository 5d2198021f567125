//go:build unix

package analytics

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/count"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/analytics/internal/hotlinks"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// crowd makes clicks, each by a new visitor, from 200 agents, 2,000 referrers and 200 countries,
// all under Zipf 1.0.
type crowd struct {
	random                       *rand.Rand
	agents, referrers, countries []string
}

func numbered(format string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

func newCrowd() *crowd {
	return &crowd{
		random: rand.New(rand.NewPCG(1, 1)),
		agents: slices.Concat(
			numbered("Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36", 5),
			numbered("Mozilla/5.0 (iPhone; CPU iPhone OS 18_%d like Mac OS X) AppleWebKit/605.1.15 Version/18.0 Mobile/15E148 Safari/604.1", 45),
			numbered("Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/%d.0", 150)),
		referrers: numbered("site%d.example", 2000),
		countries: numbered("%02X", 200),
	}
}

func (c *crowd) pick(names []string) string {
	return names[int(math.Pow(float64(len(names)+1), c.random.Float64()))-1]
}

func (c *crowd) click(code string) click.Click {
	return click.Click{Link: link.Ref{Code: code}, Workspace: "w", Agent: c.pick(c.agents), Referrer: c.pick(c.referrers), Country: c.pick(c.countries)}
}

// counting is the service's path from a batch to the embedded store.
type counting struct {
	db      *embedded.DB
	counter *count.Counter
	batches int
}

func openCounting(b *testing.B, dir string) *counting {
	quiet := slog.New(slog.DiscardHandler)
	db, err := embedded.Open(dir, quiet)
	check(b, err)
	s := db.Stores()
	return &counting{db: db, counter: count.NewCounter(count.Options{
		Counters: s.Counters, Agents: useragent.New(), Region: "local",
		Compactor: count.NewCompactor(s.Counters, quiet), Counted: hotlinks.New(s.State, quiet).Record,
	})}
}

// apply gives the clicks new visitors and times from start on, a step apart.
func (c *counting) apply(b *testing.B, clicks []click.Click, start time.Time, step time.Duration) {
	c.batches++
	for i := range clicks {
		clicks[i].At, clicks[i].Visitor = start.UnixMilli()+(time.Duration(i)*step).Milliseconds(), uint64(c.batches<<32+i)
	}
	check(b, c.counter.Apply(b.Context(), stream.Batch{Shard: "s", Position: fmt.Sprintf("%09d", c.batches), Clicks: clicks}))
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCount counts 5 million clicks on 100,000 links under Zipf 1.0, at a simulated 100,000
// a second. It goes by the CPU time of the whole process, until the store is closed.
func BenchmarkCount(b *testing.B) {
	b.Run("varied", func(b *testing.B) { benchmarkCount(b, newCrowd()) })
	b.Run("one-agent", func(b *testing.B) {
		people := newCrowd()
		people.agents, people.referrers, people.countries = people.agents[:1], []string{""}, []string{""}
		benchmarkCount(b, people)
	})
}

func benchmarkCount(b *testing.B, people *crowd) {
	const total, batch = 5_000_000, 50_000
	codes := numbered("%011d", 100_000)
	people.random.Shuffle(len(codes), func(i, j int) { codes[i], codes[j] = codes[j], codes[i] })
	clicks := make([]click.Click, 10*batch)
	for i := range clicks {
		clicks[i] = people.click(people.pick(codes))
	}
	began, rounds := cpuTime(b), 0
	for ; b.Loop(); rounds++ {
		c := openCounting(b, b.TempDir())
		for n := 0; n < total; n += batch {
			const step = 10 * time.Microsecond
			c.apply(b, clicks[n%len(clicks):][:batch], noon.Add(time.Duration(n)*step), step)
		}
		check(b, c.db.Close())
	}
	seconds := (cpuTime(b) - began).Seconds() / float64(rounds*total)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1/seconds, "clicks/CPU-s")
	b.ReportMetric(seconds*1e9, "CPU-ns/click")
}

// BenchmarkQuery asks in turn about a link with 10,000 clicks and one with 10 million, both spread
// over 30 days and compacted as usual. It reports median times, from request to encoded reply.
func BenchmarkQuery(b *testing.B) {
	const period, batch = 30 * 24 * time.Hour, 10_000
	dir, people, start := b.TempDir(), newCrowd(), noon.Add(-period)
	c := openCounting(b, dir)
	server := &statsServer{owners: newOwners(nil), erasures: erasures.NewLog(erasures.Options{}), now: func() time.Time { return noon }}
	sizes := map[string]int{"small": 10_000, "large": 10_000_000}
	for code, total := range sizes {
		server.owners.known.Set(ownerKey{code: code}, &peerv1.FindOwnerResponse{Code: code, Workspace: "w"})
		clicks, step := make([]click.Click, batch), period/time.Duration(total)
		for i := range clicks {
			clicks[i] = people.click(code)
			clicks[i].Workspace = ""
		}
		for n := 0; n < total; n += batch {
			c.apply(b, clicks, start.Add(time.Duration(n)*step), step)
		}
	}
	// Closing folds.
	check(b, c.db.Close())
	c = openCounting(b, dir)
	defer c.db.Close()
	server.regions = regions.New("local", c.db.Stores().Counters, nil)
	ctx := auth.WithCaller(context.WithoutCancel(b.Context()), auth.Caller{Workspace: "w"})
	for code := range sizes {
		check(b, c.db.Stores().Counters.Compact(ctx, store.Subject{Link: link.Ref{Code: code}}, clickstats.MinuteOf(noon)-2*clickstats.Day))
	}

	for _, window := range []struct {
		name string
		from *timestamppb.Timestamp
	}{{"all-time", nil}, {"30-days", timestamppb.New(start)}} {
		b.Run(window.name, func(b *testing.B) {
			times := map[string][]float64{}
			for range 200 * b.N {
				for code, total := range sizes {
					began := time.Now()
					stats, err := server.GetLinkStats(ctx, &kurzv1.GetLinkStatsRequest{Code: code, From: window.from, TimeZone: "Asia/Kolkata"})
					check(b, err)
					_, err = proto.Marshal(stats)
					times[code] = append(times[code], time.Since(began).Seconds()*1e6)
					if check(b, err); stats.GetClicks() != int64(total) || math.Abs(float64(stats.GetVisitors())/float64(total)-1) > 0.02 {
						b.Fatalf("%d clicks by %d visitors, want %d", stats.GetClicks(), stats.GetVisitors(), total)
					}
				}
			}
			median := func(code string) float64 { return slices.Sorted(slices.Values(times[code]))[len(times[code])/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median("small"), "µs-10k")
			b.ReportMetric(median("large"), "µs-10M")
			b.ReportMetric(median("large")/median("small"), "10M/10k")
		})
	}
}
