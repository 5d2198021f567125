package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/events/audit"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/model/audittype"
	"github.com/kurz-links/kurz/services/internal/store"
)

// ListAuditEvents returns a page of a workspace's audit log.
func (e *Events) ListAuditEvents(ctx context.Context, req *kurzv1.ListAuditEventsRequest) (*kurzv1.ListAuditEventsResponse, error) {
	workspace, err := e.workspace(ctx, req.GetWorkspaceId())
	if err != nil {
		return nil, err
	}
	if req.GetType() != "" && !slices.Contains(audittype.All, req.GetType()) {
		return nil, rpc.Invalid("type", fmt.Sprintf("%q is not a type of event; use one of %s", req.GetType(), strings.Join(audittype.All, ", ")))
	}
	if req.GetCode() == "" && req.GetDomain() != "" {
		return nil, rpc.Invalid("code", "is required with domain, which only says where the link is")
	}
	purging, err := e.opts.Purges.CodesInProgress(ctx, workspace)
	if err != nil {
		return nil, err
	}
	known := e.newActors()
	complete := func(ctx context.Context, event *kurzv1.AuditEvent) error {
		if purging[event.GetAfter().GetLink().GetCode()] {
			shown, err := e.hideIfPurged(ctx, event)
			if err != nil {
				return err
			}
			event.Before, event.After, event.Reason = shown.GetBefore(), shown.GetAfter(), shown.GetReason()
		}
		return known.addNames(ctx, event)
	}
	q := audit.Query{
		Workspace: workspace, Type: req.GetType(), Actor: known.matcher(ctx, req.GetActor()), Complete: complete,
		PageSize: int(req.GetPageSize()), PageToken: req.GetPageToken(),
	}
	var page *kurzv1.ListAuditEventsResponse
	if req.GetCode() == "" {
		page, err = e.audit.List(ctx, q)
	} else {
		page, err = e.linkHistory(ctx, q, req.GetDomain(), req.GetCode())
	}
	if errors.Is(err, audit.ErrBadToken) {
		return nil, rpc.Invalid("page_token", "is not the next_page_token of an earlier page; leave it out to start over")
	}
	return page, err
}

// linkHistory answers for another workspace's link as for one that does not exist.
func (e *Events) linkHistory(ctx context.Context, q audit.Query, domain, code string) (*kurzv1.ListAuditEventsResponse, error) {
	l, err := e.opts.FindLink(ctx, domain, code)
	if errors.Is(err, store.ErrNotFound) || err == nil && l.Workspace != q.Workspace {
		return new(kurzv1.ListAuditEventsResponse), nil
	}
	if err != nil {
		return nil, err
	}
	return e.audit.History(ctx, q, &l)
}

// actors looks up each id once, however long a call takes. It is not for concurrent use.
type actors struct {
	directory *control.Directory
	byID      map[string]control.Actor
}

func (e *Events) newActors() actors {
	return actors{directory: e.directory, byID: map[string]control.Actor{"": {}}}
}

func (a actors) get(ctx context.Context, id string) (control.Actor, error) {
	if actor, ok := a.byID[id]; ok {
		return actor, nil
	}
	actor, err := a.directory.Actor(ctx, id)
	if err != nil {
		return actor, fmt.Errorf("look up a name: %w", err)
	}
	a.byID[id] = actor
	return actor, nil
}

// matcher returns the filter for the actor wanted, or nil if that is empty. A person matches their personal keys too.
func (a actors) matcher(ctx context.Context, wanted string) func(id string) (bool, error) {
	if wanted == "" {
		return nil
	}
	isPerson := accounts.IsUserID(wanted)
	return func(id string) (bool, error) {
		if id == wanted || !isPerson || accounts.IsUserID(id) {
			return id == wanted, nil
		}
		actor, err := a.get(ctx, id)
		return actor.UserID == wanted, err
	}
}

func (a actors) addNames(ctx context.Context, event *kurzv1.AuditEvent) error {
	actor, err := a.get(ctx, event.GetActor())
	if err != nil {
		return err
	}
	event.ActorName = actor.Name
	if err := a.addOwnerName(ctx, event.GetBefore().GetLink()); err != nil {
		return err
	}
	return a.addOwnerName(ctx, event.GetAfter().GetLink())
}

func (a actors) addOwnerName(ctx context.Context, l *kurzv1.Link) error {
	if l.GetOwnerId() == "" {
		return nil
	}
	owner, err := a.get(ctx, l.GetOwnerId())
	l.OwnerName = owner.Name
	return err
}
