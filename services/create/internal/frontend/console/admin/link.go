package admin

import (
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/model/apilink"
)

type linkPage struct {
	web.Layout
	Asked string
	// Link is nil unless one was found.
	Link   *kurzv1.Link
	Name   web.LinkName
	Holder *kurzv1.Workspace
	Reason string
	Error  web.FormError
}

// State returns the link's state in lower-case words.
func (p *linkPage) State() string { return apilink.StateName(p.Link) }

// Unused says why no visitor goes to the link's own URL. It is empty if some do.
func (p *linkPage) Unused() string { return apilink.Destinations(p.Link)[0].Unused }

// TakenDown reports whether there may be a takedown to lift. A deleted link's state does not say.
func (p *linkPage) TakenDown() bool {
	return p.State() == "blocked" || p.State() == "deleted" && p.Link.GetBlockReason() != ""
}

// PageURL returns the link's own page, in its workspace.
func (p *linkPage) PageURL() string {
	query := p.Name.Values()
	query.Set(web.WorkspaceParameter, p.Link.GetWorkspaceId())
	return web.URL("/link", query)
}

func showLink(r *web.Request) error {
	return renderLink(r, &linkPage{Asked: strings.TrimSpace(r.Query("url"))})
}

func renderLink(r *web.Request, p *linkPage) (err error) {
	p.Layout = layout("Look up a link")
	if p.Asked != "" {
		p.Link, err = r.API.Links.LookUpLink(r.Ctx, &kurzv1.LookUpLinkRequest{ShortUrl: p.Asked})
	}
	if p.Link != nil {
		p.Name = web.NameOf(p.Link)
	}
	// A purged link's workspace may have been erased too.
	if p.Link != nil && p.Link.GetPurgedAt() == nil {
		p.Holder, err = r.API.Control.GetWorkspace(r.Ctx, &kurzv1.GetWorkspaceRequest{Id: p.Link.GetWorkspaceId()})
	}
	if err != nil {
		p.Link, p.Error = nil, web.FormErrorOf(err)
	}
	if status.Code(err) == codes.NotFound {
		p.Error.Text = "No link has that short URL. Check that it was copied whole; capital letters can matter."
	}
	return r.Render(p.Error.HTTPStatus(), "admin-link", p)
}

func lookUpURL(l *kurzv1.Link) string {
	return web.URL("/admin/link", url.Values{"url": {l.GetShortUrl()}})
}

func blockLink(r *web.Request) error {
	name := r.LinkName()
	l, err := r.API.Links.BlockLink(r.Ctx, &kurzv1.BlockLinkRequest{Code: name.Code, Domain: name.Domain, Reason: r.Trimmed("reason")})
	if err != nil {
		return renderLink(r, &linkPage{Asked: r.Posted("url"), Reason: r.Posted("reason"), Error: web.FormErrorOf(err, "reason")})
	}
	return r.RedirectWithNotice(lookUpURL(l), web.Notice{Text: "Took down " + web.NameOf(l).String()})
}

func unblockLink(r *web.Request) error {
	name := r.LinkName()
	l, err := r.API.Links.UnblockLink(r.Ctx, &kurzv1.UnblockLinkRequest{Code: name.Code, Domain: name.Domain, Reason: r.Trimmed("reason")})
	if err != nil {
		return renderLink(r, &linkPage{Asked: r.Posted("url"), Reason: r.Posted("reason"), Error: web.FormErrorOf(err, "reason")})
	}
	text := "Lifted the takedown of " + web.NameOf(l).String()
	if l.GetState() == kurzv1.LinkState_LINK_STATE_BLOCKED {
		text = "The link stays blocked while a destination is on the blocklist."
	}
	return r.RedirectWithNotice(lookUpURL(l), web.Notice{Text: text})
}
