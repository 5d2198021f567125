package audit

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Editor returns the event to store in place of e, or nil to remove it. It may return e, but must not change it. It
// is called concurrently, and may be called again for one event.
type Editor func(e *kurzv1.AuditEvent) *kurzv1.AuditEvent

// period is the times from oldest to newest, inclusive. A zero time is no limit.
type period struct{ oldest, newest time.Time }

// Rewrite passes each of a workspace's events that is not a link's to edit, even if it is past the retention. Rows
// that are damaged stay as they are.
func (l *Log) Rewrite(ctx context.Context, workspace string, edit Editor) error {
	notOfLink := func(event []byte) (bool, error) { return !canBeGrouped(stringField(event, typeField)), nil }
	err := l.visitRows(ctx, workspace, period{}, func(d store.Document) error {
		e, err := (&loader{log: l, workspace: workspace}).load(ctx, d, notOfLink)
		if e == nil {
			return ignoreDamage(err)
		}
		if edited := edit(e); !proto.Equal(edited, e) {
			return l.replaceRow(ctx, workspace, d, edited)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return l.removeLeftoverParts(ctx, workspace)
}

func ignoreDamage(err error) error {
	if errors.Is(err, envelope.ErrDamaged) {
		return nil
	}
	return err
}

// visitRows calls visit for the rows of single events in p.
func (l *Log) visitRows(ctx context.Context, workspace string, p period, visit func(store.Document) error) error {
	var visits errgroup.Group
	for shard := range shards {
		visits.Go(func() error { return l.visitShard(ctx, collection(workspace, shard), p, visit) })
	}
	return visits.Wait()
}

// visitGroups calls visit for the groups whose newest event is in p.
func (l *Log) visitGroups(ctx context.Context, workspace string, p period, visit func(store.Document) error) error {
	var visits errgroup.Group
	for shard := range groupShards {
		visits.Go(func() error { return l.visitShard(ctx, groupCollection(workspace, shard), p, visit) })
	}
	return visits.Wait()
}

func (l *Log) visitShard(ctx context.Context, collection string, p period, visit func(store.Document) error) error {
	r := reader{docs: l.docs, collection: collection, limit: 2, more: true}
	if !p.newest.IsZero() {
		r.after = rowID(p.newest, "")
	}
	for {
		if err := r.fill(ctx); err != nil || len(r.rows) == 0 {
			return err
		}
		d := r.rows[0]
		if t, _, ok := parseRowID(d.ID); ok && t.Before(p.oldest) {
			return nil
		}
		if err := l.visitCurrent(ctx, d, visit); err != nil {
			return err
		}
		r.rows = r.rows[1:]
	}
}

// visitCurrent calls visit for d, and again for the stored row for as long as visit returns store.ErrConflict.
func (l *Log) visitCurrent(ctx context.Context, d store.Document, visit func(store.Document) error) error {
	for {
		err := visit(d)
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		if d, err = l.docs.Get(ctx, d.Collection, d.ID); errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// replaceRow stores e in place of the row d, or removes that if e is nil. The row's parts become leftovers.
func (l *Log) replaceRow(ctx context.Context, workspace string, d store.Document, e *kurzv1.AuditEvent) error {
	old, err := decodeRow(d.Body)
	if err = ignoreDamage(err); err == nil && old.inParts {
		_, err = l.leftoverParts(workspace).SaveIfAbsent(ctx, d.ID, leftoverParts{Collection: d.Collection, Hashes: old.data})
	}
	if err != nil {
		return err
	}
	if e == nil {
		return l.docs.Delete(ctx, d.Collection, d.ID, d.Token)
	}
	_, r, err := l.prepare(ctx, e)
	if err != nil {
		return err
	}
	r.unfinished = old.unfinished
	return l.replaceBody(ctx, d, r.encode())
}

// rewriteGroup passes the events of the group d that keep passes to edit. The group keeps its id, so that a repeat
// of its first write changes nothing.
func (l *Log) rewriteGroup(ctx context.Context, d store.Document, keep sieve, edit Editor) error {
	chosen, err := decodeGroup(d, time.Time{}, keep)
	edits := map[string]*kurzv1.AuditEvent{}
	for _, e := range chosen {
		if edited := edit(e); !proto.Equal(edited, e) {
			edits[e.GetId()] = edited
		}
	}
	if len(edits) == 0 {
		return ignoreDamage(err)
	}
	all, err := decodeGroup(d, time.Time{}, nil)
	if err != nil {
		return ignoreDamage(err)
	}
	var kept Batch
	for _, e := range all {
		if edited, ok := edits[e.GetId()]; ok {
			e = edited
		}
		if e != nil && !kept.Add(e) {
			return rowError(d, ErrUnstorable)
		}
	}
	if kept.Len() == 0 {
		return l.docs.Delete(ctx, d.Collection, d.ID, d.Token)
	}
	newest, _, _ := parseRowID(d.ID)
	body, err := groupBody(newest.UnixMicro()-kept.members[0].micros, kept.data)
	if err != nil {
		return err
	}
	return l.replaceBody(ctx, d, body)
}

func (l *Log) replaceBody(ctx context.Context, d store.Document, body []byte) error {
	return l.docs.CompareAndSwap(ctx, d.Token, store.Document{Collection: d.Collection, ID: d.ID, Token: link.NewToken(), Body: body})
}
