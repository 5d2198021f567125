package outbox

import (
	"context"
	"slices"
	"sync"
	"time"
)

// slots bounds the calls to the store that one instance's backlogs have under way, so that new
// events and the API don't queue behind thousands of them. A free slot goes to the waiting group
// that holds the fewest, and a group that holds none never waits, even if that passes the limit.
type slots struct {
	mu     sync.Mutex
	used   int
	limit  limit
	groups map[group]*slotGroup
}

type slotGroup struct {
	held    int
	waiting []*slotRequest
}

type slotRequest struct {
	n       int
	granted chan struct{}
}

// acquire waits for n slots. It fails only if ctx ends, and release then does nothing.
func (s *slots) acquire(ctx context.Context, name group, n int) (release func(), err error) {
	r := &slotRequest{n: n, granted: make(chan struct{})}
	s.mu.Lock()
	g := s.groups[name]
	if g == nil {
		g = new(slotGroup)
		s.groups[name] = g
	}
	g.waiting = append(g.waiting, r)
	s.grant()
	s.mu.Unlock()

	release = func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		select {
		case <-r.granted:
			g.held, s.used = g.held-n, s.used-n
		default:
			g.waiting = slices.DeleteFunc(g.waiting, func(other *slotRequest) bool { return other == r })
		}
		if g.held == 0 && len(g.waiting) == 0 {
			delete(s.groups, name)
		}
		s.grant()
	}
	select {
	case <-r.granted:
		return release, nil
	case <-ctx.Done():
		release()
		return func() {}, ctx.Err()
	}
}

func (s *slots) observe(took time.Duration, succeeded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit.observe(took, succeeded, s.used)
	s.grant()
}

func (s *slots) grant() {
	for {
		var next *slotGroup
		for _, g := range s.groups {
			if len(g.waiting) > 0 && (next == nil || g.held < next.held) {
				next = g
			}
		}
		if next == nil || next.held > 0 && s.used+next.waiting[0].n > int(s.limit.slots) {
			return
		}
		r := next.waiting[0]
		next.waiting, next.held, s.used = next.waiting[1:], next.held+r.n, s.used+r.n
		close(r.granted)
	}
}

// Throttle runs work, which makes up to n calls to the store at once, within the share of the
// store that j's owner has. It is for a handler whose work is in the store.
func (o *Outbox) Throttle(ctx context.Context, j Job, n int, work func() error) error {
	return o.throttle(ctx, laneOf(j), n, work)
}

func (o *Outbox) throttle(ctx context.Context, l lane, n int, work func() error) error {
	release, err := o.slots.acquire(ctx, l.group(), n)
	if err != nil {
		return err
	}
	defer release()
	return work()
}
