package outbox

import (
	"context"
	"slices"
	"sync"
)

const (
	// maxLanes bounds one instance's goroutines. Past it only a group with less than an equal
	// share gets more; other lanes wait for a poll, here or at another instance.
	maxLanes = 512 * lanesPerQueue
	// unprovenLanes is how many lanes a group's unproven queues may work at once, between them.
	unprovenLanes = lanesPerQueue
	// probeCalls is how many calls a probe makes, one after another, before another lane gets to probe.
	probeCalls = 8
)

// admission decides which lanes may be worked, so that dead receivers cost few connections and
// little of the store. No group waits for another.
//
// A queue is proven while its last call succeeded, and then all its lanes may be worked. A group's
// other queues share unprovenLanes. A queue that gets none of those is still probed with one call
// at a time, so a working receiver among dead ones is soon proven.
type admission struct {
	mu     sync.Mutex
	lanes  int
	groups map[group]*groupState
}

type groupState struct {
	// lanes have a goroutine, and unproven of them are at work for an unproven queue.
	lanes, unproven int
	// queues are by target.
	queues  map[string]*queueState
	waiting []*permit
}

type queueState struct {
	lanes, atWork int
	proven        bool
}

// permit lets a lane be worked for one pass.
type permit struct {
	queue   *queueState
	granted chan struct{}
	// unproven means that it is one of the group's unprovenLanes, and probe that it got none of them.
	unproven, probe bool
}

// join reports whether l may have a goroutine. The other methods are for lanes that have joined and not left.
func (a *admission) join(l lane) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	g := a.groups[l.group()]
	if g == nil {
		g = &groupState{queues: map[string]*queueState{}}
		a.groups[l.group()] = g
	}
	if a.lanes >= maxLanes && g.lanes >= max(maxLanes/len(a.groups), lanesPerQueue) {
		return false
	}
	if g.queues[l.Target] == nil {
		g.queues[l.Target] = new(queueState)
	}
	a.lanes++
	g.lanes++
	g.queues[l.Target].lanes++
	return true
}

func (a *admission) leave(l lane) {
	a.update(l, func(g *groupState, q *queueState) {
		a.lanes--
		g.lanes--
		q.lanes--
		if q.lanes == 0 {
			delete(g.queues, l.Target)
		}
		if g.lanes == 0 {
			delete(a.groups, l.group())
		}
	})
}

// admit waits until l may be worked. The caller passes the permit to release afterwards.
func (a *admission) admit(ctx context.Context, l lane) (*permit, error) {
	p := &permit{granted: make(chan struct{})}
	a.update(l, func(g *groupState, q *queueState) { p.queue, g.waiting = q, append(g.waiting, p) })
	select {
	case <-p.granted:
		return p, nil
	case <-ctx.Done():
		a.release(l, p)
		return nil, ctx.Err()
	}
}

func (a *admission) release(l lane, p *permit) {
	a.update(l, func(g *groupState, q *queueState) {
		if i := slices.Index(g.waiting, p); i >= 0 {
			g.waiting = slices.Delete(g.waiting, i, i+1)
			return
		}
		q.atWork--
		if p.unproven {
			g.unproven--
		}
	})
}

// report notes how a call for l ended.
func (a *admission) report(l lane, succeeded bool) {
	a.update(l, func(_ *groupState, q *queueState) { q.proven = succeeded })
}

// update runs change, and then grants the permits that have become possible, oldest first.
func (a *admission) update(l lane, change func(*groupState, *queueState)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	g := a.groups[l.group()]
	change(g, g.queues[l.Target])
	g.waiting = slices.DeleteFunc(g.waiting, g.grant)
}

func (g *groupState) grant(p *permit) bool {
	switch {
	case p.queue.proven:
	case g.unproven < unprovenLanes:
		p.unproven = true
		g.unproven++
	case p.queue.atWork == 0:
		p.probe = true
	default:
		return false
	}
	p.queue.atWork++
	close(p.granted)
	return true
}
