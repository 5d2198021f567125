package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// concurrentWalks is how many purged links' histories are followed at once.
const concurrentWalks = 8

// Version is one version of a purged link.
type Version struct {
	Tombstone *link.Link
	Number    int64
}

// VersionsByEvent returns all versions of these links, by the ids of their events.
func VersionsByEvent(tombstones []link.Link) map[string]Version {
	versions := map[string]Version{}
	for i := range tombstones {
		l := &tombstones[i]
		first, _ := l.FirstWrite()
		for slot, n := l.Slot(), first; n <= l.Version; n++ {
			versions[EventID(slot, n)] = Version{Tombstone: l, Number: n}
		}
	}
	return versions
}

// PurgeEditor is an Editor for the event of a purged link. Its result must keep the version and the update time of
// both states, which lead from event to event.
type PurgeEditor func(e *kurzv1.AuditEvent, tombstone *link.Link) *kurzv1.AuditEvent

// RewriteLinks passes every stored copy of the events of a workspace's purged links to edit, and then removes their
// parts and snapshots. It follows each link's history. Where events are missing, one scan serves all the links.
func (l *Log) RewriteLinks(ctx context.Context, workspace string, tombstones []link.Link, edit PurgeEditor) error {
	p := &purge{log: l, workspace: workspace, versions: VersionsByEvent(tombstones), edit: edit}
	gaps := make([]period, len(tombstones))
	var walks errgroup.Group
	walks.SetLimit(concurrentWalks)
	for i := range tombstones {
		walks.Go(func() (err error) {
			gaps[i], err = p.walk(ctx, &tombstones[i])
			return err
		})
	}
	if err := walks.Wait(); err != nil {
		return err
	}
	if gaps = slices.DeleteFunc(gaps, func(gap period) bool { return gap.newest.IsZero() }); len(gaps) > 0 {
		oldest := slices.MinFunc(gaps, func(a, b period) int { return a.oldest.Compare(b.oldest) }).oldest
		newest := slices.MaxFunc(gaps, func(a, b period) int { return a.newest.Compare(b.newest) }).newest
		if err := p.scan(ctx, period{oldest.Add(-clockSkew), newest.Add(clockSkew)}); err != nil {
			return err
		}
	}
	for i := range tombstones {
		if err := store.NewCollection[struct{}](l.docs, snapshotCollection(tombstones[i].Ref)).Clear(ctx); err != nil {
			return fmt.Errorf("remove a link's snapshots: %w", err)
		}
	}
	return l.removeLeftoverParts(ctx, workspace)
}

// purge is one call of RewriteLinks.
type purge struct {
	log       *Log
	workspace string
	versions  map[string]Version
	edit      PurgeEditor
}

// walk rewrites l's events from the newest, for as long as each gives the time of the one before. It returns the
// period in which the others lie, which is zero if there are none.
func (p *purge) walk(ctx context.Context, l *link.Link) (gap period, err error) {
	firstVersion, firstTime := l.FirstWrite()
	for at := (cursor{version: l.Version, time: l.UpdatedAt}); ; {
		if at.version == firstVersion {
			at.time = firstTime
		}
		rewrite := func() (*kurzv1.AuditEvent, error) { return p.rewriteEvent(ctx, at.time, EventID(l.Slot(), at.version)) }
		e, err := awaitEvent(ctx, l, at, rewrite, l.PurgedWithWorkspace)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return period{}, err
		}
		if at.version <= firstVersion {
			return period{}, nil
		}
		switch next := previous(e, at.version); {
		case next.scanAfter == "", next.version == firstVersion:
			at = next
		default:
			return period{firstTime, at.time}, nil
		}
	}
}

// rewriteEvent rewrites the event's own row and all groups that hold it. It returns the event, or store.ErrNotFound.
func (p *purge) rewriteEvent(ctx context.Context, t time.Time, id string) (*kurzv1.AuditEvent, error) {
	var found atomic.Pointer[kurzv1.AuditEvent]
	edit := func(e *kurzv1.AuditEvent) *kurzv1.AuditEvent {
		if e.GetId() == id {
			found.Store(e)
		}
		return p.editEvent(e)
	}
	key := rowKey(p.workspace, t, id)
	d, err := p.log.docs.Get(ctx, key.Collection, key.ID)
	if err == nil {
		err = p.log.visitCurrent(ctx, d, func(d store.Document) error { return p.rewriteRow(ctx, d, edit) })
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if err := p.rewriteGroups(ctx, period{t, t}, edit); err != nil {
		return nil, err
	}
	if found.Load() == nil {
		return nil, store.ErrNotFound
	}
	return found.Load(), nil
}

func (p *purge) scan(ctx context.Context, within period) error {
	err := p.log.visitRows(ctx, p.workspace, within, func(d store.Document) error { return p.rewriteRow(ctx, d, p.editEvent) })
	if err != nil {
		return err
	}
	return p.rewriteGroups(ctx, within, p.editEvent)
}

func (p *purge) editEvent(e *kurzv1.AuditEvent) *kurzv1.AuditEvent {
	return p.edit(e, p.versions[e.GetId()].Tombstone)
}

// sieve passes the events of the purged links.
func (p *purge) sieve() sieve {
	return func(event []byte) (bool, error) {
		_, purged := p.versions[stringField(event, idField)]
		return purged, nil
	}
}

func (p *purge) rewriteGroups(ctx context.Context, within period, edit Editor) error {
	within.newest = within.newest.Add(groupSpan)
	return p.log.visitGroups(ctx, p.workspace, within, func(d store.Document) error { return p.log.rewriteGroup(ctx, d, p.sieve(), edit) })
}

func (p *purge) rewriteRow(ctx context.Context, d store.Document, edit Editor) error {
	t, id, _ := parseRowID(d.ID)
	version, purged := p.versions[id]
	if !purged {
		return nil
	}
	e, err := (&loader{log: p.log, workspace: p.workspace}).load(ctx, d, nil)
	damaged := errors.Is(err, envelope.ErrDamaged)
	if damaged {
		// The row may still hold content. Most likely it is a late edit whose snapshot an earlier call removed.
		after := &kurzv1.AuditState_Link{Link: &kurzv1.Link{Version: version.Number, UpdatedAt: timestamppb.New(t)}}
		e = &kurzv1.AuditEvent{Id: id, Type: "link.updated", Time: timestamppb.New(t), WorkspaceId: p.workspace, After: &kurzv1.AuditState{Resource: after}}
	} else if e == nil {
		return err
	}
	if edited := edit(e); damaged || !proto.Equal(edited, e) {
		return p.log.replaceRow(ctx, p.workspace, d, edited)
	}
	return nil
}
