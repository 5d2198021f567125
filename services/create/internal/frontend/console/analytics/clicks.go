package analytics

import (
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
	"github.com/kurz-links/kurz/services/internal/transfer/importer"
)

const (
	clicksPath = "/analytics/clicks"
	// partTimeout is how long a part of the CSV file may take to be fetched and sent.
	partTimeout = 2 * time.Minute
)

type clicksPage struct {
	web.Layout
	View  View
	Clock web.Clock
	Error web.FormError
	// RawClicksOff means that Error is the server's refusal to list clicks.
	RawClicksOff bool
	Chips        []Chip
	Notes        []string
	Rows         []clickRow
	Pager        web.Pager
}

// clickRow is a click as the table shows it.
type clickRow struct {
	*kurzv1.Click
	Machine, When, Link, Href, SystemName, DeviceName string
}

func showClicks(r *web.Request) error {
	view, problem := ReadView(r)
	p := &clicksPage{
		Layout: web.Layout{Title: "Single clicks", Section: "analytics"},
		View:   view, Clock: r.Clock, Error: problem, Chips: view.Chips(clicksPath),
	}
	if problem.Text == "" {
		req := view.ClicksRequest()
		req.PageToken = r.Query("page")
		switch list, err := r.API.Stats.ListClicks(r.Ctx, req); status.Code(err) {
		case codes.OK:
			p.show(list, req.GetPageToken() != "")
		case codes.PermissionDenied, codes.NotFound, codes.Unauthenticated:
			return err
		default:
			p.Error, p.RawClicksOff = web.FormErrorOf(err), status.Code(err) == codes.FailedPrecondition
		}
	}
	return r.Render(http.StatusOK, "clicks", p)
}

func (p *clicksPage) show(list *kurzv1.ListClicksResponse, laterPage bool) {
	p.Notes = list.GetNotes()
	for _, c := range list.GetClicks() {
		name, at := web.NameOf(c), c.GetTime().AsTime().In(p.Clock.Now.Location())
		p.Rows = append(p.Rows, clickRow{
			Click: c, Machine: at.Format(time.RFC3339Nano), When: at.Format(time.DateTime),
			Link: name.String(), Href: p.View.WithLinks(Links{Code: name.Code, Domain: name.Domain}).URL(),
			SystemName: web.DisplayName(c.GetSystem()), DeviceName: web.DisplayName(c.GetDevice()),
		})
	}
	if laterPage {
		p.Pager.First = p.View.At(clicksPath)
	}
	if token := list.GetNextPageToken(); token != "" {
		query := p.View.Values()
		query.Set("page", token)
		p.Pager.Next = web.URL(clicksPath, query)
	}
}

func downloadClicks(r *web.Request) error {
	view, problem := ReadView(r)
	if problem.Text != "" {
		return web.Errorf(problem.Status, "%s", problem.Text)
	}
	begun := false
	req := protofields.Copy(&kurzv1.ExportClicksRequest{}, view.ClicksRequest())
	err := importer.ExportClicks(r.Ctx, r.API.Stats, req, func(part importer.ClicksPart) error {
		if !begun {
			begun = true
			r.SetAttachment("clicks-"+r.Clock.Now.Format(time.DateOnly)+".csv", part.GetContentType())
		}
		r.ExtendDeadlines(partTimeout)
		_, err := r.Writer.Write(part.GetData())
		return err
	})
	if err != nil && begun {
		// Breaking the connection is the only way left to tell the browser that the file is incomplete.
		r.Site.Log.Warn("an export of clicks stopped before its end", "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
}
