package conversions

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// recordsPerEntry keeps an entry and a segment within one document, even with the longest names.
	recordsPerEntry = 32
	appendTimeout   = 3 * time.Second
)

// queue lets an instance's concurrent reports share one entry, instead of competing for the next number.
type queue struct {
	// turn is full while a caller appends.
	turn chan struct{}

	mu      sync.Mutex
	waiting []*report
}

// report is a record that waits to be appended.
type report struct {
	record Record
	// after is a number up to which no entry has the record's key.
	after uint64
	// done is closed once err is set, or record is the one that the log has.
	done chan struct{}
	err  error
}

func (q *queue) push(r *report) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, r)
}

func (q *queue) remove(r *report) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(other *report) bool { return other == r })
}

func (q *queue) take() []*report {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := slices.Clone(q.waiting[:min(len(q.waiting), recordsPerEntry)])
	q.waiting = slices.Delete(q.waiting, 0, len(taken))
	return taken
}

// appendOnce appends record unless an entry after that number has its key. It returns the record that the log has.
func (w *workspace) appendOnce(ctx context.Context, record Record, after uint64) (Record, error) {
	r := &report{record: record, after: after, done: make(chan struct{})}
	w.queue.push(r)
	for {
		select {
		case <-r.done:
			return r.record, r.err
		case <-ctx.Done():
			w.queue.remove(r)
			return Record{}, ctx.Err()
		case w.queue.turn <- struct{}{}:
			w.takeTurn(ctx, r)
		}
	}
}

// takeTurn appends the reports that have waited longest, unless the caller's own is done.
func (w *workspace) takeTurn(ctx context.Context, own *report) {
	defer func() { <-w.queue.turn }()
	select {
	case <-own.done:
		return
	default:
	}
	// The other reports must not fail because this caller gives up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), appendTimeout)
	defer cancel()
	reports := w.queue.take()
	stored, err := w.appendMissing(ctx, reports)
	for _, r := range reports {
		r.record, r.err = stored[r.record.Key], err
		close(r.done)
	}
}

// appendMissing appends the records whose keys are not in the log, and returns the log's record for each key.
//
// Only one writer gets each number, and it has read every earlier entry that could have its keys. That is what makes a
// key count once, among all instances and regions.
func (w *workspace) appendMissing(ctx context.Context, reports []*report) (map[string]Record, error) {
	if len(reports) == 0 {
		return nil, nil
	}
	stored, last := map[string]Record{}, reports[0].after
	var missing []Record
	for _, r := range reports {
		last = min(last, r.after)
		if _, repeated := stored[r.record.Key]; !repeated {
			stored[r.record.Key], missing = r.record, append(missing, r.record)
		}
	}
	for {
		err := w.entries.each(ctx, last, pageSize, func(number uint64, e store.Entry[entry]) (bool, error) {
			last = number
			for _, earlier := range e.Value.Records {
				if _, wanted := stored[earlier.Key]; wanted {
					stored[earlier.Key] = earlier
					missing = slices.DeleteFunc(missing, func(r Record) bool { return r.Key == earlier.Key })
				}
			}
			return true, nil
		})
		if err == nil && len(missing) > 0 {
			err = w.saveEntry(ctx, last+1, entry{Records: missing})
		}
		if !errors.Is(err, store.ErrConflict) {
			return stored, err
		}
	}
}

// saveEntry returns store.ErrConflict if the number is taken.
func (w *workspace) saveEntry(ctx context.Context, number uint64, e entry) error {
	if _, err := w.entries.Save(ctx, store.Entry[entry]{ID: idOf(number), Value: e}); err != nil {
		return err
	}
	w.lastKnown.Store(number)
	if number%entriesPerSegment == 0 {
		w.wantSegment()
	}
	return nil
}
