// Package keys has the console's pages for a workspace's keys, and for a person's own.
package keys

import (
	"cmp"
	"context"
	"embed"
	"net/http"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

//go:embed templates/*.html
var templates embed.FS

// list is one of the two pages.
type list struct {
	Path string
	// Own means that the page has only the signed-in person's keys.
	Own bool
}

// Register adds the pages to site.
func Register(site *web.Site) error {
	all, own := list{Path: "/settings/keys"}, list{Path: "/account/keys", Own: true}
	site.Handle("GET "+all.Path, auth.WorkspaceAdmin, all.show)
	site.Handle("POST "+all.Path, auth.WorkspaceAdmin, all.create)
	site.HandleSessionEnding("POST "+all.Path+"/revoke", auth.WorkspaceAdmin, all.revoke, isRevoked)
	site.HandlePersonal("GET "+own.Path, own.show)
	site.HandlePersonal("POST "+own.Path, own.create)
	site.HandlePersonal("POST "+own.Path+"/revoke", own.revoke)
	return site.AddTemplates(templates)
}

type keysPage struct {
	web.Layout
	List  list
	Keys  []keyRow
	Form  keyForm
	Nonce string
	// IsMember means that the user can have personal keys in this workspace.
	IsMember bool
	Scopes   []web.Choice
	Error    web.FormError
}

type keyRow struct {
	*kurzv1.Key
	Expired bool
}

type keyForm struct {
	Name         string
	Expires      web.TimeInput
	Scopes       []string
	ForWorkspace bool
}

func (l list) show(r *web.Request) error {
	return l.render(r, keyForm{Expires: r.Clock.Input(nil), Scopes: auth.ScopeNames(auth.RoleEditor.Scopes())}, web.FormError{})
}

func (l list) render(r *web.Request, form keyForm, formErr web.FormError) error {
	reply, err := r.API.Control.ListKeys(r.Ctx, &kurzv1.ListKeysRequest{})
	if err != nil {
		return err
	}
	p := &keysPage{
		Layout: web.Layout{Title: "Keys", Section: "settings"},
		List:   l, Form: form, Nonce: r.Nonce(), IsMember: r.Caller.GetRole() != "", Error: formErr,
	}
	if l.Own {
		p.Title, p.Section = "Personal keys", "account"
	}
	for _, k := range reply.GetKeys() {
		if !l.Own || k.GetUserId() == r.Caller.GetUserId() {
			p.Keys = append(p.Keys, keyRow{k, k.GetExpiresAt() != nil && k.GetExpiresAt().AsTime().Before(r.Clock.Now)})
		}
	}
	for _, s := range web.Scopes {
		if r.May(s.Scope) && (!l.Own || slices.Contains(auth.Role(r.Caller.GetRole()).Scopes(), s.Scope)) {
			p.Scopes = append(p.Scopes, web.Choice{Value: string(s.Scope), Label: web.Sentence(s.Allows), Chosen: slices.Contains(form.Scopes, string(s.Scope))})
		}
	}
	return r.Render(formErr.HTTPStatus(), "keys", p)
}

func (l list) create(r *web.Request) error {
	form := keyForm{
		Name: r.Trimmed("name"), Expires: r.PostedLastDay("expires_at"), Scopes: r.HTTP.PostForm["scopes"],
		ForWorkspace: !l.Own && r.Posted("for_workspace") != "",
	}
	if l.Own && r.Caller.GetRole() == "" {
		return web.Errorf(http.StatusForbidden, "You are not a member of this workspace, so you can't have a personal key in it.")
	}
	if len(form.Scopes) == 0 {
		return l.render(r, form, web.Invalid("scopes", "Choose at least one."))
	}
	if form.Expires.Problem != "" {
		return l.render(r, form, web.Invalid("expires_at", form.Expires.Problem))
	}
	req := &kurzv1.CreateKeyRequest{
		Name: form.Name, Scopes: form.Scopes, ExpiresAt: form.Expires.At, ForWorkspace: form.ForWorkspace, RequestId: r.IdempotencyKey(),
	}
	key, err := r.API.Control.CreateKey(r.Ctx, req)
	if status.Code(err) == codes.FailedPrecondition {
		r.HTTP.PostForm.Del("nonce") // With a new nonce, the form can create another key.
		err = web.Errorf(http.StatusConflict, "This form already created a key, which has since been revoked. Send it again for a new one.")
	}
	if err != nil {
		return l.render(r, form, web.FormErrorOf(err, "name", "scopes", "expires_at").InZoneOf(r.FormClock()))
	}
	return r.RedirectWithNotice(l.Path, web.Notice{Copy: key.GetSecret()})
}

// isRevoked reports whether the key that the query names is revoked. The form's URL repeats the id,
// because no body is read without a session.
func isRevoked(r *web.Request) bool {
	ctx, cancel := context.WithTimeout(r.HTTP.Context(), web.StoreTimeout)
	defer cancel()
	revoked, err := control.KeyRevoked(ctx, r.Site.Control, r.Query("id"))
	return err == nil && revoked
}

func (l list) revoke(r *web.Request) error {
	key, err := r.API.Control.RevokeKey(r.Ctx, &kurzv1.RevokeKeyRequest{Id: r.Posted("id")})
	if status.Code(err) == codes.Unauthenticated {
		return web.ErrSignedOut
	}
	if err != nil {
		return err
	}
	if key.GetId() == r.Caller.GetKeyId() {
		return r.SignOut()
	}
	return r.RedirectWithNotice(l.Path, web.Notice{Text: "Revoked " + cmp.Or(key.GetName(), key.GetId())})
}
