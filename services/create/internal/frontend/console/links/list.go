package links

import (
	"cmp"
	"context"

	"google.golang.org/grpc/metadata"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/create/internal/frontend/gateway"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
)

type linksPage struct {
	web.Layout
	Form linkForm
	List listing
}

func showLinks(r *web.Request) error {
	switch f := readFilter(r); {
	case f.InBin():
		return r.Redirect(f.URL())
	case r.May(auth.LinksRead) || r.May(auth.LinksWrite):
		form := newLinkForm(r.Clock)
		// The list of unknown paths fills these in.
		form.Domain, form.Alias = r.Query("new_domain"), r.Query("new_alias")
		return renderLinks(r, form)
	case r.May(auth.StatsRead):
		return r.Redirect("/analytics")
	default:
		return r.Redirect("/settings/keys")
	}
}

func renderLinks(r *web.Request, form linkForm) error {
	p := &linksPage{Layout: web.Layout{Title: "Links", Section: "links"}, Form: form}
	if r.Caller.GetSuspended() && !r.Caller.GetAdmin() {
		return r.Render(form.Error.HTTPStatus(), "links", p)
	}
	if r.May(auth.LinksWrite) {
		p.Form.Domains = web.Choose(form.Domain, r.DomainOptions()...)
	}
	if r.May(auth.LinksRead) {
		p.List = newListing(r, &p.Layout, readFilter(r))
	}
	return r.Render(cmp.Or(form.Error.Status, p.List.Error.HTTPStatus()), "links", p)
}

// withIdempotencyKey makes a form that is sent twice create only one link.
func withIdempotencyKey(r *web.Request) context.Context {
	if key := r.IdempotencyKey(); key != "" {
		return metadata.AppendToOutgoingContext(r.Ctx, gateway.IdempotencyMetadata, key)
	}
	return r.Ctx
}

func createLink(r *web.Request) error {
	form := readLinkForm(r)
	var changes *kurzv1.LinkChanges
	if changes, form.Error = form.changes(); form.Error.Text == "" {
		request := protofields.Copy(&kurzv1.CreateLinkRequest{Alias: form.Alias, Domain: form.Domain}, changes)
		l, err := r.API.Links.CreateLink(withIdempotencyKey(r), request)
		if err == nil {
			return r.RedirectWithNotice("/", web.Notice{Copy: l.GetShortUrl(), Text: form.warning(l)})
		}
		form.refuse(r, err)
	}
	return renderLinks(r, form)
}
