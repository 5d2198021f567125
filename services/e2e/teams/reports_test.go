package teams

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

type newReport = kurzv1.CreateReportRequest

func pageOf(r *kurzv1.Report) string { return "/shared/" + path.Base(r.GetUrl()) }

// opens expects a status from every instance at the first try, for the page and for its CSV.
func (k *kurz) opens(t *testing.T, r *kurzv1.Report, want int) {
	t.Helper()
	reader := k.stranger()
	for _, ending := range []string{"", "/stats.csv"} {
		for range k.REST() {
			equal(t, "status of the report "+ending, reader.Get(t, pageOf(r)+ending).Status, want)
		}
	}
}

// awaitShared returns a report's page and CSV once that has the clicks.
func (k *kurz) awaitShared(t *testing.T, r *kurzv1.Report, query string, clicks int) string {
	t.Helper()
	var file string
	eventually.True(t, fmt.Sprint(clicks, " clicks in the report"), func() bool {
		file = k.stranger().Get(t, pageOf(r)+"/stats.csv?"+query).Body
		return strings.Contains(file, fmt.Sprintf("\ntotal,,%d,", clicks))
	})
	page := k.stranger().Get(t, pageOf(r)+"?"+query)
	pageIs(t, page, http.StatusOK, fmt.Sprint("Clicks ", clicks))
	return page.Body + file
}

var address = regexp.MustCompile(`(?:href|action|src|data-live)="([^"#][^"]*)"`)

func TestReportShowsItsSubjectAndNothingElse(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm, title := k.newTeam(t), unique("title")
		ours := tm.create(t, &newLink{Url: newURL(), Title: title, Campaign: hostileName, Tags: []string{"mail"}})
		other := tm.create(t, &newLink{Url: newURL(), Campaign: "takeover", Tags: []string{"mail"}})
		for _, l := range []*kurzv1.Link{ours, other, other} {
			k.edge.Get(t, l.GetCode())
		}
		private := []string{title, ours.GetUrl(), other.GetUrl(), "takeover", tm.id, tm.key.GetName(), hostileName, "Serving regions", "\nregion,"}

		campaign := tm.share(t, &newReport{Campaign: hostileName})
		widening := url.Values{
			"campaign": {"takeover"}, "compare_campaigns": {"takeover"}, "tag": {"mail"}, "code": {other.GetCode()}, "codes": {other.GetCode()},
			"workspace": {"default"}, "workspace_id": {"default"}, "country": {"DE"}, "range": {"all"}, "tz": {"Asia/Kolkata"},
		}
		shown := k.awaitShared(t, campaign, widening.Encode(), 1)
		contains(t, "the campaign's report", shown, ours.GetCode(), "+05:30")
		lacks(t, "the campaign's report", shown, append(private, other.GetCode())...)
		for _, match := range address.FindAllStringSubmatch(shown, -1) {
			if to := match[1]; !strings.HasPrefix(to, "/assets/") && !strings.HasPrefix(to, pageOf(campaign)) {
				t.Errorf("the page leads to %s", to)
			}
		}
		lacks(t, "the tag's report", k.awaitShared(t, tm.share(t, &newReport{Tag: "MAIL", HideTopLinks: true}), "", 3), append(private, other.GetCode())...)
		lacks(t, "the link's report", k.awaitShared(t, tm.share(t, &newReport{Code: other.GetCode()}), "", 2), append(private, ours.GetCode())...)

		page := k.stranger().Get(t, pageOf(campaign))
		contains(t, "the headers", fmt.Sprint(page.Header), "Referrer-Policy:[no-referrer]", "Cache-Control:[no-store]", "X-Robots-Tag:[noindex")
		lacks(t, "the headers", fmt.Sprint(page.Header), "Set-Cookie")
		pageIs(t, k.stranger().Get(t, pageOf(campaign)+"?range=custom&from=soon"), http.StatusBadRequest, "Enter a date")
		for _, wrong := range []string{pageOf(campaign) + "/clicks", pageOf(campaign)[:len(pageOf(campaign))-8] + "aaaaaaaa", "/shared/" + campaign.GetId()} {
			pageIs(t, k.stranger().Get(t, wrong), http.StatusNotFound, "not shared")
		}
		refused(t, newAPI(path.Base(campaign.GetUrl()), k.REST()...).get(t, "/v1/stats"), http.StatusUnauthorized)
	})
}

func TestReportNamesOnlyTheVariantsThatItsLinkReveals(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm, first, second := k.newTeam(t), newURL(), newURL()
		l := tm.create(t, &newLink{Url: newURL(), Campaign: "split", Variants: []*kurzv1.Variant{{Url: first, Weight: 1}}})
		k.edge.Get(t, l.GetCode())
		report := tm.share(t, &newReport{Code: l.GetCode()})
		contains(t, "an open link's report", k.awaitShared(t, report, "", 1), first)
		lacks(t, "its campaign's report", k.awaitShared(t, tm.share(t, &newReport{Campaign: "split"}), "", 1), first)
		for _, c := range []struct{ change, shownAs string }{
			{fmt.Sprintf(`{"password": %q}`, password), "Variant 1"},
			{`{"password": "", "max_clicks": 5}`, "Variant 1"},
			{`{"max_clicks": 0, "disabled": true}`, "Variant 1"},
			{fmt.Sprintf(`{"disabled": false, "variants": [{"url": %q, "weight": 1}]}`, second), "other"},
		} {
			tm.edit(t, l, c.change)
			shown := k.awaitShared(t, report, "", 1)
			contains(t, "the report after "+c.change, shown, "variant,"+c.shownAs+",1")
			lacks(t, "the report after "+c.change, shown, first)
		}
	})
}

func TestReportEndsAtOnceOnEveryInstance(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		l := tm.plainLink(t)
		request := &newReport{Campaign: "spring", RequestId: unique("a-random-request")}
		revoked, ofLink := tm.share(t, request), tm.share(t, &newReport{Code: l.GetCode()})
		equal(t, "the URL of a repeated request", pageOf(tm.share(t, request)), pageOf(revoked))
		k.opens(t, revoked, http.StatusOK)
		decode(t, tm.delete(t, "/v1/reports/"+revoked.GetId()), new(kurzv1.Report))
		k.opens(t, revoked, http.StatusNotFound)
		refused(t, tm.delete(t, "/v1/reports/"+revoked.GetId()), http.StatusNotFound, "no report")
		again := tm.share(t, request)
		k.opens(t, revoked, http.StatusNotFound)

		log := tm.get(t, "/v1/audit-events").Body
		equal(t, "events", fmt.Sprint(strings.Count(log, "report.created"), strings.Count(log, "report.revoked")), "3 1")
		lacks(t, "the log and the list", log+tm.get(t, "/v1/reports").Body, path.Base(again.GetUrl()), path.Base(revoked.GetUrl()))

		linkIn(t, tm.rest.Call(t, http.MethodPost, route(l, ":purge"), ""))
		k.opens(t, ofLink, http.StatusNotFound)
		refused(t, tm.post(t, "/v1/reports", &newReport{Code: l.GetCode()}), http.StatusBadRequest, "purged")

		decode(t, k.admin.patch(t, "/v1/workspaces/"+tm.id, `{"suspended": true}`), new(kurzv1.Workspace))
		k.opens(t, again, http.StatusNotFound)
		decode(t, k.admin.patch(t, "/v1/workspaces/"+tm.id, `{"suspended": false}`), new(kurzv1.Workspace))
		k.opens(t, again, http.StatusOK)
	})
}

func TestReportNeedsOneSubjectAndAFutureExpiry(t *testing.T) {
	t.Parallel()
	tm := shapes[0].sharedBy(t).newTeam(t)
	for says, request := range map[string]*newReport{
		"give one of":                {},
		"can't be combined":          {Campaign: "a", Tag: "b"},
		"only be given with code":    {Tag: "a", Domain: "sho.example"},
		"blank":                      {Campaign: " "},
		"control characters":         {Campaign: "a\x1bb"},
		"expires_at: must be in the": {Tag: "a", ExpiresAt: timestamppb.New(time.Now().Add(-time.Minute))},
	} {
		refused(t, tm.post(t, "/v1/reports", request), http.StatusBadRequest, says)
	}
	refused(t, tm.post(t, "/v1/reports", &newReport{Code: "missing"}), http.StatusNotFound, "missing")
	refused(t, tm.get(t, "/v1/reports?page_token=x"), http.StatusBadRequest, "page_token")
}

func TestOneReaderCannotShutOthersOutOfAReport(t *testing.T) {
	t.Parallel()
	k := shapes[0].sharedBy(t)
	report, reader := k.newTeam(t).share(t, &newReport{Campaign: "spring"}), k.stranger()
	var last rigtest.Response
	for i := 0; i < 1000 && last.Status != http.StatusTooManyRequests; i++ {
		last = reader.Get(t, pageOf(report)+"/stats.csv")
	}
	rateLimited(t, last)
	k.opens(t, report, http.StatusOK)
}

func TestReportsFromTheCommandLine(t *testing.T) {
	t.Parallel()
	k := shapes[0].sharedBy(t)
	tm := k.newTeam(t)
	sh, l := shell{t, k, tm.key.GetSecret()}, tm.plainLink(t)
	sh.exits(0, "report list", "No shared reports")
	sh.exits(0, "report create "+l.GetShortUrl(), "link /"+l.GetCode(), "URL +http.*/shared/")
	created := sh.exits(0, "report create --campaign spring --expires 30d --show-revenue", "campaign spring, with revenue", "Expires")
	id := regexp.MustCompile(`rep_\w+`).FindString(created)
	sh.exits(0, "report list", `(?s)`+id+`.*`+tm.key.GetName()+`.*`+l.GetCode())
	sh.exits(0, "report revoke "+id, "Revoked the report of the campaign spring")
	lacks(t, "the list", sh.exits(0, "report list"), id)
}

func TestSharingInABrowser(t *testing.T) {
	t.Parallel()
	k := shapes[0].sharedBy(t)
	tm := k.newTeam(t)
	l, member := tm.create(t, &newLink{Url: newURL(), Campaign: hostileName}), k.colleague(t, tm, "member")
	k.edge.Get(t, l.GetCode())
	tm.awaitClicks(t, l, 1)
	reports := func() []*kurzv1.Report {
		return decode(t, tm.get(t, "/v1/reports"), new(kurzv1.ListReportsResponse)).GetReports()
	}

	b := newPeopleTab(t, k)
	b.Open("/sign-in")
	b.enterPassword(member.Email)
	b.Open("/analytics?campaign=" + url.QueryEscape(hostileName))
	b.Submit("#share")
	b.Shows("#share-form", hostileName)
	b.submitTwice("#share-form .primary")
	shared := b.freshPath()
	equal(t, "reports after a double click", len(reports()), 1)
	b.goBack("#share-form")
	b.Open("/reports")

	reader := peopleTab{b.SecondTab(), k, b.proxy}
	reader.Open(shared + "?range=7d&tz=UTC")
	reader.Shows("main", hostileName, l.GetCode())
	reader.Await(`(range.value = "all", range.form.requestSubmit(), "sent")`, "sent")
	reader.Await(`location.search + document.readyState`, "range=all", "complete")
	reader.goBack("#range")
	reader.Await(`document.querySelector("#range").value`, "7d")
	equal(t, "the referrer", reader.valueOf("document.referrer"), "")

	reader.Open("/reports")
	reader.Click("#reports summary")
	reader.submitTwice("#reports .destroy")
	reader.Shows("main", "Nothing is shared")
	reader.Open(shared)
	reader.Shows("main", "not shared any more")

	// The first tab still has the button of the report that is gone.
	b.Do(browsertest.BringToFront())
	b.Click("#reports summary")
	b.Submit("#reports .destroy")
	b.Shows("main", "Nothing is shared")

	lacks(t, "a viewer's analytics", k.colleague(t, tm, "viewer").Get(t, "/analytics?tag=a").Body, `id="share"`)
}
