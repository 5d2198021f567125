// Package regions adds up the click counts of all regions, and passes erasures on to them. Each region
// stores only its own counts, and reports only those to the others.
package regions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/kurz-links/kurz/services/analytics/internal/rawclicks"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/store"
)

// peerTimeout is how long another region has to answer, unless the caller has less time.
const peerTimeout = 3 * time.Second

var errCounted = errors.New("that region is counted already; check --analytics-peers, and that each region has its own --region")

// All is this region and the others.
type All struct {
	name   string
	own    store.Counters
	peers  []*peer
	misses Misses
	log    *slog.Logger
	// raw is nil if this region keeps no raw clicks.
	raw *rawclicks.Reader
}

type peer struct {
	name     string
	counts   peerv1.RegionServiceClient
	failures *atomic.Int64
	warning  rate.Sometimes
}

// New returns an All that has only this region, with the given name and counters.
func New(name string, own store.Counters, log *slog.Logger) *All {
	return &All{name: name, own: own, log: log}
}

// Add adds another region. Call it before any read.
func (a *All) Add(name string, conn grpc.ClientConnInterface) {
	a.peers = append(a.peers, &peer{
		name: name, counts: peerv1.NewRegionServiceClient(conn), warning: rate.Sometimes{Interval: 10 * time.Second},
		failures: telemetry.Counter("kurz.analytics.peer_failures", "Replies that lacked a region's counts.", attribute.String("peer", name)),
	})
}

// Reader reads from all regions for one API reply. A region that fails one read is left out of the
// later ones. It is safe for concurrent use.
type Reader struct {
	all *All

	mu      sync.Mutex
	missing []string
}

// NewReader returns a Reader for one API reply.
func (a *All) NewReader() *Reader { return &Reader{all: a} }

// Missing returns, sorted, the regions that were left out of at least one read.
func (s *Reader) Missing() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(s.missing)))
}

func (s *Reader) markMissing(ctx context.Context, p *peer, err error) {
	s.mu.Lock()
	s.missing = append(s.missing, p.name)
	s.mu.Unlock()
	if !errors.Is(ctx.Err(), context.Canceled) {
		p.failures.Add(1)
		p.warning.Do(func() {
			s.all.log.WarnContext(ctx, "a reply lacks the counts of a region", "region", p.name, "error", err)
		})
	}
}

type answer[T any] struct {
	value T
	// from is the name that the region gives itself.
	from string
	err  error
}

// gather returns this region's answer, followed by that of each other region that answers in time. It
// only fails if this region does.
func gather[T any](
	ctx context.Context, s *Reader, timeout time.Duration,
	own func() (T, error), ask func(context.Context, peerv1.RegionServiceClient) answer[T],
) ([]T, error) {
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)*2/3)
	}
	missing := s.Missing()
	peers := slices.DeleteFunc(slices.Clone(s.all.peers), func(p *peer) bool { return slices.Contains(missing, p.name) })
	answers := make([]answer[T], len(peers))

	asking, cancel := context.WithTimeout(ctx, timeout)
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()
	for i, p := range peers {
		calls.Go(func() { answers[i] = ask(asking, p.counts) })
	}
	first, err := own()
	if err != nil {
		return nil, err
	}
	calls.Wait()

	// One region may be listed under two names. The entry with the name that the region gives itself
	// is counted first, and the other is reported as missing.
	values, counted := []T{first}, []string{s.all.name}
	for _, asListed := range []bool{true, false} {
		for i, a := range answers {
			switch {
			case asListed != (a.from == peers[i].name):
			case a.err != nil:
				s.markMissing(ctx, peers[i], a.err)
			case slices.Contains(counted, a.from):
				s.markMissing(ctx, peers[i], fmt.Errorf("it answers as %q: %w", a.from, errCounted))
			default:
				values, counted = append(values, a.value), append(counted, a.from)
			}
		}
	}
	return values, nil
}
