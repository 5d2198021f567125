package erase

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

type workspacePage struct {
	web.Layout
	Shown *kurzv1.Workspace
	// Name is what the user must type.
	Name, Typed string
	Error       web.FormError
}

func nameToType(w *kurzv1.Workspace) string { return cmp.Or(strings.TrimSpace(w.GetName()), w.GetId()) }

func showWorkspace(r *web.Request) error {
	w, err := r.NamedWorkspace()
	if err != nil {
		return err
	}
	if w.GetErasing() {
		return r.Redirect(web.URL("/admin/workspace", url.Values{"id": {w.GetId()}}))
	}
	return renderWorkspace(r, w, web.FormError{})
}

func renderWorkspace(r *web.Request, w *kurzv1.Workspace, formErr web.FormError) error {
	return r.Render(formErr.HTTPStatus(), "erase-workspace", &workspacePage{
		Layout: web.Layout{Title: "Erase a workspace", Section: "admin"}, Shown: w, Name: nameToType(w), Typed: r.Posted(confirmField), Error: formErr,
	})
}

func eraseWorkspace(r *web.Request) error {
	w, err := r.NamedWorkspace()
	// The first request of a double click may have erased all of a small workspace.
	if status.Code(err) == codes.NotFound {
		return r.RedirectWithNotice("/admin", web.Notice{Text: "That workspace no longer exists"})
	}
	if err != nil {
		return err
	}
	// A page shows a run of spaces as one.
	if !slices.Equal(strings.Fields(r.Posted(confirmField)), strings.Fields(nameToType(w))) {
		return renderWorkspace(r, w, web.Invalid(confirmField, "That is not this workspace's name, so nothing was erased."))
	}
	if _, err := r.API.Control.DeleteWorkspace(r.Ctx, &kurzv1.DeleteWorkspaceRequest{Id: w.GetId()}); err != nil && status.Code(err) != codes.NotFound {
		return renderWorkspace(r, w, web.FormErrorOf(err))
	}
	return r.RedirectWithNotice("/admin", web.Notice{Text: "Began to erase " + w.GetName()})
}
