package erasure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/base/retry"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	pollEvery = 2 * time.Second
	// failurePause is added to the wait before a failed job is tried again.
	failurePause = 3 * time.Second
	leaseTerm    = 10 * time.Second
	// linksPerPass is how many purges of one workspace share a pass, and how many of its links are listed at once.
	linksPerPass = 500
)

// steps are the two stages of one kind of job. Each gets one job, or several purges of one workspace.
type steps struct {
	// pass erases what it finds, and updates ChangedAt.
	pass func(context.Context, []*task) error
	// end follows the last pass.
	end func(context.Context, []*task) error
}

func (s *Service) stepsOf(k kind) (_ steps, known bool) {
	switch k {
	case ofLink:
		return steps{s.passOverLinks, s.endLinks}, true
	case ofWorkspace:
		return steps{s.passOverWorkspace, s.endWorkspace}, true
	case ofPerson:
		return steps{s.passOverPerson, func(context.Context, []*task) error { return nil }}, true
	default:
		return steps{}, false // A later release has written it.
	}
}

// Run finishes erasures until ctx ends. Each kind has its own goroutine and lease, so that a large workspace delays
// no purge.
func (s *Service) Run(ctx context.Context) error {
	var last atomic.Pointer[backlog]
	last.Store(new(backlog))
	telemetry.Gauge("kurz.create.erasures_waiting", "Erasures of links, workspaces and accounts that have not finished.",
		func() float64 { return float64(last.Load().jobs) })
	telemetry.Gauge("kurz.create.oldest_erasure_seconds", "How long ago the oldest unfinished erasure was asked for, or 0.",
		func() float64 { return last.Load().longestWait.Seconds() })
	ctx = store.UseDiskReserve(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	busy := map[kind]*atomic.Bool{ofLink: {}, ofWorkspace: {}, ofPerson: {}}
	reading := retry.Step{Log: s.Log, Name: "read the unfinished erasures"}
	for {
		b, err := s.readBacklog(ctx)
		if err != nil {
			reading.Failed(ctx, err)
		} else {
			reading.Succeeded()
			last.Store(b)
		}
		for k, tasks := range b.due {
			if busy[k].CompareAndSwap(false, true) {
				workers.Go(func() {
					defer busy[k].Store(false)
					s.workUnderLease(ctx, k, tasks)
				})
			}
		}
		if clock.Sleep(ctx, pollEvery) != nil {
			return nil
		}
	}
}

// backlog describes the unfinished jobs.
type backlog struct {
	// due has the jobs that can go on now, in the order of their ids.
	due         map[kind][]*task
	jobs        int
	longestWait time.Duration
}

// readBacklog returns what it has read so far with an error too.
func (s *Service) readBacklog(ctx context.Context) (*backlog, error) {
	b := &backlog{due: map[kind][]*task{}}
	for t, err := range s.jobs().All(ctx) {
		if err != nil {
			return b, err
		}
		b.jobs, b.longestWait = b.jobs+1, max(b.longestWait, time.Since(t.Value.At))
		prefix, _, _ := strings.Cut(t.ID, "/")
		if _, known := s.stepsOf(kind(prefix)); known && s.settled(&t.Value, time.Now()) {
			b.due[kind(prefix)] = append(b.due[kind(prefix)], &t)
		}
	}
	return b, nil
}

func (s *Service) workUnderLease(ctx context.Context, k kind, tasks []*task) {
	lease := store.Lease{Docs: s.Control, Collection: "erasure-leases", ID: string(k), Term: leaseTerm}
	err := lease.Do(ctx, func(ctx context.Context) error { return s.work(ctx, k, tasks) })
	if err != nil && !errors.Is(err, store.ErrLeaseHeld) && ctx.Err() == nil {
		s.Log.WarnContext(ctx, "an erasure has not finished, and will be tried again", "of", k, "error", err)
		_ = clock.Sleep(ctx, failurePause)
	}
}

// work takes each job as far as it can go now. One that fails does not stop those of another batch.
func (s *Service) work(ctx context.Context, k kind, tasks []*task) (failure error) {
	var ended []*task
	do, _ := s.stepsOf(k)
	for len(tasks) > 0 {
		n := 1
		for k == ofLink && n < min(len(tasks), linksPerPass) && tasks[n].Value.Workspace == tasks[0].Value.Workspace {
			n++
		}
		batch, err := s.advance(ctx, do, tasks[:n])
		ended, failure, tasks = append(ended, batch...), cmp.Or(failure, err), tasks[n:]
	}
	if len(ended) == 0 {
		return failure
	}
	if err := s.DropOverwritten(ctx); err != nil {
		return fmt.Errorf("drop erased data from the store's files: %w", err)
	}
	for _, t := range ended {
		failure = cmp.Or(failure, s.remove(ctx, t))
	}
	return failure
}

// advance makes a pass for the jobs that need one, and returns those that have then ended.
func (s *Service) advance(ctx context.Context, do steps, batch []*task) (ended []*task, err error) {
	var open []*task
	for _, t := range batch {
		if t.Value.Erased {
			ended = append(ended, t)
		} else {
			open = append(open, t)
		}
	}
	began := time.Now()
	if len(open) > 0 {
		if err := do.pass(ctx, open); err != nil {
			return nil, err
		}
	}
	for _, t := range open {
		if s.settled(&t.Value, began) {
			t.Value.Erased, t.Value.Address = true, ""
		}
		// After a conflict the job is gone, or it was enqueued again and gets another pass.
		if err := s.save(ctx, t); err != nil && !errors.Is(err, store.ErrConflict) {
			return nil, err
		} else if err == nil && t.Value.Erased {
			ended = append(ended, t)
		}
	}
	if len(ended) > 0 {
		if err := do.end(ctx, ended); err != nil {
			return nil, err
		}
	}
	return ended, nil
}
