package outbox

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// callsPerLane times lanesPerQueue bounds the calls that one receiver gets at once from a region.
	callsPerLane = 4
	// writesPerBatch bounds the concurrent writes that follow one call.
	writesPerBatch = 32
)

var errTooOld = errors.New("it waited too long for its turn")

// pass attempts each row once. Its errors are the store's or ctx's.
func (o *Outbox) pass(ctx context.Context, l lane, rows []row, callsAtOnce int) error {
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	size := o.opts.Handlers[l.Kind].Batch
	for _, chain := range chains(rows, size) {
		calls.Go(func() error {
			for batch := range slices.Chunk(chain, size) {
				if err := o.attempt(ctx, l, batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return calls.Wait()
}

// chains splits rows into runs that may go side by side.
func chains(rows []row, batchSize int) [][]row {
	if batchSize > 1 {
		return [][]row{rows}
	}
	var runs [][]row
	places := map[uint64]int{}
	for _, r := range rows {
		i, ok := places[r.Key]
		if !ok {
			i, places[r.Key], runs = len(runs), len(runs), append(runs, nil)
		}
		runs[i] = append(runs[i], r)
	}
	return runs
}

// attempt calls the handler once, and stores what became of each row.
func (o *Outbox) attempt(ctx context.Context, l lane, batch []row) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	oldest := o.opts.Now().Add(-o.opts.Timing.MaxAge)
	var jobs []Job
	for _, r := range batch {
		if !r.Time.Before(oldest) {
			jobs = append(jobs, r.Job)
		}
	}
	var failure error
	if len(jobs) > 0 {
		handler := o.opts.Handlers[l.Kind]
		call, cancel := context.WithTimeout(ctx, handler.Timeout)
		failure = handler.Do(call, jobs)
		cancel()
		o.admission.report(l, failure == nil || errors.Is(failure, ErrGone))
	}
	if failure != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if failure != nil && !errors.Is(failure, ErrGone) && o.counts[l.Kind].mayWarn(o.opts.Now()) {
		o.opts.Log.Warn("an outbox job failed", "kind", l.Kind, "target", l.Target, "jobs", len(jobs), "error", failure)
	}

	// One draw for the batch keeps it together.
	now, jitter := o.opts.Now(), 0.9+0.2*rand.Float64()
	var writes errgroup.Group
	writes.SetLimit(writesPerBatch)
	for _, r := range batch {
		writes.Go(func() error {
			if r.Time.Before(oldest) {
				return o.settle(ctx, l, r, errTooOld, now, jitter)
			}
			return o.settle(ctx, l, r, failure, now, jitter)
		})
	}
	return writes.Wait()
}

// settle removes r, after putting its next attempt if it gets one. It goes on when ctx ends,
// so that a shutdown does not repeat what was done.
func (o *Outbox) settle(ctx context.Context, l lane, r row, failure error, now time.Time, jitter float64) error {
	release, _ := o.slots.acquire(ctx, l.group(), 1) // If ctx has ended, it goes on without a slot.
	defer release()
	ctx, cancel := detach(ctx)
	defer cancel()
	switch counts, retries := o.counts[l.Kind], o.opts.Timing.Retries; {
	case failure == nil:
		counts.done.Add(1)
	case errors.Is(failure, ErrGone):
		counts.dropped.Add(1)
	case errors.Is(failure, errTooOld) || r.Failures >= len(retries):
		counts.givenUp.Add(1)
		o.opts.Log.Error("gave up an outbox job", "kind", l.Kind, "target", l.Target, "event", r.ID, "error", failure)
	default:
		counts.retried.Add(1)
		r.due = now.Add(time.Duration(float64(retries[r.Failures]) * jitter))
		r.Failures++
		if err := o.put(ctx, r.document(l)); err != nil {
			return err
		}
		// An instance that took the lane meanwhile may have found it empty and removed the marker.
		if err := o.mark(ctx, l); err != nil {
			return err
		}
	}
	return o.remove(ctx, r.stored)
}

// remove deletes d, unless it was written anew.
func (o *Outbox) remove(ctx context.Context, d store.Document) error {
	if err := o.opts.Docs.Delete(ctx, d.Collection, d.ID, d.Token); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}
