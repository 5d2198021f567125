package audit

import (
	"context"
	"errors"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/retry"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A link's history needs no index. An event's row is found from the link's version and the time of that version.
// The live link has both for the newest event, and each event's "before" has them for the previous one. Only where
// an event is missing is the workspace's log scanned, as far as the next event of the link.
const (
	// recordingLag is how long after a change its event is waited for.
	recordingLag = 2 * time.Second
	// clockSkew is how much later a version may seem to have been written than the next, by another instance's clock.
	clockSkew = 2 * time.Second
)

// History is List for the events of one link, which must be its current version.
func (l *Log) History(ctx context.Context, q Query, live *link.Link) (*kurzv1.ListAuditEventsResponse, error) {
	w := &walk{loader: &loader{log: l, workspace: q.Workspace}, page: l.newPage(&q), link: live}
	w.firstVersion, w.firstTime = live.FirstWrite()
	at := cursor{version: live.Version, time: live.UpdatedAt}
	if q.PageToken != "" {
		var err error
		if at, err = decodeCursor(q.Workspace, live, q.PageToken); err != nil {
			return nil, err
		}
	}
	for at.version >= w.firstVersion {
		e, next, err := w.step(ctx, at)
		if err != nil {
			return nil, err
		}
		if hasRoom, err := w.offer(ctx, e); err != nil {
			return nil, err
		} else if !hasRoom {
			// The next page starts with e, and need not scan for it again.
			at = cursor{version: e.GetAfter().GetLink().GetVersion(), time: e.GetTime().AsTime()}
			break
		}
		if at = next; w.page.limitReached() {
			break
		}
	}
	if at.version < w.firstVersion {
		return w.page.reply(""), nil
	}
	return w.page.reply(at.encode(q.Workspace, live)), nil
}

// walk goes through a link's versions, from the newest to the one that was created or imported.
type walk struct {
	loader       *loader
	page         *page
	link         *link.Link
	firstVersion int64
	firstTime    time.Time
}

// offer adds e to the page if it is not nil and matches the query. It reports false if the page has no room.
func (w *walk) offer(ctx context.Context, e *kurzv1.AuditEvent) (bool, error) {
	if e == nil {
		return true, nil
	}
	if ok, err := w.page.query.matches(e.GetType(), e.GetActor()); !ok || err != nil {
		return true, err
	}
	return w.page.add(ctx, e)
}

// step returns the event at the cursor, or nil if it found none, and where to go on.
func (w *walk) step(ctx context.Context, at cursor) (*kurzv1.AuditEvent, cursor, error) {
	if at.version == w.firstVersion {
		at = cursor{version: w.firstVersion, time: w.firstTime}
	}
	if at.scanAfter != "" {
		return w.scan(ctx, at)
	}
	if w.loader.log.expired(at.time) {
		return nil, cursor{version: w.firstVersion - 1}, nil
	}
	find := func() (*kurzv1.AuditEvent, error) {
		return w.loader.find(ctx, at.time, EventID(w.link.Slot(), at.version))
	}
	e, err := awaitEvent(ctx, w.link, at, find, w.page.limitReached)
	if errors.Is(err, store.ErrNotFound) {
		return nil, scanFrom(at.version-1, at.time), nil
	}
	if err != nil {
		return nil, at, err
	}
	return e, previous(e, at.version), nil
}

// awaitEvent returns what find does for l's event at the cursor. If the change has only just been made, it waits for
// the event to be recorded, unless giveUp returns true.
func awaitEvent(ctx context.Context, l *link.Link, at cursor, find func() (*kurzv1.AuditEvent, error), giveUp func() bool) (*kurzv1.AuditEvent, error) {
	// Most imported links get no event.
	expected := at.version != l.Import.Version
	backoff := retry.NewBackoff(5*time.Millisecond, recordingLag/10)
	for {
		e, err := find()
		if !errors.Is(err, store.ErrNotFound) || !expected || time.Since(at.time).Abs() >= recordingLag || giveUp() {
			return e, err
		}
		if err := backoff.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// scan searches the workspace's log for the link's newest event up to the cursor's version.
func (w *walk) scan(ctx context.Context, at cursor) (*kurzv1.AuditEvent, cursor, error) {
	m, err := merge(ctx, w.loader, w.page, at.scanAfter, sieveForCode(w.link.Code), true)
	if err != nil {
		return nil, at, err
	}
	end := rowID(w.firstTime.Add(-clockSkew), "")
	for {
		id, e, err := m.next(ctx)
		if err != nil {
			return nil, at, err
		}
		if id == "" || id > end {
			return nil, cursor{version: w.firstVersion}, nil
		}
		// The first version is left to step, so that a later one with a skewed time is not passed over.
		version := e.GetAfter().GetLink().GetVersion()
		if version > w.firstVersion && version <= at.version && e.GetId() == EventID(w.link.Slot(), version) {
			return e, previous(e, version), nil
		}
		if at.scanAfter = id; w.page.limitReached() {
			return nil, at, nil
		}
	}
}

// previous returns the cursor of the event before e. A table's stream may have merged several writes into e, or
// left out its "before".
func previous(e *kurzv1.AuditEvent, version int64) cursor {
	if before := e.GetBefore().GetLink(); before.GetVersion() == version-1 && before.GetUpdatedAt() != nil {
		return cursor{version: version - 1, time: before.GetUpdatedAt().AsTime()}
	}
	return scanFrom(version-1, e.GetTime().AsTime())
}

// scanFrom returns the cursor of a version whose time is not known. The version after it was written at next.
func scanFrom(version int64, next time.Time) cursor {
	return cursor{version: version, scanAfter: rowID(next.Add(clockSkew), groupMark)}
}
