package events

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/events/audit"
	"github.com/kurz-links/kurz/services/create/internal/events/outbox"
)

// RecordErasure adds the event of an erasure to the audit log. subject is the id of what was erased. Repeating the
// call with the same time adds nothing.
func (e *Events) RecordErasure(ctx context.Context, subject string, event *kurzv1.AuditEvent) error {
	event = proto.CloneOf(event)
	event.Id = fmt.Sprintf("%s%.*x", audit.IDPrefix, audit.IDBytes, sha256.Sum256([]byte(event.GetWorkspaceId()+" "+subject)))
	return e.audit.Append(ctx, event, nil)
}

// EraseWorkspace removes a workspace's webhooks, their attempts, its waiting jobs and its audit log. It is safe to
// repeat.
func (e *Events) EraseWorkspace(ctx context.Context, workspace string) error {
	drop := func(outbox.Job) ([]byte, bool, error) { return nil, false, nil }
	return errors.Join(
		e.hooks.DeleteAll(ctx, workspace),
		e.outbox.Rewrite(ctx, workspace, drop),
		e.history.ForgetAll(ctx, workspace),
		e.audit.RemoveAll(ctx, workspace),
	)
}

// AddressesOf returns the e-mail addresses that a workspace's audit log has for a person.
func (e *Events) AddressesOf(ctx context.Context, workspace, userID string) ([]string, error) {
	return e.collect(ctx, workspace, func(s *kurzv1.AuditState) string {
		if cmp.Or(s.GetMember().GetUserId(), s.GetUser().GetUserId()) != userID {
			return ""
		}
		return cmp.Or(s.GetMember().GetEmail(), s.GetUser().GetEmail())
	})
}

// InvitedAddresses returns the e-mail addresses of the invitations in a workspace's audit log.
func (e *Events) InvitedAddresses(ctx context.Context, workspace string) ([]string, error) {
	return e.collect(ctx, workspace, func(s *kurzv1.AuditState) string { return s.GetInvitation().GetEmail() })
}

// collect returns each non-empty text that pick finds in the states of editStates, once.
func (e *Events) collect(ctx context.Context, workspace string, pick func(*kurzv1.AuditState) string) ([]string, error) {
	var mu sync.Mutex
	found := map[string]bool{}
	err := e.editStates(ctx, workspace, func(s *kurzv1.AuditState) {
		mu.Lock()
		defer mu.Unlock()
		found[pick(s)] = true
	})
	delete(found, "")
	return slices.Collect(maps.Keys(found)), err
}

// EraseInvitations removes an address from a workspace's events about the invitations made until that time.
func (e *Events) EraseInvitations(ctx context.Context, workspace string, address accounts.AddressHash, until time.Time) error {
	return e.editStates(ctx, workspace, func(s *kurzv1.AuditState) {
		if i := s.GetInvitation(); i != nil && accounts.HashAddress(i.GetEmail()) == address && !i.GetCreatedAt().AsTime().After(until) {
			i.Id, i.Email = "", "" // The id is a hash of the address.
		}
	})
}

// ErasePerson removes a person's name and address, and the names of their keys, from a workspace's audit log.
func (e *Events) ErasePerson(ctx context.Context, workspace, userID string) error {
	return e.editStates(ctx, workspace, func(s *kurzv1.AuditState) {
		switch userID {
		case s.GetMember().GetUserId():
			s.GetMember().Name, s.GetMember().Email = accounts.ErasedName, ""
		case s.GetUser().GetUserId():
			s.GetUser().Name, s.GetUser().Email = accounts.ErasedName, ""
		case s.GetKey().GetUserId():
			s.GetKey().Name, s.GetKey().UserName = "", ""
		}
	})
}

// editStates calls edit for both states of each event that is not a link's. Either may be nil.
func (e *Events) editStates(ctx context.Context, workspace string, edit func(*kurzv1.AuditState)) error {
	return e.audit.Rewrite(ctx, workspace, func(event *kurzv1.AuditEvent) *kurzv1.AuditEvent {
		event = proto.CloneOf(event)
		edit(event.GetBefore())
		edit(event.GetAfter())
		return event
	})
}
