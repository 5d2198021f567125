package events

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/events/outbox"
	"github.com/kurz-links/kurz/services/create/internal/events/webhook"
	"github.com/kurz-links/kurz/services/internal/store"
)

func (e *Events) deliver(ctx context.Context, jobs []outbox.Job) error {
	j := jobs[0]
	slash := strings.LastIndexByte(j.Target, '/')
	workspace := j.Target[:max(slash, 0)]
	hook, err := e.hooks.Find(ctx, workspace, j.Target[slash+1:])
	if errors.Is(err, store.ErrNotFound) {
		return outbox.ErrGone
	}
	if err != nil {
		return err
	}
	event, err := e.eventOf(ctx, workspace, j)
	if err != nil {
		return err
	}
	if event, err = e.hideIfPurged(ctx, event); err != nil {
		return err
	}
	if event == nil {
		return outbox.ErrGone
	}
	l := event.GetAfter().GetLink()
	if err := e.newActors().addOwnerName(ctx, l); err != nil {
		return err
	}
	attempt := webhook.Attempt{
		Event: j.ID, Type: event.GetType(), Time: time.Now().UTC(), Number: j.Failures + 1,
		Code: l.GetCode(), Domain: l.GetDomain(), ShortURL: l.GetShortUrl(),
	}
	attempt.Status, err = e.sender.Send(ctx, hook, webhook.Message{ID: j.ID, Type: event.GetType(), Time: j.Time, Link: l})
	if err != nil {
		attempt.Failure = err.Error()
		if j.RetryDelay > 0 {
			attempt.NextAt = time.Now().Add(j.RetryDelay).UTC()
		}
	}
	e.history.Add(workspace, hook.ID, attempt)
	return err
}

// eventOf returns the event that a webhook job is to send.
func (e *Events) eventOf(ctx context.Context, workspace string, j outbox.Job) (*kurzv1.AuditEvent, error) {
	if len(j.Payload) == 0 {
		event, err := e.audit.Get(ctx, workspace, j.Time, j.ID)
		if err != nil {
			return nil, fmt.Errorf("read the event from the audit log: %w", err)
		}
		return event, nil
	}
	event := new(kurzv1.AuditEvent)
	if err := proto.Unmarshal(j.Payload, event); err != nil {
		return nil, fmt.Errorf("decode the event: %w", err)
	}
	return event, nil
}
