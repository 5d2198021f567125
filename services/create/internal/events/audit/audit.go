// Package audit keeps each workspace's log of changes. Only an erasure or the retention alters or removes an event.
package audit

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/retry"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// takeoverDelay is how long a repeated Append waits for the first one to finish, before it assumes that one
// has died.
const takeoverDelay = 2 * time.Second

// ErrUnstorable means that the event can never be stored.
var ErrUnstorable = errors.New("the event can't be encoded")

// Log is the audit log of all workspaces.
type Log struct {
	// Retention is how long events are listed, or 0 for ever. Set it before the first call.
	Retention time.Duration

	docs          store.Documents
	takeoverDelay time.Duration
	limit         searchLimit

	// snapshotting has a lock for each link, which it shares with others.
	snapshotting [snapshotLocks]sync.Mutex
	differ       differ
}

// New returns the log that is kept in docs.
func New(docs store.Documents) *Log {
	return &Log{docs: docs, takeoverDelay: takeoverDelay, limit: defaultSearchLimit}
}

// Append stores e unless its workspace has an event with that id and time.
//
// effects may be nil. Otherwise Append returns nil only once effects has succeeded for this event, in this
// call or in another on any instance. It runs more than once only after a failure, or a stall of seconds.
func (l *Log) Append(ctx context.Context, e *kurzv1.AuditEvent, effects func(context.Context) error) error {
	d, r, err := l.prepare(ctx, e)
	if err != nil {
		return err
	}
	err = l.put(ctx, d, r, effects)
	if err == nil && r.inParts {
		// The row may have been stored and erased before this repeat, and then nothing refers to the parts.
		_, err = l.removeUnusedParts(ctx, d.Collection, d.ID, r.data)
	}
	return err
}

// put stores r under d's collection and id, and runs effects as Append describes.
func (l *Log) put(ctx context.Context, d store.Document, r row, effects func(context.Context) error) error {
	r.unfinished = effects != nil
	d.Token, d.Body = link.NewToken(), r.encode()
	err := l.docs.CompareAndSwap(ctx, link.Token{}, d)
	if errors.Is(err, store.ErrConflict) {
		if effects == nil {
			return nil
		}
		d, r, err = l.await(ctx, d)
	}
	if err != nil {
		return fmt.Errorf("append to the audit log: %w", err)
	}
	if !r.unfinished {
		return nil
	}
	if err := effects(ctx); err != nil {
		return err
	}
	old := d.Token
	r.unfinished = false
	d.Token, d.Body = link.NewToken(), r.encode()
	if err := l.docs.CompareAndSwap(ctx, old, d); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("finish an audit row: %w", err)
	}
	return nil
}

// await returns the row that is stored under d's id, once it is finished or takeoverDelay has passed.
func (l *Log) await(ctx context.Context, d store.Document) (store.Document, row, error) {
	began := time.Now()
	backoff := retry.NewBackoff(2*time.Millisecond, takeoverDelay/4)
	for {
		stored, err := l.docs.Get(ctx, d.Collection, d.ID)
		if err != nil {
			return stored, row{}, err
		}
		r, err := decodeRow(stored.Body)
		if err != nil || !r.unfinished || time.Since(began) >= l.takeoverDelay {
			return stored, r, err
		}
		if err := backoff.Wait(ctx); err != nil {
			return stored, r, err
		}
	}
}
