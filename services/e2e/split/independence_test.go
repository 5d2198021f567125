package split

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/standin"
)

func TestAnyStartOrderRecovers(t *testing.T) {
	t.Parallel()
	stopped := rig.Service{Instances: 1, Stopped: true}
	s := start(t, rig.SplitOptions{Create: stopped, Redirect: stopped, Analytics: stopped})
	c, r, a := s.Creates[0], s.Redirects[0], s.Analytics[0]
	for _, order := range [][]*rig.Process{{r, a, c}, {r, c, a}, {a, r, c}, {a, c, r}, {c, a, r}, {c, r, a}} {
		t.Run(order[0].Name+","+order[1].Name+","+order[2].Name, func(t *testing.T) {
			defer stop(t, s.Processes()...)
			for _, p := range order {
				launch(t, p)
			}
			s.works(t)
			awaitFeed(t, r)
		})
	}
}

func TestRedirectsOutliveCreateAndAnalytics(t *testing.T) {
	t.Parallel()
	s := start(t, rig.SplitOptions{Dynalite: true})
	cached, unseen := create(t, s.api), create(t, s.api)
	resolves(t, s.edges, cached)

	others := slices.Concat(s.Creates, s.Analytics)
	for _, p := range others {
		rigtest.Check(t, p.Kill())
	}
	click(t, s.edges, cached, 30)
	click(t, s.edges, unseen, 20)
	rigtest.Check(t, s.Redirects[0].Restart(t.Context()))
	click(t, s.edges, cached, 10)

	launch(t, others...)
	s.api.AwaitClicks(t, eventually.Timeout, cached.Code, 40, 0)
	s.api.AwaitClicks(t, eventually.Timeout, unseen.Code, 20, 0)
}

func TestStatsCallsSpreadAndSurviveADeath(t *testing.T) {
	t.Parallel()
	s := start(t, rig.SplitOptions{Dynalite: true, Create: one, Redirect: one})
	l := s.works(t)

	reads := make([]atomic.Int64, len(s.Analytics))
	for i, p := range s.Analytics {
		p.Dynamo.Intercept(func(c standin.Call, next forward) standin.Reply {
			if is(c, "Query", countersTable) && bytes.Contains(c.Body, []byte(l.Code)) {
				reads[i].Add(1)
			}
			return next(c)
		})
	}
	ask := func() {
		t.Helper()
		for range 40 {
			if got := s.api.Stats(t, l.Code, "").Clicks; got != 4 {
				t.Fatalf("got %d clicks, want 4", got)
			}
		}
	}
	ask()
	if first, second := reads[0].Load(), reads[1].Load(); min(first, second) <= (first+second)/4 {
		t.Errorf("the instances read the counters %d and %d times, want about as many each", first, second)
	}

	// Killing the instance during a call makes the gateway retry that call, and not only route
	// later ones elsewhere.
	victim := s.Analytics[0]
	victim.Dynamo.Intercept(func(c standin.Call, next forward) standin.Reply {
		if is(c, "Query", countersTable) && bytes.Contains(c.Body, []byte(l.Code)) {
			_ = victim.Kill() // Checked below.
		}
		return next(c)
	})
	ask()
	eventually.True(t, victim.Name+" gets a call to die in", func() bool { return !victim.Running() })
}
