package audit

import (
	"context"
	"errors"
	"time"

	"github.com/kurz-links/kurz/services/internal/store"
)

// endOfTime is later than any event.
var endOfTime = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)

// expired reports whether an event of that time is past the retention.
func (l *Log) expired(t time.Time) bool { return l.Retention > 0 && time.Since(t) > l.Retention }

// RemoveAll removes a workspace's whole log.
func (l *Log) RemoveAll(ctx context.Context, workspace string) error {
	return l.RemoveBefore(ctx, workspace, endOfTime)
}

// RemoveBefore removes a workspace's events from before that time, with their parts and snapshots. An event that
// shares a row with a later one stays until that goes too. It is safe to repeat, and to run on several instances.
func (l *Log) RemoveBefore(ctx context.Context, workspace string, before time.Time) error {
	old := period{newest: before.Add(-time.Microsecond)}
	err := l.visitGroups(ctx, workspace, old, func(d store.Document) error { return l.docs.Delete(ctx, d.Collection, d.ID, d.Token) })
	if err != nil {
		return err
	}
	err = l.visitRows(ctx, workspace, old, func(d store.Document) error {
		key, err := snapshotKey(d)
		if key != "" {
			err = l.noteLeftoverSnapshot(ctx, workspace, key)
		}
		if err != nil {
			return err
		}
		return l.replaceRow(ctx, workspace, d, nil)
	})
	if err != nil {
		return err
	}
	return errors.Join(l.removeLeftoverParts(ctx, workspace), l.removeLeftoverSnapshots(ctx, workspace, before))
}

// noteLeftoverSnapshot rewrites an existing note, so that an instance that found the snapshot still needed does not
// delete the note afterwards.
func (l *Log) noteLeftoverSnapshot(ctx context.Context, workspace, key string) error {
	e, err := l.leftoverSnapshots(workspace).Get(ctx, key)
	if err == nil || errors.Is(err, store.ErrNotFound) {
		_, err = l.leftoverSnapshots(workspace).Save(ctx, e)
	}
	return err
}
