package rawclicks

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/analytics/internal/count"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/stream"
)

const defaultHost = "sho.example"

var (
	quiet    = slog.New(slog.DiscardHandler)
	midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	agents   = useragent.New()
	allOfW1  = Query{Links: clickquery.Links{Workspace: "w1"}, To: math.MaxInt64}
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// region is a store and an archive's directory.
type region struct {
	*Reader

	name, dir string
	stores    store.Stores
	erasures  *erasures.Log
	batches   int
}

func newRegion(t testing.TB, name string) *region {
	db, err := embedded.Open(t.TempDir(), quiet)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	r := &region{name: name, dir: t.TempDir(), stores: db.Stores()}
	r.erasures = erasures.NewLog(erasures.Options{State: r.stores.State, Log: quiet})
	r.start(t)
	return r
}

// start makes a new instance, as a restart does.
func (r *region) start(t testing.TB) {
	target, err := archive.OpenTarget(t.Context(), r.dir, quiet)
	check(t, err)
	r.Reader = New(Options{Counters: r.stores.Counters, MaxRows: math.MaxInt64, Archive: archive.New(archive.Options{
		Origin: clickfile.Origin{Describe: agents.Describe, DefaultHost: defaultHost, Region: r.name},
		Target: target, State: r.stores.State, Erasures: r.erasures, RequestScrub: r.stores.RequestScrub, Log: quiet,
		RegisteredDomains: func(context.Context) ([]string, error) { return []string{"go.example"}, nil },
	})})
}

func (r *region) nextBatch(clicks []click.Click) stream.Batch {
	r.batches++
	return stream.Batch{Shard: "s", Position: fmt.Sprintf("%06d", r.batches), Clicks: clicks}
}

func (r *region) stage(t testing.TB, clicks []click.Click) {
	check(t, r.opts.Archive.Stage(t.Context(), r.nextBatch(clicks)))
}

func (r *region) count(t testing.TB, clicks []click.Click) {
	check(t, count.NewCounter(count.Options{
		Counters: r.stores.Counters, Agents: agents, Region: r.name,
		Compactor: count.NewCompactor(r.stores.Counters, quiet), Counted: func(*clickstats.Batch) {},
	}).Apply(t.Context(), r.nextBatch(clicks)))
}

// flush writes the staged clicks to files, which a stopping archive does.
func (r *region) flush(t testing.TB) {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	check(t, r.opts.Archive.Run(stopped))
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// randomClicks returns clicks in the two days around midnight.
func randomClicks(random *rand.Rand, n int) []click.Click {
	clicks := make([]click.Click, n)
	for i := range clicks {
		clicks[i] = click.Click{
			At:        midnight.UnixMilli() + random.Int64N(48*3600_000) - 24*3600_000,
			Workspace: pick(random, "w0", "w1", "w1", "w1", "w2"), Link: randomLink(random), Visitor: random.Uint64N(3000),
			Agent: pick(random, "", "Twitterbot/1.0", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
				"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1"),
			Referrer: pick(random, "", "news.example", fmt.Sprint("r", random.IntN(20_000), ".example")),
			Country:  pick(random, "", "DE", "FR"), Variant: pick(random, "", "https://a.example/", "https://A.example/"),
			Campaign: pick(random, "", "spring", "Spring", "früh"),
		}
	}
	return clicks
}

func randomLink(random *rand.Rand) link.Ref {
	return link.Ref{Domain: pick(random, "", "", "go.example"), Code: fmt.Sprint(pick(random, "a", "Z", "ü"), random.IntN(1+random.IntN(300)))}
}
