package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

var (
	// ErrNotSuspended refuses the erasure of a workspace that is in use.
	ErrNotSuspended = status.Error(codes.FailedPrecondition, "only a suspended workspace can be erased; suspend it first")
	errErasing      = status.Error(codes.FailedPrecondition, "this workspace is being erased, so it can't be changed or resumed")
)

// DeleteWorkspace implements kurzv1.ControlServiceServer.
func (s *Service) DeleteWorkspace(ctx context.Context, req *kurzv1.DeleteWorkspaceRequest) (*kurzv1.Workspace, error) {
	w, err := s.workspaceFor(ctx, req.GetId())
	switch {
	case err != nil:
		return nil, err
	case w.ID == link.DefaultWorkspace:
		return nil, status.Error(codes.FailedPrecondition, "the default workspace can't be erased; purge its links instead")
	case !w.Suspended:
		return nil, ErrNotSuspended
	}
	if err := s.options.Erase(ctx, auth.CallerFromContext(ctx).Actor(), w.ID); err != nil {
		return nil, err
	}
	w.Erasing = true
	return fromWorkspace(w), nil
}

// BeginErasure marks a workspace as being erased, which can't be undone. It returns ErrNotSuspended if the workspace
// has been resumed, and nil if it is already marked or gone.
func (s *Service) BeginErasure(ctx context.Context, id string) error {
	_, after, err := s.workspaces.change(ctx, id, func(w *Workspace) { w.Erasing = w.Suspended })
	switch {
	case errors.Is(err, errErasing), errors.Is(err, store.ErrNotFound):
		return nil
	case err == nil && !after.Erasing:
		return ErrNotSuspended
	default:
		return err
	}
}

// ReleaseDomains takes a workspace off the domains that are shared with it. Its own domains lose their settings and
// go to the default workspace, so that their codes stay taken and other workspaces' links on them keep working.
func (s *Service) ReleaseDomains(ctx context.Context, workspace string) error {
	all, err := s.options.Domains.All(ctx)
	if err != nil {
		return err
	}
	for _, d := range all {
		if d.Workspace != workspace && !slices.Contains(d.SharedWith, workspace) {
			continue
		}
		_, err := s.options.Domains.Edit(ctx, d.Host, func(d *domains.Domain) error {
			if d.Workspace == workspace {
				d.Workspace = link.DefaultWorkspace
				d.RootRedirect, d.NotFoundRedirect, d.AppleAppSiteAssociation, d.AssetLinks = "", "", "", ""
			}
			return share(d, slices.DeleteFunc(slices.Clone(d.SharedWith), func(id string) bool { return id == workspace }))
		})
		if err != nil {
			return fmt.Errorf("release a domain: %w", err)
		}
	}
	return nil
}

// FinishErasure removes the record and the suspension of a workspace that has nothing else left.
func (s *Service) FinishErasure(ctx context.Context, id string) error {
	if _, err := s.workspaces.erased.SaveIfAbsent(ctx, id, struct{}{}); err != nil {
		return err
	}
	if err := s.options.Domains.SetSuspended(ctx, id, false); err != nil {
		return err
	}
	if err := s.options.Domains.AwaitPropagation(ctx); err != nil {
		return err
	}
	return s.workspaces.stored.Remove(ctx, id)
}

// refuseErased keeps the repeat of a request from creating an erased workspace again.
func (w *workspaces) refuseErased(ctx context.Context, id string) error {
	switch _, err := w.erased.Get(ctx, id); {
	case err == nil:
		return status.Error(codes.FailedPrecondition, "this request already created a workspace, which has since been erased; make a new request")
	case errors.Is(err, store.ErrNotFound):
		return nil
	default:
		return err
	}
}
