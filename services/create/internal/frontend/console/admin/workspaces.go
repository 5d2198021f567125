package admin

import (
	"net/url"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// pageSize is larger than web.PageSize, because these lists have no search but the browser's own.
const pageSize = 100

type workspacesPage struct {
	web.Layout
	All   []*kurzv1.Workspace
	Pager web.Pager
	Form  workspaceForm
	Nonce string
}

func showWorkspaces(r *web.Request) error { return renderWorkspaces(r, workspaceForm{}) }

func renderWorkspaces(r *web.Request, form workspaceForm) error {
	reply, err := r.API.Control.ListWorkspaces(r.Ctx, &kurzv1.ListWorkspacesRequest{PageSize: pageSize, PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return r.Render(form.Error.HTTPStatus(), "admin-workspaces", &workspacesPage{
		Layout: layout("Workspaces"), All: reply.GetWorkspaces(), Pager: r.Pager("/admin", reply.GetNextPageToken()), Form: form, Nonce: r.Nonce(),
	})
}

func createWorkspace(r *web.Request) error {
	form := postedWorkspace(r, "")
	values, ok := form.parse()
	if !ok {
		return renderWorkspaces(r, form)
	}
	w, err := r.API.Control.CreateWorkspace(r.Ctx, &kurzv1.CreateWorkspaceRequest{
		Name: values.GetName(), LinkQuota: values.GetLinkQuota(), DefaultExpiry: values.GetDefaultExpiry(), RequestId: r.IdempotencyKey(),
	})
	if err != nil {
		form.fail(err)
		return renderWorkspaces(r, form)
	}
	return r.RedirectWithNotice(workspaceURL(w), web.Notice{Text: "Created " + w.GetName()})
}

func workspaceURL(w *kurzv1.Workspace) string {
	return web.URL("/admin/workspace", url.Values{"id": {w.GetId()}})
}

type workspacePage struct {
	web.Layout
	Shown *kurzv1.Workspace
	// Base is the form as it was first rendered. Only the fields that differ from it are saved, so that a
	// form in an old tab does not undo other changes.
	Form, Base workspaceForm
}

// MayErase is false for the default workspace, which the API does not erase.
func (p *workspacePage) MayErase() bool { return p.Shown.GetId() != link.DefaultWorkspace }

func showWorkspace(r *web.Request) error {
	w, err := r.NamedWorkspace()
	if err != nil {
		return err
	}
	return renderWorkspace(r, w, formOf(w), formOf(w))
}

func renderWorkspace(r *web.Request, w *kurzv1.Workspace, form, base workspaceForm) error {
	return r.Render(form.Error.HTTPStatus(), "admin-workspace", &workspacePage{layout(w.GetName()), w, form, base})
}

func editWorkspace(r *web.Request) error {
	w, err := r.NamedWorkspace()
	if err != nil {
		return err
	}
	form, base := postedWorkspace(r, ""), postedWorkspace(r, "base_")
	changes, ok := form.parse()
	if !ok {
		return renderWorkspace(r, w, form, base)
	}
	if changed := form.changedFrom(base); len(changed) > 0 {
		_, err = r.API.Control.UpdateWorkspace(r.Ctx, &kurzv1.UpdateWorkspaceRequest{
			Id: w.GetId(), Workspace: changes, UpdateMask: &fieldmaskpb.FieldMask{Paths: changed},
		})
	}
	if err != nil {
		form.fail(err)
		return renderWorkspace(r, w, form, base)
	}
	return r.RedirectWithNotice(workspaceURL(w), web.Notice{Text: "Saved."})
}

func setSuspended(suspended bool) web.Handler {
	return func(r *web.Request) error {
		w, err := r.NamedWorkspace()
		if err != nil {
			return err
		}
		_, err = r.API.Control.UpdateWorkspace(r.Ctx, &kurzv1.UpdateWorkspaceRequest{
			Id: w.GetId(), Workspace: &kurzv1.WorkspaceChanges{Suspended: suspended}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"suspended"}},
		})
		if err != nil {
			return err
		}
		verb := "Resumed "
		if suspended {
			verb = "Suspended "
		}
		return r.RedirectWithNotice(workspaceURL(w), web.Notice{Text: verb + w.GetName()})
	}
}
