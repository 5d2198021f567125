package importedclicks

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

var quiet = slog.New(slog.DiscardHandler)

// fixture is a real store whose lists can be counted, held up and failed.
type fixture struct {
	store.Links

	t     *testing.T
	state store.Documents
	lists atomic.Int64
	// hold keeps a list of live links from returning while it is locked.
	hold    sync.RWMutex
	held    atomic.Int64
	failing atomic.Bool
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	db, err := embedded.Open(t.TempDir(), quiet)
	standintest.Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &fixture{Links: db.Stores().Links, t: t, state: db.Stores().State}
}

func (f *fixture) List(ctx context.Context, q store.ListQuery) (store.Page, error) {
	f.lists.Add(1)
	if f.failing.Load() {
		return store.Page{}, store.ErrIndexing
	}
	page, err := f.Links.List(ctx, q)
	if !q.Bin {
		f.held.Add(1)
		f.hold.RLock()
		defer f.hold.RUnlock()
	}
	return page, err
}

// instance returns the counter of another instance of create. Unless change says otherwise, its callers always wait.
func (f *fixture) instance(change func(*limits)) *Counter {
	c := New(f, f.state, quiet)
	c.limits.waitTime = time.Hour
	if change != nil {
		change(&c.limits)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = c.Run(f.t.Context()) })
	f.t.Cleanup(running.Wait)
	return c
}

func (f *fixture) add(through *Counter, code, campaign string, clicks int64) link.Link {
	f.t.Helper()
	now := link.TruncateTime(time.Now())
	l, err := f.Insert(f.t.Context(), link.Link{
		Ref: link.Ref{Code: code}, Kind: link.Exact, Workspace: "w", Version: 1, CreatedAt: now, UpdatedAt: now, CreateToken: link.NewToken(),
		Settings: link.Settings{URL: "https://example.com/", Campaign: campaign}, Import: link.Import{At: now, Version: 1, Clicks: clicks},
	})
	standintest.Check(f.t, errors.Join(err, through.Changed(f.t.Context(), store.Change{After: l})))
	return l
}

func (f *fixture) wantTotal(c *Counter, want int64) *Sums {
	f.t.Helper()
	sums, err := c.Sums(f.t.Context(), "w")
	standintest.Check(f.t, err)
	if sums.Total() != want {
		f.t.Errorf("the total is %d, want %d", sums.Total(), want)
	}
	return sums
}

func TestSumsAreCountedAgainOnlyAfterAWriteThatChangesThem(t *testing.T) {
	f := newFixture(t)
	writer, reader := f.instance(nil), f.instance(nil)
	l := f.add(writer, "a", "spring", 5)
	f.wantTotal(reader, 5)

	lists, retitled := f.lists.Load(), l
	retitled.Title = "another"
	standintest.Check(t, writer.Changed(t.Context(), store.Change{Before: l, After: retitled}))
	f.add(writer, "b", "spring", 0)
	f.wantTotal(reader, 5)
	if n := f.lists.Load() - lists; n > 0 {
		t.Errorf("sums that had not changed cost %d lists", n)
	}

	f.add(writer, "c", "", 7)
	f.wantTotal(reader, 12)
}

func TestCountThatAWriteOvertookIsNotTheAnswer(t *testing.T) {
	f := newFixture(t)
	c := f.instance(func(l *limits) { l.waitTime = time.Millisecond })
	f.add(c, "a", "", 5)
	f.hold.Lock()
	if _, err := c.Sums(t.Context(), "w"); !errors.Is(err, ErrCounting) {
		t.Errorf("a slow count gave %v, want ErrCounting", err)
	}
	eventually.True(t, "the count to have read the links", func() bool { return f.held.Load() > 0 })
	f.add(c, "b", "", 7)
	f.hold.Unlock()
	eventually.True(t, "the sums", func() bool {
		_, err := c.Sums(t.Context(), "w")
		return err == nil
	})
	f.wantTotal(c, 12)
}

func TestNobodyWaitsForACountOfManyLinks(t *testing.T) {
	f := newFixture(t)
	c := f.instance(func(l *limits) { l.waitLinks = 0 })
	l := f.add(c, "a", "", 5)
	l.Version, l.DeletedAt, l.LastWrite.Token = 2, l.CreatedAt, link.NewToken()
	standintest.Check(t, f.Replace(t.Context(), l))
	f.hold.Lock()
	defer f.hold.Unlock()
	if _, err := c.Sums(t.Context(), "w"); !errors.Is(err, ErrCounting) {
		t.Errorf("got %v, want ErrCounting", err)
	}
}

func TestFailedCountIsTriedAgainAfterAPause(t *testing.T) {
	f := newFixture(t)
	patient, eager := f.instance(func(l *limits) { l.retryAfter = time.Hour }), f.instance(func(l *limits) { l.retryAfter = -time.Hour })
	f.add(eager, "a", "", 5)
	wantFailure := func(c *Counter) {
		t.Helper()
		if _, err := c.Sums(t.Context(), "w"); !errors.Is(err, store.ErrIndexing) {
			t.Errorf("got %v, want the store's error", err)
		}
	}
	f.failing.Store(true)
	wantFailure(patient)
	wantFailure(eager)
	f.failing.Store(false)
	wantFailure(patient)
	f.wantTotal(eager, 5)
}

func TestSumsStayWithinTheirLimits(t *testing.T) {
	f := newFixture(t)
	c := f.instance(func(l *limits) { l.campaigns = 1 })
	f.add(c, "a", "spring", math.MaxInt64)
	if clicks, known := f.wantTotal(c, maxSum).Campaign("none"); clicks != 0 || !known {
		t.Errorf("a campaign without imported clicks has %d, known: %v", clicks, known)
	}
	f.add(c, "b", "autumn", math.MaxInt64)
	sums := f.wantTotal(c, maxSum)
	_, spring := sums.Campaign("spring")
	if _, autumn := sums.Campaign("autumn"); spring == autumn {
		t.Errorf("with room for one campaign, both are known: %v", spring)
	}
}
