package erasure

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// EraseWorkspace marks a suspended workspace as being erased, and leaves most of the work to the worker.
func (s *Service) EraseWorkspace(ctx context.Context, actor, id string) error {
	ctx = store.UseDiskReserve(ctx)
	t, err := s.enqueue(ctx, string(ofWorkspace)+"/"+id, job{Actor: actor, At: now(), Workspace: id})
	if err != nil {
		return err
	}
	if err := s.beginWorkspace(ctx, t); err != nil {
		return err
	}
	// A person whose first workspace this is can't use their others until the membership is gone.
	s.firstPass(ctx, firstPassTimeout, func(ctx context.Context) error { return s.Accounts.EraseWorkspace(ctx, id) })
	return nil
}

// beginWorkspace drops the job if the workspace was resumed before it could be marked.
func (s *Service) beginWorkspace(ctx context.Context, t *task) error {
	j := &t.Value
	err := s.Teams.BeginErasure(ctx, j.Workspace)
	if errors.Is(err, control.ErrNotSuspended) {
		return cmp.Or(s.remove(ctx, t), err)
	}
	if err != nil {
		return err
	}
	return s.Events.RecordErasure(ctx, j.Workspace, &kurzv1.AuditEvent{
		Type: "workspace.erased", Actor: j.Actor, Time: timestamppb.New(j.At), WorkspaceId: link.DefaultWorkspace,
		Before: &kurzv1.AuditState{Resource: &kurzv1.AuditState_Workspace{Workspace: &kurzv1.Workspace{Id: j.Workspace}}},
	})
}

// passOverWorkspace tries every step even if one fails, so that an outage of analytics delays only the links.
func (s *Service) passOverWorkspace(ctx context.Context, tasks []*task) error {
	if err := s.beginWorkspace(ctx, tasks[0]); err != nil {
		return err
	}
	j := &tasks[0].Value
	id := j.Workspace
	err := errors.Join(
		s.Accounts.EraseWorkspace(ctx, id),
		s.Teams.EraseKeysOfWorkspace(ctx, id),
		s.Teams.ReleaseDomains(ctx, id),
		s.Reports.EraseWorkspace(ctx, id),
		s.eraseEvents(ctx, id),
		s.Links.ForgetQuota(ctx, id),
		s.ForgetImported(ctx, id),
	)
	found := false
	for _, bin := range []bool{false, true} {
		purged, failure := s.purgeListed(ctx, store.ListQuery{Workspace: id, Limit: linksPerPass, Bin: bin})
		found, err = found || purged, errors.Join(err, failure)
	}
	// Lists lag, and creates may have been in flight. So the last pass is one that finds no link, some time after the
	// mark and the last purge.
	if found || j.ChangedAt.IsZero() {
		j.ChangedAt = now()
	}
	return err
}

// eraseEvents first forgets whom the workspace has invited, because only its log still tells that.
func (s *Service) eraseEvents(ctx context.Context, workspace string) error {
	invited, err := s.Events.InvitedAddresses(ctx, workspace)
	for _, address := range invited {
		err = cmp.Or(err, s.Accounts.ForgetInvitee(ctx, workspace, address))
	}
	if err != nil {
		return err
	}
	return s.Events.EraseWorkspace(ctx, workspace)
}

// purgeListed purges all links that q lists, and reports whether there were any.
func (s *Service) purgeListed(ctx context.Context, q store.ListQuery) (found bool, err error) {
	for {
		page, err := s.Links.Links.List(ctx, q)
		if err != nil {
			return found, fmt.Errorf("list the workspace's links: %w", err)
		}
		if len(page.Links) > 0 {
			found = true
			// The clicks go first, because nothing lists a purged link.
			if err := s.eraseClicks(ctx, q.Workspace, true, page.Links); err != nil {
				return found, err
			}
		}
		var writes errgroup.Group
		writes.SetLimit(concurrentPurges)
		for _, l := range page.Links {
			writes.Go(func() error { return s.Links.PurgeWithWorkspace(ctx, l) })
		}
		if err := writes.Wait(); err != nil || len(page.Next) == 0 {
			return found, err
		}
		q.Cursor = page.Next
	}
}

func (s *Service) endWorkspace(ctx context.Context, tasks []*task) error {
	id := tasks[0].Value.Workspace
	if err := s.eraseClicks(ctx, id, true, nil); err != nil {
		return err
	}
	return s.Teams.FinishErasure(ctx, id)
}
