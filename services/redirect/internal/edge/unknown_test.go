package edge

import (
	"context"
	"maps"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/pathtally"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// missKeeper implements RecordMisses in memory.
type missKeeper struct {
	peerv1.UnimplementedMissServiceServer

	mu    sync.Mutex
	down  bool
	calls int
	// visits is keyed by the workspace, a space, the domain and the path.
	visits map[string]int64
}

func (k *missKeeper) RecordMisses(_ context.Context, req *peerv1.RecordMissesRequest) (*peerv1.RecordMissesResponse, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.calls++
	if k.down {
		return nil, status.Error(codes.Unavailable, "down")
	}
	for _, d := range req.GetDomains() {
		tally, err := pathtally.Decode(d.GetTally())
		if err != nil {
			return nil, err
		}
		for path, visits := range tally.All() {
			k.visits[d.GetOf().GetWorkspace()+" "+d.GetOf().GetDomain()+path] += visits
		}
	}
	return &peerv1.RecordMissesResponse{}, nil
}

// reportMisses makes the edge report once, as it does when it stops.
func (e *testEdge) reportMisses() {
	ended, cancel := context.WithCancel(e.t.Context())
	cancel()
	check(e.t, e.options.Misses.Run(ended))
}

func TestEveryVisitToAnUnknownPathIsReportedOnce(t *testing.T) {
	for _, noFastPath := range []bool{false, true} {
		s := newSite(t)
		s.noFastPath, s.misses.visits, s.misses.down = noFastPath, map[string]int64{}, true
		s.addDomain(domains.Domain{Host: "go.example", NotFoundRedirect: two})
		s.add("live", link.Settings{URL: one})
		s.add("soon", link.Settings{URL: one, StartsAt: time.Now().Add(time.Hour)})
		s.add("gone", link.Settings{URL: one}, func(l *link.Link) { l.DeletedAt = time.Now() })
		e := s.start(nil)
		for range 2 {
			for _, line := range []string{"GET /sale", "GET /sale?from=mail", "HEAD /Sale", "GET /sale+", "GET /%00", "GET /soon", "GET /soon+", "GET /favicon.ico", "GET /"} {
				e.ask(line).is(404, "")
			}
			e.ask("GET /sale", "Host: go.example").is(302, two)
			e.ask("GET /live.").is(302, one)
			e.ask("GET /gone").is(410, "")
			e.reportMisses()
		}
		s.misses.mu.Lock()
		s.misses.down = false
		s.misses.mu.Unlock()
		e.reportMisses()
		e.reportMisses()

		want := map[string]int64{" /sale": 4, " /Sale": 2, " /sale+": 2, " /%00": 2, "default go.example/sale": 2}
		s.misses.mu.Lock()
		if !maps.Equal(s.misses.visits, want) || s.misses.calls != 3 {
			t.Errorf("without the fast path %v: got %v in %d calls, want %v in 3", noFastPath, s.misses.visits, s.misses.calls, want)
		}
		s.misses.mu.Unlock()
	}
}
