package analytics

import (
	"cmp"
	"net/http"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

// Report is the figures of a view, with the controls that change the view.
type Report struct {
	View  View
	Clock web.Clock
	Error web.FormError
	// RawClicksOff means that Error is the server's refusal to filter.
	RawClicksOff bool
	// Share is the address of the form that shares the view's links. It is empty if they or the user can't.
	Share string
	// Figures is nil after an error.
	Figures *Figures
}

type overviewPage struct {
	web.Layout
	Report  *Report
	Chooser chooser
}

func showOverview(r *web.Request) error {
	view, problem := ReadView(r)
	if view.Links.Code != "" {
		return r.Redirect(view.URL())
	}
	p := &overviewPage{Layout: web.Layout{Title: "Analytics", Section: "analytics"}, Report: newReport(r, view, problem)}
	if refusal := p.Report.Error; refusal.Status == http.StatusForbidden {
		// The workspace is suspended, so no other range would help.
		return web.Errorf(refusal.Status, "%s", refusal.Text)
	}
	p.Chooser = newChooser(r, p.Report)
	return r.Render(http.StatusOK, "analytics", p)
}

// NewReport returns the report for a link, with the rest of the view taken from the address. An error is shown inside
// the report, so that a link's page still works while analytics is down.
func NewReport(r *web.Request, name web.LinkName) *Report {
	view, problem := ReadView(r)
	return newReport(r, view.WithLinks(Links{Code: name.Code, Domain: name.Domain}), problem)
}

func newReport(r *web.Request, view View, problem web.FormError) *Report {
	rep := &Report{View: view, Clock: r.Clock, Error: problem}
	if l := view.Links; l.Code+l.Campaign+l.Tag != "" && r.May(auth.LinksWrite) {
		rep.Share = web.URL("/reports", l.values())
	}
	if problem.Text != "" {
		return rep
	}
	stats, err := view.Stats(r)
	if err != nil {
		rep.Error, rep.RawClicksOff = web.FormErrorOf(err), status.Code(err) == codes.FailedPrecondition
		return rep
	}
	mentionImported(r, view, stats)
	rep.Figures = newFigures(stats, r.Clock, &rep.View)
	if view.Period.includes(r.Clock.Now) {
		rep.Figures.Live = liveURL(r, view)
	}
	return rep
}

// Chips returns all the parts of the view that can be removed.
func (rep *Report) Chips() []Chip {
	return append(rep.View.Chips(rep.View.Path()), rep.View.comparisonChips()...)
}

// Unfiltered returns the address of the view without its filters.
func (rep *Report) Unfiltered() string {
	view := rep.View
	view.Filters = Filters{}
	return view.URL()
}

// Campaigns returns those that are compared, and the busiest others.
func (rep *Report) Campaigns() (choices []web.Choice) {
	for _, name := range rep.View.CompareCampaigns {
		choices = append(choices, web.Choice{Value: name, Chosen: true})
	}
	for _, name := range rep.campaignNames() {
		if len(choices) < maxComparedCampaigns && name != rep.View.Links.Campaign && !slices.Contains(rep.View.CompareCampaigns, name) {
			choices = append(choices, web.Choice{Value: name})
		}
	}
	return choices
}

func downloadStats(r *web.Request) error {
	view, problem := ReadView(r)
	if problem.Text != "" {
		return web.Errorf(problem.Status, "%s", problem.Text)
	}
	file, err := r.API.Stats.ExportStats(r.Ctx, view.ExportRequest())
	if err != nil {
		return err
	}
	name := cmp.Or(view.Links.Code, view.Links.Campaign, view.Links.Tag, view.Links.Domain, "workspace")
	if len(view.Links.Codes) > 0 {
		name = "links"
	}
	return r.SendFile("stats-"+name+".csv", file)
}
