package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/events/audit"
	"github.com/kurz-links/kurz/services/create/internal/events/outbox"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// lateAfter is how long after its change an event counts as recorded late.
	lateAfter = 5 * time.Second
	// SettleTime is how long after a purge the link's earlier events may still be recorded without a call of
	// Purges.RepeatIfPurged. It allows for clocks that differ by 2 seconds.
	SettleTime = lateAfter + 2*time.Second
)

// Purges keeps track of the purged links whose events may still have content.
type Purges interface {
	// CodesInProgress returns the codes of such links in a workspace.
	CodesInProgress(ctx context.Context, workspace string) (map[string]bool, error)
	// RepeatIfPurged is called after events of these links were recorded late. For those that are purged, it
	// durably arranges another call of EraseLinks.
	RepeatIfPurged(ctx context.Context, refs []link.Ref) error
}

// lateLinks collects the links whose events were recorded so late that their purge may have finished meanwhile.
// Recording that keeps up therefore reads no link.
type lateLinks struct {
	// now is a time after the events were stored.
	now  time.Time
	refs map[link.Ref]bool
}

func (l *lateLinks) add(ref link.Ref, changedAt time.Time) {
	if l.now.Sub(changedAt) < lateAfter {
		return
	}
	if l.refs == nil {
		l.refs = map[link.Ref]bool{}
	}
	l.refs[ref] = true
}

func (l *lateLinks) report(ctx context.Context, to Purges) error {
	if len(l.refs) == 0 {
		return nil
	}
	return to.RepeatIfPurged(ctx, slices.Collect(maps.Keys(l.refs)))
}

// EraseLinks removes the content of a workspace's purged links from its audit log and its waiting jobs. It is safe
// to repeat. The attempts of webhooks stay, because they hold only a link's code.
func (e *Events) EraseLinks(ctx context.Context, workspace string, tombstones []link.Link) error {
	// The log goes first, because that waits for the newest events, and so for their jobs.
	if err := e.audit.RewriteLinks(ctx, workspace, tombstones, e.withoutContent); err != nil {
		return fmt.Errorf("erase links from the audit log: %w", err)
	}
	versions := audit.VersionsByEvent(tombstones)
	return e.outbox.Rewrite(ctx, workspace, func(j outbox.Job) ([]byte, bool, error) {
		if j.Kind == kindFanOut {
			return e.eraseFromFanOut(j.Payload, versions)
		}
		version, purged := versions[j.ID]
		if !purged || len(j.Payload) == 0 {
			return j.Payload, true, nil
		}
		event, err := e.eventOf(ctx, workspace, j)
		if err != nil {
			return nil, false, err
		}
		if event = e.withoutContent(event, version.Tombstone); event == nil {
			return nil, false, nil
		}
		payload, err := proto.Marshal(event)
		return payload, true, err
	})
}

func (e *Events) eraseFromFanOut(payload []byte, versions map[string]audit.Version) (erased []byte, keep bool, err error) {
	for line := range bytes.Lines(payload) {
		c, err := decodeChange(line)
		if err != nil {
			return nil, false, fmt.Errorf("decode a change: %w", err)
		}
		if version, purged := versions[c.event.GetId()]; purged {
			if c.event = e.withoutContent(c.event, version.Tombstone); c.event == nil {
				continue
			}
			if line, err = c.encode(); err != nil {
				return nil, false, err
			}
		}
		erased = append(erased, line...)
	}
	return erased, len(erased) > 0, nil
}

// withoutContent returns what is kept of a purged link's event: its type, actor and time, and the tombstone with the
// version of each state. It returns nil if the link's workspace is erased, which keeps no events.
func (e *Events) withoutContent(event *kurzv1.AuditEvent, tombstone *link.Link) *kurzv1.AuditEvent {
	if tombstone.PurgedWithWorkspace() {
		return nil
	}
	erase := func(state *kurzv1.AuditState) *kurzv1.AuditState {
		if state == nil {
			return nil
		}
		l := e.opts.Render(tombstone)
		l.Version, l.UpdatedAt = state.GetLink().GetVersion(), state.GetLink().GetUpdatedAt()
		return &kurzv1.AuditState{Resource: &kurzv1.AuditState_Link{Link: l}}
	}
	return &kurzv1.AuditEvent{
		Id: event.GetId(), Type: event.GetType(), Time: event.GetTime(), Actor: event.GetActor(), WorkspaceId: event.GetWorkspaceId(),
		Before: erase(event.GetBefore()), After: erase(event.GetAfter()),
	}
}

// hideIfPurged reads the event's link, and calls withoutContent if that is purged. So nobody gets a purged link's
// content while its erasure is unfinished.
func (e *Events) hideIfPurged(ctx context.Context, event *kurzv1.AuditEvent) (*kurzv1.AuditEvent, error) {
	shown := event.GetAfter().GetLink()
	switch l, err := e.opts.FindLink(ctx, shown.GetDomain(), shown.GetCode()); {
	case err == nil && l.Purged():
		return e.withoutContent(event, &l), nil
	case err == nil, errors.Is(err, store.ErrNotFound), errors.Is(err, envelope.ErrDamaged):
		return event, nil
	default:
		return nil, fmt.Errorf("read the event's link: %w", err)
	}
}
