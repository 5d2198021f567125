package events

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/events/outbox"
	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/store"
)

// longestExpiryPause is the most time between two removals of expired events.
const longestExpiryPause = 6 * time.Hour

// ExpireEvents removes the events that are past the retention, until ctx ends. They are no longer listed from the
// moment that they expire. workspaces returns the ids of all workspaces.
func (e *Events) ExpireEvents(ctx context.Context, workspaces func(context.Context) ([]string, error)) {
	if e.opts.Retention == 0 {
		return
	}
	pause := min(e.opts.Retention/2, longestExpiryPause)
	lease := store.Lease{Docs: e.opts.Control, Collection: "audit-retention", ID: "lease", Term: min(pause, time.Minute)}
	for {
		err := lease.Do(ctx, func(ctx context.Context) error {
			ids, err := workspaces(ctx)
			for _, id := range ids {
				err = cmp.Or(err, e.expire(ctx, id))
			}
			return err
		})
		if err != nil && !errors.Is(err, store.ErrLeaseHeld) && ctx.Err() == nil {
			e.opts.Log.WarnContext(ctx, "expired audit events were not removed; it will be tried again", "error", err)
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// expire stops before the oldest event that a waiting delivery has yet to read from the log.
func (e *Events) expire(ctx context.Context, workspace string) error {
	before := time.Now().Add(-e.opts.Retention)
	if e.opts.Retention < outbox.DefaultTiming().MaxAge {
		err := e.outbox.Rewrite(ctx, workspace, func(j outbox.Job) ([]byte, bool, error) {
			if len(j.Payload) == 0 && j.Time.Before(before) {
				before = j.Time
			}
			return j.Payload, true, nil
		})
		if err != nil {
			return err
		}
	}
	return e.audit.RemoveBefore(ctx, workspace, before)
}
