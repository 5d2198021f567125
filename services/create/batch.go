package create

import (
	"cmp"
	"context"
	"fmt"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// batchTimeout stops the work before the call's own deadline, so that the caller still learns which rows were
// created.
const batchTimeout = 45 * time.Second

func (s *linkServer) BatchCreateLinks(ctx context.Context, req *kurzv1.BatchCreateLinksRequest) (*kurzv1.BatchCreateLinksResponse, error) {
	key, err := idempotencyKey(ctx)
	if err != nil {
		return nil, err
	}
	caller := auth.CallerFromContext(ctx)
	rows := make([]links.Row, len(req.GetLinks()))
	for i, row := range req.GetLinks() {
		rows[i].Err = cmp.Or(rpc.Validate(row), checkRowWorkspace(caller, row.GetWorkspaceId()))
		if rows[i].Err == nil {
			rows[i].Draft, rows[i].Err = toDraft(row)
		}
	}
	work, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	if err := s.links.CreateBatch(work, caller, rows, key); err != nil {
		return nil, s.toStatus(links.Name{}, err)
	}

	reply := &kurzv1.BatchCreateLinksResponse{}
	var created []*kurzv1.Link
	for i := range rows {
		row, result := &rows[i], &kurzv1.BatchCreateResult{}
		if row.Err == nil {
			out := fromLink(&row.Link, s.origin, s.links.Now())
			// A repeat under an idempotency key can return links whose domain has since been retired.
			if err := s.addState(ctx, &row.Link, out); err != nil {
				return nil, err
			}
			created = append(created, out)
			result.Result = &kurzv1.BatchCreateResult_Link{Link: out}
		} else {
			st := rpc.Status(ctx, s.toStatus(links.Name{Domain: row.Draft.Domain, Code: row.Draft.Alias}, row.Err))
			result.Result = &kurzv1.BatchCreateResult_Error{Error: st.Proto()}
		}
		reply.Results = append(reply.Results, result)
	}
	s.addOwnerNames(ctx, created...)
	return reply, nil
}

// checkRowWorkspace refuses a row that names another workspace than the one in which its batch acts.
func checkRowWorkspace(caller auth.Caller, named string) error {
	switch {
	case named == "" || named == caller.Workspace:
		return nil
	case caller.Admin:
		return rpc.Invalid("workspace_id", fmt.Sprintf("this batch acts in the workspace %q; send one batch for each workspace", caller.Workspace))
	default:
		return rpc.NoSuchWorkspace(named)
	}
}
