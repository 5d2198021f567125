// Package members has the console's pages for a workspace's members and invitations.
package members

import (
	"cmp"
	"embed"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/signin"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

const listPath = "/settings/members"

//go:embed templates/*.html
var templates embed.FS

// Register adds the pages to site.
func Register(site *web.Site) error {
	site.Handle("GET "+listPath, auth.WorkspaceAdmin, func(r *web.Request) error { return renderList(r, web.FormError{}) })
	site.Handle("POST "+listPath, auth.WorkspaceAdmin, invite)
	site.Handle("POST /settings/invitation/revoke", auth.WorkspaceAdmin, revokeInvitation)
	site.Handle("GET "+memberPath, auth.WorkspaceAdmin, func(r *web.Request) error { return renderMember(r, web.FormError{}) })
	site.HandleSessionEnding("POST "+memberPath, auth.WorkspaceAdmin, changeMember, hasJustLeft)
	return site.AddTemplates(templates)
}

var roleLabels = map[auth.Role]string{
	auth.RoleViewer: "Viewer: reads links and analytics",
	auth.RoleMember: "Member: also makes their own links",
	auth.RoleEditor: "Editor: changes any link",
	auth.RoleAdmin:  "Admin: also members and settings",
}

// mayManage reports whether the user has every scope of a role, which they need to give it or to take it away.
func mayManage(r *web.Request, role auth.Role) bool {
	return !slices.ContainsFunc(role.ScopesToAssign(), func(s auth.Scope) bool { return !r.May(s) })
}

func roleChoices(r *web.Request, chosen string) (choices []web.Choice) {
	for _, role := range auth.AllRoles() {
		if mayManage(r, role) {
			choices = append(choices, web.Choice{Value: string(role), Label: roleLabels[role], Chosen: string(role) == chosen})
		}
	}
	return choices
}

// allMembers returns the current and the former members, sorted by name.
func allMembers(r *web.Request) (all []*kurzv1.Member, err error) {
	for req := (&kurzv1.ListMembersRequest{WithFormer: true}); ; {
		page, err := r.API.Members.ListMembers(r.Ctx, req)
		if err != nil {
			return nil, err
		}
		all = append(all, page.GetMembers()...)
		if req.PageToken = page.GetNextPageToken(); req.PageToken == "" {
			break
		}
	}
	slices.SortStableFunc(all, func(a, b *kurzv1.Member) int {
		return strings.Compare(strings.ToLower(a.GetName()), strings.ToLower(b.GetName()))
	})
	return all, nil
}

type listPage struct {
	web.Layout
	Members, Former []*kurzv1.Member
	Invitations     []*kurzv1.Invitation
	// OfferFirst means that the admin key can still make the first account.
	OfferFirst   bool
	Email, Nonce string
	Roles        []web.Choice
	Error        web.FormError
}

// IsReset reports whether the open link for an address only sets a member's password.
func (p *listPage) IsReset(email string) bool {
	return slices.ContainsFunc(p.Invitations, func(i *kurzv1.Invitation) bool { return i.GetEmail() == email && i.GetRole() == "" })
}

func renderList(r *web.Request, formErr web.FormError) error {
	all, err := allMembers(r)
	if err != nil {
		return err
	}
	open, err := r.API.Members.ListInvitations(r.Ctx, &kurzv1.ListInvitationsRequest{})
	if err != nil {
		return err
	}
	p := &listPage{
		Layout:      web.Layout{Title: "Members", Section: "settings"},
		Invitations: open.GetInvitations(), OfferFirst: len(all) == 0 && r.MayMakeFirstAccount(),
		Email: r.Trimmed("email"), Nonce: r.Nonce(), Roles: roleChoices(r, cmp.Or(r.Posted("role"), string(auth.RoleMember))), Error: formErr,
	}
	for _, m := range all {
		if m.GetRole() == "" {
			p.Former = append(p.Former, m)
		} else {
			p.Members = append(p.Members, m)
		}
	}
	return r.Render(formErr.HTTPStatus(), "members", p)
}

func invite(r *web.Request) error {
	if err := sendInvitation(r, r.Trimmed("email"), r.Posted("role")); err != nil {
		return renderList(r, web.FormErrorOf(err, "email", "role"))
	}
	return nil
}

// sendInvitation creates an invitation, and redirects to the list, which shows its link once.
func sendInvitation(r *web.Request, email, role string) error {
	i, err := r.API.Members.CreateInvitation(r.Ctx, &kurzv1.CreateInvitationRequest{Email: email, Role: role, RequestId: r.IdempotencyKey()})
	if err != nil {
		return err
	}
	link, err := url.Parse(i.GetUrl())
	if err != nil {
		return err
	}
	// Without --console-url, the address that this browser uses is a better guess than the one that the server listens on.
	return r.RedirectWithNotice(listPath, web.Notice{Copy: r.ConsoleURL() + signin.InvitationPath + "?" + link.RawQuery, For: i.GetEmail()})
}

func revokeInvitation(r *web.Request) error {
	_, err := r.API.Members.RevokeInvitation(r.Ctx, &kurzv1.RevokeInvitationRequest{Id: r.Posted("id")})
	if status.Code(err) == codes.NotFound {
		return r.RedirectWithNotice(listPath, web.Notice{Text: "That link is no longer open"})
	}
	if err != nil {
		return err
	}
	return r.RedirectWithNotice(listPath, web.Notice{Text: "Revoked the link"})
}
