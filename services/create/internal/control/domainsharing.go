package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

const sharedWithField = "shared_with"

// checkWorkspaces refuses an id that no workspace has.
func (s *Service) checkWorkspaces(ctx context.Context, ids []string) error {
	for _, id := range ids {
		e, err := s.workspaces.read(ctx, id)
		if errors.Is(err, store.ErrNotFound) || e.Value.Erasing {
			return rpc.Invalid(sharedWithField, fmt.Sprintf("no workspace has the id %q", id))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// share replaces the workspaces that d is shared with. It leaves out repeats, and d's own workspace.
func share(d *domains.Domain, ids []string) error {
	if d.Name == "" && len(ids) > 0 {
		return rpc.Invalid(sharedWithField, "every workspace can already use the default domain")
	}
	d.SharedWith = nil
	for _, id := range ids {
		if id != d.Workspace && !slices.Contains(d.SharedWith, id) {
			d.SharedWith = append(d.SharedWith, id)
		}
	}
	return nil
}

func sameWorkspaces(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}

// withoutSettings returns what a workspace may see of a domain that is shared with it.
func withoutSettings(d *domains.Domain) *kurzv1.Domain {
	return &kurzv1.Domain{Host: d.Host, WorkspaceId: d.Workspace, CreatedAt: rpc.Timestamp(d.CreatedAt), RetiredAt: rpc.Timestamp(d.RetiredAt)}
}
