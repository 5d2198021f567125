package events

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/events/audit"
	"github.com/kurz-links/kurz/services/create/internal/events/outbox"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// recordWorkers is how many writes of one call are recorded at once, so that they share a disk sync or a
	// round trip.
	recordWorkers = 128
	// concurrentAdds is how many jobs of one event are stored at once.
	concurrentAdds = 4
)

// Record returns nil once each write's audit row is durable, and so are its jobs or a fan-out job that will
// queue them. Any instance may repeat it. An event that can never be stored is logged, counted and skipped.
func (e *Events) Record(ctx context.Context, writes []store.Change) error {
	return e.recordAll(ctx, writes, e.subscribersOf(ctx, workspacesOf(writes)...))
}

func (e *Events) recordAll(ctx context.Context, writes []store.Change, s subscribers) error {
	if unwanted := func(w store.Change) bool { return w.After.PurgedWithWorkspace() }; slices.ContainsFunc(writes, unwanted) {
		writes = slices.DeleteFunc(slices.Clone(writes), unwanted)
	}
	if err := e.storeAll(ctx, writes, s); err != nil {
		return err
	}
	late := lateLinks{now: time.Now()}
	for i := range writes {
		if l := &writes[i].After; !l.Purged() {
			late.add(l.Ref, l.UpdatedAt)
		}
	}
	return late.report(ctx, e.opts.Purges)
}

// storeAll writes the audit rows and the jobs of writes.
func (e *Events) storeAll(ctx context.Context, writes []store.Change, s subscribers) error {
	batch := batches.Get().(*audit.Batch)
	defer batches.Put(batch)
	batch.Reset()
	var (
		singles []change
		// The keys of both maps are workspaces.
		withWebhooks = map[string][]change{}
		webhookJobs  = map[string]int{}
	)
	for i := range writes {
		c := e.changeOf(&writes[i])
		switch hooks, err := s.webhooksFor(&c); {
		case len(hooks) > 0:
			workspace := c.event.GetWorkspaceId()
			withWebhooks[workspace] = append(withWebhooks[workspace], c)
			webhookJobs[workspace] += len(hooks)
		case err != nil || c.purge || c.scan || len(writes) == 1 || audit.IsLargeEdit(c.event) || !batch.Add(c.event):
			singles = append(singles, c)
		}
	}
	// Events that are added to the batch from here on are counted later, by their fan-out job.
	plain := batch.Len()

	var fanOuts []outbox.Job
	for workspace, changes := range withWebhooks {
		var deferred []change
		for _, c := range changes {
			if webhookJobs[workspace] > maxDirectJobs && c.mayFanOut() && batch.Add(c.event) {
				deferred = append(deferred, c)
			} else {
				singles = append(singles, c)
			}
		}
		jobs, err := e.fanOutJobs(workspace, deferred)
		if err != nil {
			return err
		}
		fanOuts = append(fanOuts, jobs...)
	}
	if err := e.audit.AppendBatch(ctx, batch); err != nil {
		return err
	}
	e.recorded.Add(int64(plain))
	return inParallel(len(singles)+len(fanOuts), recordWorkers, func(i int) error {
		if i < len(singles) {
			return e.record(ctx, &singles[i], s)
		}
		j := fanOuts[i-len(singles)]
		if err := e.outbox.Add(ctx, j); err != nil {
			return err
		}
		e.outbox.Wake(j)
		return nil
	})
}

var batches = sync.Pool{New: func() any { return new(audit.Batch) }}

// inParallel calls do for 0 to n-1, and starts no further call after an error. It lets running calls finish,
// because an event whose recording was interrupted is slower to record again.
func inParallel(n, workers int, do func(i int) error) error {
	var (
		group errgroup.Group
		next  atomic.Int64
	)
	for range min(n, workers) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
				if err := do(int(i)); err != nil {
					next.Store(int64(n))
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// record gives c its own audit row, which tracks whether its jobs have been queued.
func (e *Events) record(ctx context.Context, c *change, s subscribers) error {
	event := c.event
	jobs, err := jobsOf(c, s, audit.IsLargeEdit(event))
	if err := e.dropIfPermanent(event, "its webhooks", err); err != nil {
		return err
	}
	var enqueue func(context.Context) error
	if len(jobs) > 0 {
		enqueue = func(ctx context.Context) error { return e.enqueue(ctx, event, jobs) }
	}

	switch err = e.audit.AppendEdit(ctx, c.ref, event, enqueue); {
	case err == nil:
		e.recorded.Add(1)
	case isPermanent(err):
		e.reportLost(event, "its audit row", err)
		// With no row to refer to, the jobs must hold the event. An error here has been reported above, or is this one.
		jobs, _ = jobsOf(c, s, false)
		err = e.enqueue(ctx, event, jobs)
	}
	// Wake the outbox even if the event was already recorded, because that may have happened in another
	// region.
	for _, j := range jobs {
		e.outbox.Wake(j)
	}
	return err
}

func (e *Events) enqueue(ctx context.Context, event *kurzv1.AuditEvent, jobs []outbox.Job) error {
	var adds errgroup.Group
	adds.SetLimit(concurrentAdds)
	for _, j := range jobs {
		adds.Go(func() error { return e.dropIfPermanent(event, "a "+j.Kind+" job", e.outbox.Add(ctx, j)) })
	}
	return adds.Wait()
}

// dropIfPermanent returns err if a retry can help. Otherwise it reports that part of the event as lost, and
// returns nil.
func (e *Events) dropIfPermanent(event *kurzv1.AuditEvent, part string, err error) error {
	if !isPermanent(err) {
		return err
	}
	e.reportLost(event, part, err)
	return nil
}

func (e *Events) reportLost(event *kurzv1.AuditEvent, part string, err error) {
	e.lost.Add(1)
	e.opts.Log.Error("a change was not recorded in full", "missing", part,
		"event", event.GetId(), "type", event.GetType(), "workspace", event.GetWorkspaceId(), "actor", event.GetActor(), "error", err)
}

func isPermanent(err error) bool {
	return errors.Is(err, audit.ErrUnstorable) || errors.Is(err, outbox.ErrUnstorable) || errors.Is(err, envelope.ErrDamaged)
}
