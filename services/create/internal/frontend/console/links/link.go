package links

import (
	"cmp"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/analytics"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/auditlog"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

type linkPage struct {
	web.Layout
	Name    web.LinkName
	History *auditlog.History
	// Link and Report are each nil for a key that may not see them.
	Link    *linkView
	Report  *analytics.Report
	Creator string
}

func showLink(r *web.Request) error {
	if !r.May(auth.LinksRead) && !r.May(auth.StatsRead) {
		return r.MissingScope(auth.LinksRead)
	}
	p := &linkPage{Layout: web.Layout{Section: "links"}, Name: r.LinkName()}
	if p.Name.Code == "" {
		return r.Redirect("/")
	}
	if r.May(auth.LinksRead) {
		l, err := r.API.Links.GetLink(r.Ctx, &kurzv1.GetLinkRequest{Code: p.Name.Code, Domain: p.Name.Domain, WithCreator: true})
		if err != nil {
			return err
		}
		p.Link = new(viewOf(l, &p.Layout))
		p.Name = web.NameOf(l)
		p.Creator = l.GetCreatedByName()
		if p.Creator == l.GetCreatedBy() {
			// The API does not name the key that imported a link.
			p.Creator = r.VisibleKeys().Name(p.Creator)
		}
	}
	p.History = auditlog.NewHistory(r, p.Name)
	p.Title = p.Name.String()
	if p.Link != nil && p.Link.GetPurgedAt() != nil {
		return r.Render(http.StatusOK, "purged", p)
	}
	if r.May(auth.StatsRead) {
		p.Report = analytics.NewReport(r, p.Name)
	}
	return r.Render(http.StatusOK, "link", p)
}

func setDisabled(disabled bool) web.Handler {
	return func(r *web.Request) error {
		l, err := storeDisabled(r, disabled)
		if err != nil {
			return err
		}
		verb := "Enabled "
		if disabled {
			verb = "Disabled "
		}
		return r.RedirectWithNotice(r.Posted("back"), web.Notice{Text: verb + web.NameOf(l).String()})
	}
}

// storeDisabled sets the one field, even if other fields have changed. Every write causes an event, so it does
// not write a value that the link already has, or that a concurrent repeat of this request is about to write.
func storeDisabled(r *web.Request, disabled bool) (*kurzv1.Link, error) {
	name := r.LinkName()
	req := &kurzv1.UpdateLinkRequest{
		Code: name.Code, Domain: name.Domain, AllowRepeat: true,
		Link: &kurzv1.LinkChanges{Disabled: disabled}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"disabled"}},
	}
	if l, err := r.API.Links.GetLink(r.Ctx, &kurzv1.GetLinkRequest{Code: name.Code, Domain: name.Domain}); err == nil && l.GetDeletedAt() == nil {
		if l.GetDisabled() == disabled {
			return l, checkOwner(r, l)
		}
		req.Link.Version = new(l.GetVersion())
		if l, err = r.API.Links.UpdateLink(r.Ctx, req); status.Code(err) != codes.Aborted {
			return l, err
		}
		req.Link.Version = nil
	}
	return r.API.Links.UpdateLink(r.Ctx, req)
}

func deleteLink(r *web.Request) error {
	name := r.LinkName()
	l, err := r.API.Links.DeleteLink(r.Ctx, &kurzv1.DeleteLinkRequest{Code: name.Code, Domain: name.Domain})
	if err != nil {
		return err
	}
	return r.RedirectWithNotice(r.Posted("back"), web.Notice{Text: "Deleted " + web.NameOf(l).String(), Undo: new(web.NameOf(l))})
}

func restoreLink(r *web.Request) error {
	name := r.LinkName()
	l, err := r.API.Links.RestoreLink(r.Ctx, &kurzv1.RestoreLinkRequest{Code: name.Code, Domain: name.Domain})
	if err != nil {
		return err
	}
	return r.RedirectWithNotice(r.Posted("back"), web.Notice{Text: "Restored " + web.NameOf(l).String()})
}

func downloadQR(r *web.Request) error {
	name, format := r.LinkName(), cmp.Or(r.Query("format"), "png")
	image, err := r.API.Links.GetLinkQr(r.Ctx, &kurzv1.GetLinkQrRequest{Code: name.Code, Domain: name.Domain, Format: format, Size: 1024})
	if err != nil {
		return err
	}
	return r.SendFile("qr-"+name.Code+"."+format, image)
}
