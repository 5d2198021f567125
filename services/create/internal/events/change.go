package events

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/events/audit"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	linkCreated   = "link.created"
	linkUpdated   = "link.updated"
	linkDeleted   = "link.deleted"
	linkRestored  = "link.restored"
	linkBlocked   = "link.blocked"
	linkUnblocked = "link.unblocked"
	linkPurged    = "link.purged"
)

// change is what recording needs to know about a write. It holds no password hash.
type change struct {
	event *kurzv1.AuditEvent
	ref   link.Ref
	// region is where the write was made.
	region      string
	purge, scan bool
}

func (e *Events) changeOf(w *store.Change) change {
	return change{
		event: e.describe(w), ref: w.After.Ref, region: w.After.LastWrite.Region,
		purge: e.opts.Purge != nil && !isCreate(w),
		scan:  e.opts.Scan != nil && !w.After.Purged() && (isCreate(w) || changesDestinations(w)),
	}
}

// describe returns w's event. Its id and time are the same at every instance.
func (e *Events) describe(w *store.Change) *kurzv1.AuditEvent {
	state := func(l *link.Link) *kurzv1.AuditState {
		return &kurzv1.AuditState{Resource: &kurzv1.AuditState_Link{Link: e.opts.Render(l)}}
	}
	event := &kurzv1.AuditEvent{
		Id:          eventID(&w.After),
		Type:        eventType(w),
		Time:        timestamppb.New(link.TruncateTime(w.After.UpdatedAt)),
		Actor:       w.After.LastWrite.Actor,
		WorkspaceId: w.After.Workspace,
		After:       state(&w.After),
	}
	if !isCreate(w) {
		event.Before = state(&w.Before)
	}
	// The link keeps its block reason through later edits, but it is not the reason for those.
	if event.Type == linkBlocked || event.Type == linkUnblocked {
		event.Reason = w.After.BlockReason
	}
	if w.After.Purged() {
		return e.withoutContent(event, &w.After)
	}
	return event
}

func eventID(l *link.Link) string { return audit.EventID(l.Slot(), l.Version) }

func eventType(w *store.Change) string {
	switch before, after := &w.Before, &w.After; {
	case after.Purged():
		return linkPurged
	case isCreate(w):
		return linkCreated
	case after.Blocked() && (!after.BlockedAt.Equal(before.BlockedAt) || after.BlockReason != before.BlockReason):
		return linkBlocked
	case before.Blocked() && !after.Blocked():
		return linkUnblocked
	case after.Deleted() && !before.Deleted():
		return linkDeleted
	case before.Deleted() && !after.Deleted():
		return linkRestored
	default:
		return linkUpdated
	}
}

func isCreate(w *store.Change) bool { return w.Before.Version == 0 }

func changesDestinations(w *store.Change) bool {
	return !slices.Equal(slices.Collect(w.Before.Destinations()), slices.Collect(w.After.Destinations()))
}
