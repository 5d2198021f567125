package split

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/standin"
)

func TestChangesReachEveryEdge(t *testing.T) {
	t.Parallel()
	s := start(t, rig.SplitOptions{Analytics: rig.Service{Instances: 1, Stopped: true}})
	awaitFeed(t, s.Redirects...)

	t.Run("a create", func(t *testing.T) {
		resolves(t, s.edges, createMany(t, s.api, 4)...)
	})
	t.Run("a create of a code that was just missed", func(t *testing.T) {
		s.edges.Await(t, 0, "launch", http.StatusNotFound, "")
		l := s.api.Create(t, rigtest.NewLink{URL: newURL(), Alias: "launch"})
		created := time.Now()
		// A miss is cached for 5 seconds or more.
		s.edges.Await(t, 3*time.Second, l.Code, http.StatusFound, l.URL)
		logTime(t, "a missed code resolves", created, time.Second)
	})
	t.Run("an edit and a delete", func(t *testing.T) {
		l := create(t, s.api)
		resolves(t, s.edges, l)
		l = s.api.Patch(t, l.Code, editTo(newURL()))
		edited := time.Now()
		s.edges.Await(t, byFeed, l.Code, http.StatusFound, l.URL)
		logTime(t, "an edit is at every edge", edited, time.Second)

		s.api.Delete(t, l.Code)
		deleted := time.Now()
		s.edges.Await(t, byFeed, l.Code, http.StatusGone, "")
		logTime(t, "a delete is at every edge", deleted, time.Second)
	})
	t.Run("an edit whose create dies", func(t *testing.T) { s.editAndDie(t, false) })
	t.Run("an edit whose create dies with the stream's lease", func(t *testing.T) { s.editAndDie(t, true) })
}

func (s system) editAndDie(t *testing.T, holdsLease bool) {
	awaitFeed(t, s.Redirects...)
	var victim *rig.Process
	eventually.Within(t, eventually.Timeout, func() error {
		first, second := s.relays(t, s.Creates[0]), s.relays(t, s.Creates[1])
		if first == second {
			return errors.New("the stream's lease does not have one holder")
		}
		if victim = s.Creates[1]; first == holdsLease {
			victim = s.Creates[0]
		}
		return nil
	})
	l, url := create(t, s.api), newURL()
	resolves(t, s.edges, l)

	var written atomic.Pointer[time.Time]
	victim.Dynamo.Intercept(func(c standin.Call, next forward) standin.Reply {
		if is(c, "PutItem", linksTable) {
			written.Store(new(time.Now()))
			next(c)
			_ = victim.Kill() // The edit fails only if this works.
			return dropped
		}
		// The victim must not read its own write from the stream before it dies.
		if reply := next(c); written.Load() == nil {
			return reply
		}
		return dropped
	})
	defer launch(t, victim)
	defer victim.Dynamo.Intercept(nil)

	resp, err := s.apiOf(victim).Do(t.Context(), http.MethodPatch, rigtest.LinkPath(l.Code), editTo(url))
	if err == nil || written.Load() == nil {
		t.Fatalf("the edit got %s, %v; want its create to die after the write", resp, err)
	}
	// The connection closes before the process has been reaped, and only then can it start again.
	<-victim.Exited()
	s.edges.Await(t, byFeed, l.Code, http.StatusFound, url)
	logTime(t, "the edit is at every edge", *written.Load(), 5*time.Second)
}

func TestEdgeThatLostItsFeedDropsOldValues(t *testing.T) {
	t.Parallel()
	stopped := rig.Service{Instances: 1, Stopped: true}
	s := start(t, rig.SplitOptions{Create: rig.Service{Stopped: true}, Redirect: stopped, Analytics: stopped})
	known, unknown, edge := s.Creates[0], s.Creates[1], s.Redirects[0]
	edge.Args = append(edge.Args, "--create-addr="+known.Addrs.GRPC)
	// So Redis keeps the old value too.
	unknown.Env = append(unknown.Env, "KURZ_REDIS_URL=")
	launch(t, known, edge)
	awaitFeed(t, edge)
	launch(t, unknown)
	// What an edge reads in the first 5 seconds of a feed it would read again anyway.
	s.listen(t, known, 7)
	old := create(t, s.apiOf(known))
	resolves(t, s.edges, old)

	// A paused peer closes no connection, so the edge can detect it only by the missing heartbeats.
	rigtest.Check(t, known.Pause())
	l := s.apiOf(unknown).Patch(t, old.Code, editTo(newURL()))
	edited := time.Now()
	// The old value shows that the edge is cut off.
	resolves(t, s.edges, old)

	const bound = 30 * time.Second
	s.edges.Await(t, bound-time.Since(edited), l.Code, http.StatusFound, l.URL)
	logTime(t, "the old value is gone", edited, bound)
}
