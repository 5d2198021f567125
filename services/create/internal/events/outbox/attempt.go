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
	// callsPerSubqueue times subqueuesPerQueue bounds the calls that one receiver gets at once from a region.
	callsPerSubqueue = 4
	// writesPerBatch bounds the concurrent writes that follow one call.
	writesPerBatch = 32
)

var errTooOld = errors.New("the job was in the queue for longer than its maximum age")

// attemptAll attempts each row once. It returns only errors of the store or of ctx.
func (o *Outbox) attemptAll(ctx context.Context, l subqueue, rows []row, callsAtOnce int) error {
	var calls errgroup.Group
	calls.SetLimit(callsAtOnce)
	size := o.opts.Handlers[l.Kind].Batch
	for _, chain := range splitByKey(rows, size) {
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

// splitByKey splits rows into sequences that may run concurrently. A handler that takes batches gets one
// sequence.
func splitByKey(rows []row, batchSize int) [][]row {
	if batchSize > 1 {
		return [][]row{rows}
	}
	var runs [][]row
	indexOf := map[uint64]int{}
	for _, r := range rows {
		i, ok := indexOf[r.Key]
		if !ok {
			i = len(runs)
			indexOf[r.Key] = i
			runs = append(runs, nil)
		}
		runs[i] = append(runs[i], r)
	}
	return runs
}

// attempt calls the handler once, and stores the outcome of each row.
func (o *Outbox) attempt(ctx context.Context, l subqueue, batch []row) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	oldest := o.opts.Now().Add(-o.opts.Timing.MaxAge)
	// All rows get the same jitter, so that they are retried as one batch.
	jitter := 0.9 + 0.2*rand.Float64()
	var jobs []Job
	for i := range batch {
		r := &batch[i]
		if retries := o.opts.Timing.Retries; r.Failures < len(retries) {
			r.RetryDelay = time.Duration(float64(retries[r.Failures]) * jitter)
		}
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
	if failure != nil && !errors.Is(failure, ErrGone) && o.metrics[l.Kind].mayWarn(o.opts.Now()) {
		o.opts.Log.Warn("an outbox job failed", "kind", l.Kind, "target", l.Target, "jobs", len(jobs), "error", failure)
	}

	now := o.opts.Now()
	var writes errgroup.Group
	writes.SetLimit(writesPerBatch)
	for _, r := range batch {
		writes.Go(func() error {
			if r.Time.Before(oldest) {
				return o.finishJob(ctx, l, r, errTooOld, now)
			}
			return o.finishJob(ctx, l, r, failure, now)
		})
	}
	return writes.Wait()
}

// finishJob removes r, after storing its retry if it gets one. It continues when ctx ends, so that a job that
// was done is not repeated after a shutdown.
func (o *Outbox) finishJob(ctx context.Context, l subqueue, r row, failure error, now time.Time) error {
	release, _ := o.limiter.acquire(ctx, l.group(), 1) // If ctx has ended, it continues without waiting.
	defer release()
	ctx, cancel := detach(ctx)
	defer cancel()
	switch metrics, retries := o.metrics[l.Kind], o.opts.Timing.Retries; {
	case failure == nil:
		metrics.done.Add(1)
	case errors.Is(failure, ErrGone):
		metrics.dropped.Add(1)
	case errors.Is(failure, errTooOld) || r.Failures >= len(retries):
		metrics.givenUp.Add(1)
		o.opts.Log.Error("gave up an outbox job", "kind", l.Kind, "target", l.Target, "event", r.ID, "error", failure)
	default:
		metrics.retried.Add(1)
		r.due = now.Add(r.RetryDelay)
		r.Failures++
		return o.replaceWithRetry(ctx, l, r)
	}
	return o.remove(ctx, r.stored)
}

// remove deletes d, unless it has been rewritten since it was read.
func (o *Outbox) remove(ctx context.Context, d store.Document) error {
	if err := o.opts.Docs.Delete(ctx, d.Collection, d.ID, d.Token); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}
