package analytics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

var testNow = time.Date(2026, 3, 31, 12, 10, 30, 0, time.UTC)

func requestFor(address string) *web.Request {
	req := httptest.NewRequest(http.MethodGet, address, nil)
	return &web.Request{HTTP: req, Clock: web.NewClock(testNow, req)}
}

// render returns the markup of a report's figures, or of the whole report if it has a view.
func render(t *testing.T, rep *Report) string {
	t.Helper()
	site, err := web.NewSite(web.Options{})
	if err == nil {
		err = site.AddTemplates(fstest.MapFS{"templates/test.html": {Data: []byte(
			`{{define "content"}}{{if .Report.View.Zone}}{{template "report" .Report}}{{else}}{{template "figures" .Report.Figures}}{{end}}{{end}}`,
		)}}, Templates)
	}
	if err != nil {
		t.Fatal(err)
	}
	r := requestFor("/")
	r.Site = site
	page, err := r.HTML("test", &overviewPage{Report: rep})
	if err != nil {
		t.Fatal(err)
	}
	_, main, _ := strings.Cut(string(page), "<main")
	return main
}

func sampleStats() *kurzv1.Stats {
	at := timestamppb.New(testNow)
	series := []*kurzv1.StatsBucket{{Start: at, Clicks: 12}}
	return &kurzv1.Stats{
		Clicks: 12, Series: series, Interval: "day", From: at, To: at, BreakdownsFrom: at, BreakdownsTo: at,
		TopLinks: []*kurzv1.TopLink{{Code: "sale", Clicks: 12}}, Campaigns: []*kurzv1.Share{{Name: "spring", Clicks: 12}},
		Countries: []*kurzv1.Share{{Name: "DE", Clicks: 9}, {Name: "other", Clicks: 3}},
		Partial:   true, Notes: []string{"The oldest clicks are gone."}, RawClicksFrom: at, MissingRegions: []string{"mars-1"},
		Previous:          &kurzv1.Stats{Clicks: 8, Series: series, From: at, To: at, Partial: true, Notes: []string{"Earlier ones too."}},
		ComparedCampaigns: []*kurzv1.CampaignSeries{{Name: "autumn", Series: series}},
	}
}

func TestFiguresAloneSayWhatTheyLackAndLeadNowhere(t *testing.T) {
	page := render(t, &Report{Figures: NewFigures(sampleStats(), web.Clock{Now: testNow})})
	for _, want := range []string{
		"incomplete.</strong> The oldest clicks are gone.", "Earlier ones too.", "The region mars-1 did not answer",
		"from Mar 31, 2026, 12:10 UTC on", "Up 50% from 8", "autumn", "spring", "/sale",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	for _, unwanted := range []string{"href=", "<form", "data-live"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
}

func TestCampaignNamedOtherIsLikeAnyCampaign(t *testing.T) {
	r, stats := requestFor("/analytics"), sampleStats()
	stats.Campaigns[0].Name = "other"
	view, _ := ReadView(r)
	page := render(t, &Report{View: view, Clock: r.Clock, Figures: newFigures(stats, r.Clock, &view)})
	for _, want := range []string{`href="/analytics?campaign=other&`, `name="compare_campaigns" value="other"`} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestRowsLeadToNarrowerViews(t *testing.T) {
	r := requestFor("/analytics?tag=sms&device=mobile&range=7d&compare_campaigns=autumn")
	view, _ := ReadView(r)
	page := render(t, &Report{View: view, Clock: r.Clock, Figures: newFigures(sampleStats(), r.Clock, &view)})
	for _, want := range []string{
		"/analytics?compare_campaigns=autumn&country=DE&device=mobile&range=7d&tag=sms&tz=UTC",
		"/analytics?campaign=spring&compare_campaigns=autumn&device=mobile&range=7d&tz=UTC",
		"/link?code=sale&device=mobile&range=7d&tz=UTC",
	} {
		if !strings.Contains(page, `href="`+strings.ReplaceAll(want, "&", "&amp;")+`"`) {
			t.Errorf("nothing leads to %s", want)
		}
	}
	if strings.Contains(page, "country=other") {
		t.Error(`"other" is offered as a filter`)
	}
}
