package misses

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/pathtally"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	ours  = pathtally.Domain{Workspace: "ws1", Name: "go.example"}
	// The id of this workspace starts with that of the other.
	theirs = pathtally.Domain{Workspace: "ws12", Name: "their.example"}
)

// meteredState counts the bytes that are written to it, and can refuse them.
type meteredState struct {
	store.Documents

	written atomic.Int64
	full    atomic.Bool
}

func (s *meteredState) CompareAndSwap(ctx context.Context, old link.Token, d store.Document) error {
	if s.full.Load() {
		return store.ErrDiskFull
	}
	s.written.Add(int64(len(d.Body)))
	return s.Documents.CompareAndSwap(ctx, old, d)
}

func (s *meteredState) ids(t *testing.T) (ids []string) {
	page, err := s.Range(t.Context(), collection, "", 1000)
	standintest.Check(t, err)
	for _, d := range page.Documents {
		ids = append(ids, d.ID)
	}
	return ids
}

func newState(t *testing.T) *meteredState {
	db, err := embedded.Open(t.TempDir(), quiet)
	standintest.Check(t, err)
	t.Cleanup(func() { standintest.Check(t, db.Close()) })
	return &meteredState{Documents: db.Stores().State}
}

func noneErased(string) bool { return false }

func tallyOf(paths ...string) *pathtally.Tally {
	tally := new(pathtally.Tally)
	for _, path := range paths {
		tally.Add([]byte(path))
	}
	return tally
}

func wantVisits(t *testing.T, s *Store, d pathtally.Domain, want map[string]int64) {
	t.Helper()
	tallies, err := s.Read(t.Context(), []pathtally.Domain{d})
	standintest.Check(t, err)
	if got := maps.Collect(tallies[0].All()); !maps.Equal(got, want) {
		t.Errorf("%v has %v, want %v", d, got, want)
	}
}

func stop(t *testing.T, s *Store) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Run(ended); err != nil {
		t.Error(err)
	}
}

func TestInstancesAddUpAndWriteNothingWhenIdle(t *testing.T) {
	state := newState(t)
	var instances sync.WaitGroup
	for range 4 {
		instances.Go(func() {
			s := New(state, noneErased, quiet)
			s.Record(ours, tallyOf("/a", "/a", "/b"))
			stop(t, s)
		})
	}
	instances.Wait()
	before, restarted := state.written.Load(), New(state, noneErased, quiet)
	wantVisits(t, restarted, ours, map[string]int64{"/a": 8, "/b": 4})
	wantVisits(t, restarted, theirs, nil)
	if stop(t, restarted); state.written.Load() != before {
		t.Error("an idle instance wrote something")
	}
}

func TestVisitsOutlastAFailedWrite(t *testing.T) {
	state := newState(t)
	s := New(state, noneErased, quiet)
	s.Record(ours, tallyOf("/a"))
	wantVisits(t, s, ours, map[string]int64{"/a": 1})
	state.full.Store(true)
	s.Record(ours, tallyOf("/a"))
	wantVisits(t, s, ours, map[string]int64{"/a": 1})
	state.full.Store(false)
	wantVisits(t, s, ours, map[string]int64{"/a": 2})
}

func TestFloodSpendsOnlyItsOwnWorkspacesBudget(t *testing.T) {
	state, began := newState(t), time.Now()
	s := New(state, noneErased, quiet)
	flood := new(pathtally.Tally)
	for i := range pathtally.Capacity {
		flood.Add(fmt.Appendf(nil, "/%0*d", pathtally.MaxPath-1, i))
	}
	for range 20 {
		s.Record(ours, flood)
		standintest.Check(t, s.save(t.Context(), s.waiting(s.withinBudget)))
	}
	limit := burstBytes + len(flood.Encode()) + int(time.Since(began).Seconds()+1)*bytesPerSecond
	if written := int(state.written.Load()); written < burstBytes || written > limit {
		t.Errorf("%d bytes were written, want %d to %d", written, burstBytes, limit)
	}
	s.Record(theirs, tallyOf("/a"))
	if due := s.waiting(s.withinBudget); !slices.Contains(due, theirs) {
		t.Errorf("only %v is due", due)
	}
	want := maps.Collect(flood.All())
	for path := range want {
		want[path] = 20
	}
	wantVisits(t, s, ours, want)
}

func TestAWeekIsKeptUntilTheFifthMondayAfterItsStart(t *testing.T) {
	state := newState(t)
	w, sunday := weeks{state}, time.Date(2026, time.March, 1, 23, 59, 0, 0, time.UTC)
	for _, at := range []time.Time{sunday, sunday.Add(time.Minute)} {
		_, err := w.add(t.Context(), ours, tallyOf("/a"), at)
		standintest.Check(t, err)
	}
	for i, after := range []time.Duration{4 * week, 4*week + time.Minute, 5*week + time.Minute} {
		sum, err := w.sum(t.Context(), ours, sunday.Add(after))
		standintest.Check(t, err)
		standintest.Check(t, w.expire(t.Context(), sunday.Add(after)))
		if visits, ids := maps.Collect(sum.All())["/a"], state.ids(t); visits != int64(2-i) || len(ids) != 2-i {
			t.Errorf("after %v there are %d visits in %q, want %d", after, visits, ids, 2-i)
		}
	}
}

func TestErasureTakesEveryWeekOfOneWorkspaceAndItsLateVisits(t *testing.T) {
	state := newState(t)
	for age := range keptWeeks + 1 {
		for i := range removalPage + 1 {
			d := pathtally.Domain{Workspace: ours.Workspace, Name: fmt.Sprint(i, ours.Name)}
			_, err := weeks{state}.add(t.Context(), d, tallyOf("/a"), time.Now().AddDate(0, 0, -7*age))
			standintest.Check(t, err)
		}
	}
	s := New(state, func(workspace string) bool { return workspace == ours.Workspace }, quiet)
	s.Record(theirs, tallyOf("/b"))
	wantVisits(t, s, theirs, map[string]int64{"/b": 1})
	standintest.Check(t, s.EraseWorkspace(t.Context(), ours.Workspace))
	s.Record(ours, tallyOf("/late"))
	stop(t, s)
	wantVisits(t, s, theirs, map[string]int64{"/b": 1})
	if ids := state.ids(t); len(ids) != 1 {
		t.Errorf("the store has %q", ids)
	}
}
