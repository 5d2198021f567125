package reports

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/analytics"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/create/internal/reports"
	"github.com/kurz-links/kurz/services/internal/api/ratelimit"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

const csvSuffix = "/stats.csv"

// readerParameters are all that a reader can choose. Others are ignored, because mail programs add their own.
var readerParameters = []string{"range", "from", "to", "all_time", "interval", "tz"}

type sharedPage struct {
	web.Layout
	// Report is nil if it could not be opened, and Figures after any error.
	Report  *reports.Page
	Figures *analytics.Figures
	Path    string
	View    analytics.View
	Error   web.FormError
}

// CSVPath is the route of the download.
func (p *sharedPage) CSVPath() string { return p.Path + csvSuffix }

// serveShared never looks for a session, so the page is the same for everybody, and signs nobody in.
func serveShared(r *web.Request) error {
	r.Writer.Header().Set("Referrer-Policy", "no-referrer")
	r.Writer.Header().Set("X-Robots-Tag", "noindex, nofollow, noarchive")
	token, wantsCSV := strings.CutSuffix(strings.TrimPrefix(r.HTTP.URL.Path, SharedPath), csvSuffix)
	p := &sharedPage{Path: SharedPath + token}
	if r.HTTP.Method != http.MethodGet && r.HTTP.Method != http.MethodHead {
		r.Writer.Header().Set("Allow", "GET, HEAD")
		p.Title, p.Error = "Not allowed", web.FormError{Status: http.StatusMethodNotAllowed, Text: "A shared report can only be read."}
		return p.render(r)
	}

	ctx, cancel := context.WithTimeout(r.Ctx, web.StoreTimeout)
	defer cancel()
	var err error
	if p.Report, err = r.Site.Reports.Open(ctx, token, r.Client().Address); err != nil {
		return p.fail(r, err)
	}
	p.Title = p.Report.Name
	dropOtherParameters(r)
	if p.View, p.Error = analytics.ReadView(r); p.Error.Text != "" {
		return p.render(r)
	}
	asked := p.View.ExportRequest()
	window := reports.Window{From: asked.GetFrom(), To: asked.GetTo(), AllTime: asked.GetAllTime(), Interval: asked.GetInterval(), Zone: asked.GetTimeZone()}
	if wantsCSV {
		file, err := p.Report.CSV(r.Ctx, window)
		if err != nil {
			return p.fail(r, err)
		}
		return r.SendFile("stats.csv", file)
	}
	stats, err := p.Report.Stats(r.Ctx, window)
	if err != nil {
		return p.fail(r, err)
	}
	p.Figures = analytics.NewFigures(stats, r.Clock)
	return p.render(r)
}

func dropOtherParameters(r *web.Request) {
	kept := url.Values{}
	for _, name := range readerParameters {
		kept.Set(name, r.Query(name))
	}
	r.HTTP.URL = &url.URL{Path: r.HTTP.URL.Path, RawQuery: kept.Encode()}
}

func (p *sharedPage) render(r *web.Request) error { return r.Render(p.Error.HTTPStatus(), "shared", p) }

// fail shows err in words that are meant for a stranger.
func (p *sharedPage) fail(r *web.Request, err error) error {
	title := "Try again later"
	switch exceeded, limited := errors.AsType[*ratelimit.ExceededError](err); {
	case errors.Is(err, reports.ErrNotShared):
		title, p.Error = "Not found", web.FormError{
			Status: http.StatusNotFound, Text: "This report is not shared any more, or its address is incomplete. Ask whoever sent it for a new one.",
		}
	case limited:
		r.SetRetryAfter(rpc.Exhausted(exceeded.Error(), exceeded.RetryAfter))
		p.Error = web.FormError{Status: http.StatusTooManyRequests, Text: "There have been too many requests for shared reports. Try again in a minute."}
	case status.Code(err) == codes.InvalidArgument:
		// The range has too many buckets, or the tag too many links.
		p.Error = web.FormErrorOf(err)
	default:
		if r.Ctx.Err() == nil {
			r.Site.Log.Warn("can't show a shared report", "error", err)
		}
		p.Error = web.FormError{Status: http.StatusServiceUnavailable, Text: "This report can't be shown just now. Try again in a minute."}
	}
	if p.Report == nil {
		p.Title = title
	}
	return p.render(r)
}
