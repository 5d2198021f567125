package e2e_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

func TestConsoleReportAgreesWithItsControls(t *testing.T) {
	inReportTab(t, map[string]func(reportTab){
		"all time": func(b reportTab) {
			code := unique("old")
			b.k.transfer(b.T, b.key, 0, "import", savedLinks(b.T, "code,url,clicks", code+",https://example.com/,40"))
			b.Open("/link?range=all&code=" + code)
			b.totalIs(40)
			if b.Has(browsertest.TextOf("main"), "No clicks") == nil {
				b.T.Fatal("the page counts 40 clicks, and says that there are none")
			}
			b.Shows("#imported", "includes 40 clicks", "not in the chart")
			b.visit(code, "news.example", 1)
			b.totalIs(41)
			if days := strings.Count(b.download(), "\nday,"); days == 0 || days > 2 {
				b.T.Errorf("the CSV has %d days, want those since the first click", days)
			}
		},
		"Back": func(b reportTab) {
			const pickers = `range.value + " " + tz.value`
			b.Open("/analytics?range=7d&tz=Asia/Tokyo")
			b.pick("#range", "90d")
			b.pick("#tz", "America/Lima")
			b.goBack("range=90d")
			b.Await(pickers, "90d Asia/Tokyo")
			b.goBack("range=7d")
			b.Await(pickers, "7d Asia/Tokyo")

			b.Open("/analytics?range=24h")
			b.pick("#tz", "Asia/Kolkata")
			b.goBack("Lima")
			b.Await(pickers, "24h America/Lima")
		},
		"CSV": func(b reportTab) {
			b.Open("/analytics?range=custom&from=2024-01-01&to=2024-01-10&tz=UTC")
			b.Fill("[name=from]", "2024-02-01")
			b.Fill("[name=to]", "2024-02-20")
			file := b.download()
			contains(b.T, "the CSV", file, "day,2024-02-01T", "day,2024-02-20T")
			equal(b.T, "the CSV's days", strings.Count(file, "\nday,"), 20)
		},
	})
}

func TestConsoleLiveFeed(t *testing.T) {
	const state, list = "[data-live-state]", ".live ol"
	listen := func(b reportTab, path string) {
		b.Open(path)
		b.Shows(state, "Listening")
	}
	inReportTab(t, map[string]func(reportTab){
		"zone": func(b reportTab) {
			zone, err := time.LoadLocation("Asia/Kathmandu")
			rigtest.Check(b.T, err)
			code := b.newLink("", "zone")
			listen(b, "/link?tz=Asia/Kathmandu&code="+code)
			before := time.Now()
			b.visit(code, "news.example", 1)
			after := time.Now()
			b.Shows(list, code)
			shown := browsertest.TextOf(list+" small") + ".slice(0, 5)"
			if b.Has(shown, before.In(zone).Format("15:04")) != nil {
				rigtest.Check(b.T, b.Has(shown, after.In(zone).Format("15:04")))
			}
		},
		"gaps": func(b reportTab) {
			code := b.newLink("", "gaps")
			listen(b, "/link?code="+code)
			b.visit(code, "first.example", 1)
			b.totalIs(1)
			for i, interrupt := range []func(){b.Hide, b.server.CloseClientConnections, b.proxy.silence} {
				interrupt()
				b.visit(code, "missed.example", 1)
				b.Do(browsertest.BringToFront())
				b.Shows(list+" > :first-child", "not listed")
				b.Shows(state, "Resumed")
				b.visit(code, "heard.example", 1)
				b.Shows(list+" > :first-child", "heard.example")
				b.totalIs(3 + 2*i)
			}
			b.Shows("#by-referrer", "missed.example")
		},
		"groups": func(b reportTab) {
			chosen, other := b.newLink("spring", "sms"), b.newLink("autumn", "mail")
			for i, query := range []string{"campaign=spring", "tag=SMS", "codes=" + url.QueryEscape(baseURL+"/"+chosen)} {
				listen(b, "/analytics?"+query)
				b.visit(other, "news.example", 1)
				b.visit(chosen, "news.example", 1)
				b.totalIs(i + 1)
				b.Shows(list, chosen)
				b.Await(`"rows " + document.querySelectorAll(".live li").length`, "rows 1")
			}
			listen(b, "/analytics?domain="+ownHost)
			b.visit(other, "news.example", 1)
			b.Shows(list, other)
		},
	})
}
