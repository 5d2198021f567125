package web

import (
	"cmp"
	"net/http"
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// maxNamedWorkspaces is one page of the API's list.
const maxNamedWorkspaces = 1000

// Workspaces are workspaces whose names a page may show.
type Workspaces []*kurzv1.Workspace

// VisibleWorkspaces returns the first 1,000 workspaces to the server's admin, and a person's own to them. It
// returns none if they can't be listed.
func (r *Request) VisibleWorkspaces() (visible Workspaces) {
	if r.Caller.GetAdmin() {
		reply, _ := r.API.Control.ListWorkspaces(r.Ctx, &kurzv1.ListWorkspacesRequest{PageSize: maxNamedWorkspaces})
		return reply.GetWorkspaces()
	}
	for _, m := range r.Caller.GetMemberships() {
		visible = append(visible, &kurzv1.Workspace{Id: m.GetWorkspaceId(), Name: m.GetWorkspaceName()})
	}
	return visible
}

// NamedWorkspace returns the workspace in the query. The API would take an empty id as the user's own.
func (r *Request) NamedWorkspace() (*kurzv1.Workspace, error) {
	if r.Query("id") == "" {
		return nil, Errorf(http.StatusNotFound, "The address names no workspace.")
	}
	return r.API.Control.GetWorkspace(r.Ctx, &kurzv1.GetWorkspaceRequest{Id: r.Query("id")})
}

// Name returns the name of the workspace with this id, or the id if no name is known.
func (all Workspaces) Name(id string) string {
	if i := slices.IndexFunc(all, func(w *kurzv1.Workspace) bool { return w.GetId() == id }); i >= 0 {
		return cmp.Or(all[i].GetName(), id)
	}
	return id
}
