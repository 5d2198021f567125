package outbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Run runs jobs until ctx ends. It then cancels the attempts in flight, which do not count as failures,
// releases its leases and returns.
func (o *Outbox) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { o.poll(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.workersNeeded:
		}
		o.mu.Lock()
		for _, l := range o.waiting {
			wakeup := o.wakeups[l]
			running.Go(func() { o.runWorker(ctx, l, wakeup) })
		}
		o.waiting = nil
		o.mu.Unlock()
	}
}

// wake has a worker started for l, or wakes the one that it has.
func (o *Outbox) wake(l subqueue) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if wakeup, ok := o.wakeups[l]; ok {
		notify(wakeup)
	} else if o.admission.join(l) {
		o.wakeups[l] = make(chan struct{}, 1)
		o.waiting = append(o.waiting, l)
		notify(o.workersNeeded)
	}
}

func notify(wakeup chan struct{}) {
	select {
	case wakeup <- struct{}{}:
	default:
	}
}

// runWorker processes l for as long as its next job is due before a poll would notice it.
func (o *Outbox) runWorker(ctx context.Context, l subqueue, wakeup chan struct{}) {
	for {
		next, err := o.work(ctx, l)
		if err != nil && !errors.Is(err, errUnavailable) && ctx.Err() == nil {
			o.opts.Log.Warn("can't process a part of an outbox queue; it will be retried", "lane", l.name(), "error", err)
		}
		wait := next.Sub(o.opts.Now())
		if err == nil && !next.IsZero() && wait < 3*directoryShards*o.opts.Timing.Poll {
			select {
			case <-time.After(wait):
				continue
			case <-wakeup:
				continue
			case <-ctx.Done():
			}
		}
		if o.leave(ctx, l, wakeup) {
			return
		}
	}
}

// leave unregisters l's worker and returns true, unless the worker has been woken meanwhile.
func (o *Outbox) leave(ctx context.Context, l subqueue, wakeup chan struct{}) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(wakeup) > 0 && ctx.Err() == nil {
		<-wakeup
		return false
	}
	delete(o.wakeups, l)
	o.admission.leave(l)
	return true
}

// poll reads the whole directory once, and from then on one shard at each tick.
func (o *Outbox) poll(ctx context.Context) {
	tick := time.NewTicker(o.opts.Timing.Poll)
	defer tick.Stop()
	var failing [directoryShards]bool
	for n := 0; ctx.Err() == nil; n++ {
		shard := n % directoryShards
		err := o.scanDirectory(ctx, shard)
		if err != nil && !failing[shard] && ctx.Err() == nil {
			o.opts.Log.Warn("a part of the outbox can't be read", "collection", directoryName(shard), "error", err)
		}
		failing[shard] = err != nil
		if n >= directoryShards-1 {
			select {
			case <-ctx.Done():
			case <-tick.C:
			}
		}
	}
}

// scanDirectory wakes the available subqueues in one shard of the directory.
func (o *Outbox) scanDirectory(ctx context.Context, shard int) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return o.readDirectory(ctx, shard, func(m *marker) {
		if o.available(m, o.opts.Now()) {
			o.wake(m.Subqueue)
		}
	})
}

// readDirectory calls visit for each marker in one shard of the directory. It skips a marker that can't be decoded,
// and returns that error at the end.
func (o *Outbox) readDirectory(ctx context.Context, shard int, visit func(*marker)) (err error) {
	markers := store.NewCollection[marker](o.opts.Docs, directoryName(shard))
	for after, more := "", true; more; {
		more = false
		for e, failure := range markers.After(ctx, after, maxPage) {
			if failure != nil {
				// Only an entry that was read has a token. Without one the read itself failed, so stop.
				more = e.Token != link.Token{}
				after = e.ID
				err = failure
			} else {
				visit(&e.Value)
			}
		}
	}
	return err
}
