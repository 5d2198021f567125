package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

func (b reportTab) campaignIs(code, want string) {
	b.T.Helper()
	l := rigtest.Decode[struct{ Campaign string }](b.T, b.api.Call(b.T, http.MethodGet, rigtest.LinkPath(code), ""), http.StatusOK)
	equal(b.T, "the campaign", l.Campaign, want)
}

func TestConsoleCampaigns(t *testing.T) {
	withoutScripts := func(step func(reportTab)) func(reportTab) {
		return func(b reportTab) {
			b.Do(browsertest.DisableScripts(true))
			defer b.Do(browsertest.DisableScripts(false))
			step(b)
		}
	}
	inReportTab(t, map[string]func(reportTab){
		"form": reportTab.fillCampaign, "form without scripts": withoutScripts(reportTab.fillCampaign),
		"groups": withoutScripts(reportTab.chooseGroups), "drill-down": reportTab.drillDown,
	})
}

func (b reportTab) fillCampaign() {
	alias := unique("utm")
	typeIn := func(selector, text string) { b.Do(chromedp.SendKeys(chromedp.CSS(selector), text)) }
	edit := func() { b.Open("/link/edit?code=" + alias) }
	b.Open("/")
	b.Click("#options > summary", "#utm > summary", "#track_conversions")
	b.Fill("#url", newURL())
	b.Fill("#alias", alias)
	typeIn("#utm_campaign", "may")
	b.DoubleClick(b.proxy.SlowProxy, ".paste button")
	b.Shows("#links .campaign", "may")
	b.campaignIs(alias, "may")

	edit()
	b.Await("track_conversions.checked", "true")
	b.Fill("#utm_campaign", "june")
	b.Submit("#edit .primary")
	b.campaignIs(alias, "june")

	edit()
	b.Fill("#campaign", "own")
	typeIn("#utm_campaign", "2")
	b.api.Patch(b.T, alias, `{"campaign":"theirs"}`)
	b.Submit("#edit .primary")
	b.Shows("#conflict .clash", "Campaign", "theirs", "own")
	b.Submit("#edit .primary")
	b.campaignIs(alias, "own")
}

// openWith opens a report once its clicks have been counted.
func (b reportTab) openWith(path string, clicks int) {
	b.T.Helper()
	eventually.Within(b.T, eventually.Timeout, func() error {
		b.Open(path)
		return b.hasTotal(clicks)
	})
}

func (b reportTab) chooseGroups() {
	tag, campaign := unique("tag"), unique("bulk")
	first, second := b.newLink("", tag), b.newLink("", tag)
	b.Open("/?tag=" + tag)
	b.Click("#select-all", "#bulk-campaign summary")
	b.Fill("#new_campaign", campaign)
	b.DoubleClick(b.proxy.SlowProxy, "[value=set-campaign]")
	b.Shows(".toast", "Set the campaign of 2 links")
	b.campaignIs(first, campaign)
	b.visit(first, "news.example", 1)
	b.visit(second, "news.example", 2)
	b.openWith("/analytics?campaign="+campaign, 3)

	b.Open("/?campaign=" + campaign)
	b.Await(`"rows " + document.querySelectorAll("#links > li").length + "."`, "rows 2.")
	b.Click(fmt.Sprintf(`[name=link][value$="/%s"]`, second))
	b.Submit("[value=stats]")
	b.Shows("#chips", "1 chosen link")
	b.totalIs(2)

	b.Open("/tags")
	b.Submit(fmt.Sprintf(`[aria-label="Analytics of the tag %s"]`, tag))
	b.Shows("main", "A tag covers the links that have it now")
	b.totalIs(3)

	b.Click("#chooser summary")
	b.Fill("#codes", first+"\n"+baseURL+"/"+first)
	b.Submit("button[form=choose-codes]")
	b.totalIs(1)

	b.Submit("#top-links li a")
	b.Submit("#link-campaign a")
	b.Shows("#chips", "Campaign: "+campaign)
	b.Fill("#interval", "month")
	b.Click("#compare summary", "[name=compare_previous]")
	b.Fill("#compare-with", "another")
	b.Submit("#compare .primary")
	b.Shows("#change-clicks", "Up from 0")
	b.Shows(".legend", campaign, "The period before", "another")
	contains(b.T, "the CSV", b.download(), "total,,3,", "\nmonth,", "another")
}

func (b reportTab) drillDown() {
	campaign := unique("a&b ") + markup
	first, second := b.newLink(campaign, "drill"), b.newLink(campaign, "drill")
	b.visit(first, "news.example", 3)
	b.visit(first, "mail.example", 1)
	b.visit(second, "mail.example", 4)
	b.visit(b.newLink("", "drill"), "mail.example", 1)
	b.openWith("/analytics?range=7d&tag=drill", 9)
	b.Submit("#campaigns li")
	b.totalIs(8)
	b.Submit(`#by-referrer [title="mail.example"]`)
	b.Shows("#chips", "Campaign: "+campaign, "Referrer: mail.example")
	b.totalIs(5)
	if file := b.download(); !strings.Contains(file, "total,,5,") || strings.Contains(file, "news.example") {
		b.T.Errorf("the CSV is not that of the view:\n%s", file)
	}

	b.Await(`document.querySelector("#single-clicks").search`, "campaign="+url.QueryEscape(campaign), "referrer=mail.example", "range=7d")
	b.Submit(fmt.Sprintf(`#top-links [href*="code=%s"]`, first))
	b.Await("location.pathname + location.search", "/link?", "range=7d")
	b.totalIs(1)
	b.Shows("[data-live-state]", "Listening")
	b.visit(first, "news.example", 1)
	b.visit(first, "mail.example", 1)
	b.totalIs(2)
	b.Await(`"rows " + document.querySelectorAll(".live li").length`, "rows 1")

	b.Submit("#chips a")
	b.totalIs(6)
	b.goBack("referrer=mail.example")
	b.totalIs(2)
}
