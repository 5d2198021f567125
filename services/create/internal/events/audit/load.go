package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/store"
)

// loader turns a workspace's rows into events, for one call.
type loader struct {
	log       *Log
	workspace string
	// last is kept because consecutive rows tend to share a snapshot.
	last snapshot
}

// Get returns the event with that time and id, or store.ErrNotFound.
func (l *Log) Get(ctx context.Context, workspace string, t time.Time, id string) (*kurzv1.AuditEvent, error) {
	return (&loader{log: l, workspace: workspace}).find(ctx, t, id)
}

func (l *loader) find(ctx context.Context, t time.Time, id string) (*kurzv1.AuditEvent, error) {
	key := rowKey(l.workspace, t, id)
	d, err := l.log.docs.Get(ctx, key.Collection, key.ID)
	if err == nil {
		if e, err := l.load(ctx, d, nil); e != nil || err != nil {
			return e, err
		}
		return nil, store.ErrNotFound
	}
	if !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	var (
		found [groupShards]*kurzv1.AuditEvent
		reads errgroup.Group
	)
	for shard := range groupShards {
		reads.Go(func() (err error) {
			found[shard], err = l.findInGroups(ctx, shard, t, id)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for _, e := range found {
		if e != nil {
			return e, nil
		}
	}
	return nil, store.ErrNotFound
}

// findInGroups returns nil if no group of that shard has the event.
func (l *loader) findInGroups(ctx context.Context, shard int, t time.Time, id string) (*kurzv1.AuditEvent, error) {
	r := reader{docs: l.log.docs, collection: groupCollection(l.workspace, shard), after: rowID(t.Add(groupSpan), ""), limit: 2, more: true}
	last, idBytes := rowID(t, id), []byte(id)
	mayBe := func(event []byte) (bool, error) { return bytes.Contains(event, idBytes), nil }
	for {
		if err := r.fill(ctx); err != nil || len(r.rows) == 0 || r.rows[0].ID > last {
			return nil, err
		}
		events, err := decodeGroup(r.rows[0], t, mayBe)
		if err != nil {
			return nil, rowError(r.rows[0], err)
		}
		for _, e := range events {
			if e.GetId() == id {
				return e, nil
			}
		}
		r.rows = r.rows[1:]
	}
}

// load returns the event that d holds, or nil if keep refuses it or it has just been removed.
func (l *loader) load(ctx context.Context, d store.Document, keep sieve) (*kurzv1.AuditEvent, error) {
	data, kept, err := l.encodedEvent(ctx, d.Body, keep)
	if errors.Is(err, envelope.ErrDamaged) {
		// An erasure may have replaced the row since it was read, and removed its parts or its snapshot.
		switch current, failure := l.log.docs.Get(ctx, d.Collection, d.ID); {
		case errors.Is(failure, store.ErrNotFound):
			return nil, nil
		case failure == nil && current.Token != d.Token:
			return l.load(ctx, current, keep)
		}
	}
	if err != nil {
		return nil, rowError(d, err)
	}
	if !kept {
		return nil, nil
	}
	e := new(kurzv1.AuditEvent)
	t, id, ok := parseRowID(d.ID)
	if !ok || proto.Unmarshal(data, e) != nil {
		return nil, rowError(d, envelope.ErrDamaged)
	}
	e.Id, e.Time, e.WorkspaceId = id, timestamppb.New(t), l.workspace
	return e, nil
}

func (l *loader) encodedEvent(ctx context.Context, body []byte, keep sieve) (data []byte, kept bool, err error) {
	r, err := decodeRow(body)
	if err == nil && r.inParts {
		r.data, err = l.log.join(ctx, r.data)
	}
	if err != nil {
		return nil, false, err
	}
	if !r.delta {
		kept, err = keep.passes(r.data)
		return r.data, kept, err
	}
	d, err := decodeDelta(r.data)
	if err != nil {
		return nil, false, err
	}
	if kept, err = keep.passes(d.summary); !kept || err != nil {
		return nil, false, err
	}
	if l.last.collection != d.collection || l.last.id != d.snapshotID {
		if l.last, err = l.log.getSnapshot(ctx, d.collection, d.snapshotID); err != nil {
			return nil, false, err
		}
	}
	data, err = d.expand(l.last)
	return data, true, err
}

func rowError(d store.Document, err error) error {
	return fmt.Errorf("row %s of %s: %w", d.ID, d.Collection, err)
}
