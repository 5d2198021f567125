package erase

import (
	"net/http"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

type linkPage struct {
	web.Layout
	Name web.LinkName
	Link *kurzv1.Link
}

func showLink(r *web.Request) error {
	name := r.LinkName()
	l, err := r.API.Links.GetLink(r.Ctx, &kurzv1.GetLinkRequest{Code: name.Code, Domain: name.Domain})
	if err != nil {
		return err
	}
	if l.GetPurgedAt() != nil {
		return r.Redirect(name.At("/link"))
	}
	return r.Render(http.StatusOK, "erase-link", &linkPage{web.Layout{Title: "Erase a link", Section: "links"}, web.NameOf(l), l})
}

func purgeLink(r *web.Request) error {
	name := r.LinkName()
	if r.Posted("was_deleted") != "" {
		l, err := r.API.Links.GetLink(r.Ctx, &kurzv1.GetLinkRequest{Code: name.Code, Domain: name.Domain})
		if err != nil {
			return err
		}
		if l.GetDeletedAt() == nil {
			return web.Errorf(http.StatusConflict, "%s was restored after you opened the page, so it was not erased.", name)
		}
	}
	l, err := r.API.Links.PurgeLink(r.Ctx, &kurzv1.PurgeLinkRequest{Code: name.Code, Domain: name.Domain})
	if err != nil {
		return err
	}
	return r.RedirectWithNotice(web.NameOf(l).At("/link"), web.Notice{Text: "Erased " + web.NameOf(l).String()})
}
