package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// propagationDelay is how long it takes until no instance has an older copy of a workspace, plus a margin
	// for creates that are in flight.
	propagationDelay = maxWorkspaceAge + 100*time.Millisecond
)

// CreateWorkspace implements kurzv1.ControlServiceServer.
func (s *Service) CreateWorkspace(ctx context.Context, req *kurzv1.CreateWorkspaceRequest) (*kurzv1.Workspace, error) {
	sent := &kurzv1.WorkspaceChanges{Name: req.GetName(), LinkQuota: req.GetLinkQuota(), DefaultExpiry: req.GetDefaultExpiry()}
	edit, err := s.workspaceEdit(ctx, "", sent, []string{"name", "link_quota", "default_expiry"})
	if err != nil {
		return nil, err
	}
	w := Workspace{ID: newWorkspaceID(), CreatedAt: time.Now().UTC()}
	edit(&w)
	if req.GetRequestId() != "" {
		w.ID = derivedWorkspaceID(w, auth.CallerFromContext(ctx).Actor(), req.GetRequestId())
		if err := s.workspaces.refuseErased(ctx, w.ID); err != nil {
			return nil, err
		}
	}
	_, err = s.workspaces.stored.Save(ctx, store.Entry[Workspace]{ID: w.ID, Value: w})
	if errors.Is(err, store.ErrConflict) && req.GetRequestId() != "" {
		return s.GetWorkspace(ctx, &kurzv1.GetWorkspaceRequest{Id: w.ID})
	}
	if err != nil {
		return nil, fmt.Errorf("store a workspace: %w", err)
	}
	s.audit(ctx, "workspace.created", w.ID, nil, workspaceState(w))
	return fromWorkspace(w), nil
}

// GetWorkspace implements kurzv1.ControlServiceServer.
func (s *Service) GetWorkspace(ctx context.Context, req *kurzv1.GetWorkspaceRequest) (*kurzv1.Workspace, error) {
	w, err := s.workspaceFor(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	return fromWorkspace(w), nil
}

// UpdateWorkspace implements kurzv1.ControlServiceServer. Every create after it sees the change.
func (s *Service) UpdateWorkspace(ctx context.Context, req *kurzv1.UpdateWorkspaceRequest) (*kurzv1.Workspace, error) {
	fields := rpc.FieldsToChange(req.GetWorkspace(), req.GetUpdateMask())
	// A mask may repeat a field any number of times, and some checks read the store.
	fields = slices.Compact(slices.Sorted(slices.Values(fields)))
	if !auth.CallerFromContext(ctx).Admin && !slices.Equal(fields, []string{"default_domain"}) {
		return nil, rpc.ErrAdminOnly
	}
	w, err := s.workspaceFor(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	edit, err := s.workspaceEdit(ctx, w.ID, req.GetWorkspace(), fields)
	if err != nil {
		return nil, err
	}
	before, after, err := s.workspaces.change(ctx, w.ID, edit)
	if errors.Is(err, errErasing) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("change a workspace: %w", err)
	}
	propagated := time.After(propagationDelay)
	if before != after {
		s.audit(ctx, "workspace.updated", w.ID, workspaceState(before), workspaceState(after))
	}
	// This is done even if nothing changed, so that repeating a call repairs one that stopped halfway.
	if slices.Contains(fields, "suspended") {
		if err := s.publishSuspension(ctx, after); err != nil {
			return nil, err
		}
	}
	select {
	case <-propagated:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// Recount even if the quota is unchanged, so that repeating a call repairs a count that failed.
	if slices.Contains(fields, "link_quota") && after.LinkQuota != 0 {
		if err := s.options.Recount(ctx, w.ID); err != nil {
			return nil, fmt.Errorf("count a workspace's links: %w", err)
		}
	}
	return fromWorkspace(after), nil
}

// ListWorkspaces implements kurzv1.ControlServiceServer. A page's token is its last id.
func (s *Service) ListWorkspaces(ctx context.Context, req *kurzv1.ListWorkspacesRequest) (*kurzv1.ListWorkspacesResponse, error) {
	after := req.GetPageToken()
	if after != "" && !workspaceID.MatchString(after) {
		return nil, rpc.Invalid("page_token", "is not the next_page_token of an earlier page")
	}
	page, more, err := s.workspaces.list(ctx, after, min(cmp.Or(int(req.GetPageSize()), defaultPageSize), maxPageSize))
	if err != nil {
		return nil, err
	}
	reply := &kurzv1.ListWorkspacesResponse{}
	for _, w := range page {
		reply.Workspaces = append(reply.Workspaces, fromWorkspace(w))
	}
	if more {
		reply.NextPageToken = page[len(page)-1].ID
	}
	return reply, nil
}

// workspaceFor returns the workspace that a request names, if the caller may act in it.
func (s *Service) workspaceFor(ctx context.Context, requested string) (Workspace, error) {
	if id, ok := auth.CallerFromContext(ctx).WorkspaceFor(requested); ok {
		if e, err := s.workspaces.read(ctx, id); !errors.Is(err, store.ErrNotFound) {
			return e.Value, err
		}
	}
	return Workspace{}, rpc.NoSuchWorkspace(requested)
}

func fromWorkspace(w Workspace) *kurzv1.Workspace {
	m := &kurzv1.Workspace{
		Id: w.ID, Name: w.Name, LinkQuota: w.LinkQuota, CreatedAt: rpc.Timestamp(w.CreatedAt),
		DefaultDomain: w.DefaultDomain, Suspended: w.Suspended, Erasing: w.Erasing,
	}
	if w.DefaultExpiry != 0 {
		m.DefaultExpiry = durationpb.New(w.DefaultExpiry)
	}
	return m
}

func workspaceState(w Workspace) *kurzv1.AuditState {
	return &kurzv1.AuditState{Resource: &kurzv1.AuditState_Workspace{Workspace: fromWorkspace(w)}}
}
