package reports

import (
	"net/url"
	"path"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/analytics"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

type listPage struct {
	web.Layout
	Rows  []row
	Pager web.Pager
	// Form is nil unless the address names something to share.
	Form  *shareForm
	Nonce string
	Error web.FormError
}

type row struct {
	*kurzv1.Report
	Subject, StatsURL string
	MayRevoke         bool
}

type shareForm struct {
	// Report has the subject and the options.
	*kurzv1.Report
	Expires web.TimeInput
}

func (f *shareForm) Subject() string { return web.ReportSubject(f.Report) }

// Action names the subject, so that the form can be shown again after an error.
func (f *shareForm) Action() string {
	return web.URL(listPath, url.Values{"campaign": {f.GetCampaign()}, "tag": {f.GetTag()}, "code": {f.GetCode()}, "domain": {f.GetDomain()}})
}

func (f *shareForm) StatsURL() string { return statsURL(f.Report) }

func statsURL(r *kurzv1.Report) string {
	return analytics.Links{Campaign: r.GetCampaign(), Tag: r.GetTag(), Code: r.GetCode(), Domain: r.GetDomain()}.URL()
}

// formFor returns nil if the address names nothing to share.
func formFor(r *web.Request) *shareForm {
	subject := &kurzv1.Report{Campaign: strings.TrimSpace(r.Query("campaign")), Tag: r.Query("tag"), Code: r.Query("code"), Domain: r.Query("domain")}
	if subject.GetCampaign()+subject.GetTag()+subject.GetCode() == "" {
		return nil
	}
	return &shareForm{Report: subject, Expires: r.Clock.Input(nil)}
}

func showList(r *web.Request) error { return renderList(r, formFor(r), web.FormError{}) }

func renderList(r *web.Request, form *shareForm, formErr web.FormError) error {
	reply, err := r.API.Reports.ListReports(r.Ctx, &kurzv1.ListReportsRequest{PageSize: web.PageSize, PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	p := &listPage{
		Layout: web.Layout{Title: "Shared reports", Section: "analytics"},
		Pager:  r.Pager(listPath, reply.GetNextPageToken()), Form: form, Nonce: r.Nonce(), Error: formErr,
	}
	for _, report := range reply.GetReports() {
		own := report.GetCreatorUserId() != "" && report.GetCreatorUserId() == r.Caller.GetUserId()
		p.Rows = append(p.Rows, row{report, web.ReportSubject(report), statsURL(report), own || r.MayChangeAnyLink()})
	}
	return r.Render(formErr.HTTPStatus(), "reports", p)
}

func create(r *web.Request) error {
	form := formFor(r)
	if form == nil {
		return r.Redirect(listPath)
	}
	form.Expires = r.PostedLastDay("expires_at")
	form.ShowRevenue = r.Posted("show_revenue") != ""
	form.HideTopLinks = form.GetCode() == "" && r.Posted("show_top_links") == ""
	if form.Expires.Problem != "" {
		return renderList(r, form, web.Invalid("expires_at", form.Expires.Problem))
	}
	report, err := r.API.Reports.CreateReport(r.Ctx, &kurzv1.CreateReportRequest{
		Campaign: form.GetCampaign(), Tag: form.GetTag(), Code: form.GetCode(), Domain: form.GetDomain(), ExpiresAt: form.Expires.At,
		ShowRevenue: form.GetShowRevenue(), HideTopLinks: form.GetHideTopLinks(), RequestId: r.IdempotencyKey(),
	})
	if err != nil {
		return renderList(r, form, web.FormErrorOf(err, "expires_at").InZoneOf(r.FormClock()))
	}
	// Without --console-url, the address that this browser uses is a better guess than the one that the server listens on.
	return r.RedirectWithNotice(listPath, web.Notice{Copy: r.ConsoleURL() + SharedPath + path.Base(report.GetUrl())})
}

func revoke(r *web.Request) error {
	_, err := r.API.Reports.RevokeReport(r.Ctx, &kurzv1.RevokeReportRequest{Id: r.Posted("id")})
	// A double click or another tab may have revoked it already.
	if err != nil && status.Code(err) != codes.NotFound {
		return err
	}
	return r.RedirectWithNotice(listPath, web.Notice{Text: "The report is no longer shared"})
}
