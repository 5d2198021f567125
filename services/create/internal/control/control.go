// Package control manages workspaces, their keys and their domains.
//
// The interceptors have already checked a call's scope. This package checks ownership: a resource of another
// workspace gets the same answer as one that does not exist.
package control

import (
	"context"
	"log/slog"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/lastuse"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// auditTimeout limits the recording of a change, which continues if the caller disconnects.
const auditTimeout = 5 * time.Second

// Options holds a Service's dependencies. All are required.
type Options struct {
	Control  store.Documents
	Domains  *domains.Registry
	LastUse  *lastuse.Log
	AdminKey *secrets.AdminKey
	// CheckURL normalises, or refuses, the destination of a domain's redirect.
	CheckURL func(raw string) (string, error)
	// Recount counts a workspace's links again. It is called once every instance knows the workspace's quota.
	Recount func(ctx context.Context, workspace string) error
	// Erase begins the erasure of a workspace. It must call BeginErasure.
	Erase func(ctx context.Context, actor, workspace string) error
	// Audit records a change that has been stored. The event has no id or time yet, and holds no secret.
	Audit func(context.Context, *kurzv1.AuditEvent)
	Log   *slog.Logger
}

// Service is a kurzv1.ControlServiceServer.
type Service struct {
	kurzv1.UnimplementedControlServiceServer

	options    Options
	workspaces *workspaces
	keys       keyring
	people     accounts.Reader
}

// New returns the service. It has no background work.
func New(o Options) *Service {
	return &Service{options: o, workspaces: newWorkspaces(o.Control), keys: keyring{o.Control}, people: accounts.NewReader(o.Control)}
}

func (s *Service) audit(ctx context.Context, eventType, workspace string, before, after *kurzv1.AuditState) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
	defer cancel()
	actor := auth.CallerFromContext(ctx).Actor()
	s.options.Log.DebugContext(ctx, "the control plane changed", "type", eventType, "actor", actor, "workspace", workspace)
	s.options.Audit(ctx, &kurzv1.AuditEvent{Type: eventType, Actor: actor, WorkspaceId: workspace, Before: before, After: after})
}
