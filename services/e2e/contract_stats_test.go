package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

const (
	firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
	day     = 24 * time.Hour
)

// awaitEarlierClicks returns once each edge has had a later click counted.
func (k kurz) awaitEarlierClicks(t *testing.T) {
	t.Helper()
	marker := k.newLink(t)
	for _, addr := range k.Edges() {
		redirects(t, "the marker", rigtest.NewEdge(addr).Get(t, marker.Code), marker.URL)
	}
	k.api.AwaitClicks(t, eventually.Timeout, marker.Code, int64(len(k.Edges())), 0)
}

func TestOnlyVisitsAreCountedAndBotsApart(t *testing.T) {
	people := []string{
		firefox, "", "curl/8.14.1", "Go-http-client/1.1", "okhttp/4.12.0",
		"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) HeadlessChrome/140.0.0.0 Safari/537.36",
	}
	bots := []string{
		"Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
		"Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)",
		"facebookexternalhit/1.1", "Twitterbot/1.0",
	}
	onBoth(t, func(t *testing.T, k kurz) {
		l := k.api.Create(t, rigtest.NewLink{URL: newURL(), Alias: unique("Counted")})
		browser := header("User-Agent", firefox)
		for _, resp := range []rigtest.Response{
			k.edge.Head(t, l.Code, browser),
			k.edge.Head(t, l.Code, header("User-Agent", bots[0])),
			k.edge.Get(t, l.Code, browser, header("Sec-Purpose", "prefetch")),
			k.edge.Get(t, l.Code, browser, header("Sec-Purpose", "prefetch;prerender")),
		} {
			redirects(t, "no visit", resp, l.URL)
			equal(t, "Cache-Control", resp.Header.Get("Cache-Control"), noStore)
		}
		for i, agent := range slices.Concat(people, bots) {
			code := []string{l.Code, strings.ToUpper(l.Code), strings.ToLower(l.Code)}[i%3]
			redirects(t, agent, k.edge.Get(t, code, header("User-Agent", agent)), l.URL)
		}
		k.awaitEarlierClicks(t)
		k.api.AwaitClicks(t, eventually.Timeout, strings.ToLower(l.Code), int64(len(people)), int64(len(bots)))
	})
}

func TestRefusedVisitsAreNotCounted(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		l := k.api.Create(t, rigtest.NewLink{URL: newURL(), Disabled: true})
		for range k.Edges() {
			equal(t, "status", k.edge.Get(t, l.Code).Status, http.StatusGone)
		}
		k.awaitEarlierClicks(t)
		equal(t, "clicks", k.api.Stats(t, l.Code, "").Clicks, 0)
	})
}

func TestConcurrentClicksAreCountedExactly(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		l := k.newLink(t)
		for range 10 {
			for _, resp := range race(t, 30, func(int) (rigtest.Response, error) { return k.edge.Do(t.Context(), http.MethodGet, l.Code) }) {
				redirects(t, "a visit", resp, l.URL)
			}
		}
		k.api.AwaitClicks(t, eventually.Timeout, l.Code, 300, 0)
	})
}

func window(from, to time.Time, interval string) string {
	return url.Values{"from": {from.Format(time.RFC3339)}, "to": {to.Format(time.RFC3339)}, "interval": {interval}}.Encode()
}

// checkSeries expects n buckets, one step apart, that add up to the total.
func checkSeries(t *testing.T, stats rigtest.Stats, first time.Time, step time.Duration, n int, total int64) {
	t.Helper()
	equal(t, "clicks", stats.Clicks, total)
	equal(t, "buckets", len(stats.Series), n)
	var sum int64
	for i, b := range stats.Series {
		if want := first.Add(time.Duration(i) * step); !b.Start.Equal(want) || b.Start.Location() != time.UTC {
			t.Fatalf("bucket %d starts at %s, want %s", i, b.Start, want.UTC())
		}
		sum += b.Clicks
	}
	equal(t, "the sum of the buckets", sum, total)
}

func TestStatsWindows(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		l := k.newLink(t)
		before := time.Now()
		k.edge.Get(t, l.Code)
		after := time.Now()
		k.api.AwaitClicks(t, eventually.Timeout, l.Code, 1, 0)

		recent := k.api.Stats(t, l.Code, "")
		if len(recent.Series) == 0 {
			t.Fatal("with no window there is no series")
		}
		today := recent.Series[len(recent.Series)-1].Start
		if today.Before(before.Truncate(day)) || today.After(time.Now()) {
			t.Errorf("the last day starts at %s", today)
		}
		checkSeries(t, recent, today.Add(-29*day), day, 30, 1)

		india := time.FixedZone("", 5*3600+1800)
		for _, c := range []struct {
			interval string
			step     time.Duration
		}{{"minute", time.Minute}, {"hour", time.Hour}, {"day", day}} {
			t.Run(c.interval, func(t *testing.T) {
				from := before.Truncate(c.step).Add(-2 * c.step).In(india)
				stats := k.api.Stats(t, l.Code, window(from, from.Add(8*c.step), c.interval))
				checkSeries(t, stats, from, c.step, 8, 1)

				at := stats.Series[max(0, slices.IndexFunc(stats.Series, func(b rigtest.Bucket) bool { return b.Clicks > 0 }))].Start
				if at.Before(before.Truncate(c.step)) || at.After(after) {
					t.Fatalf("a click at %s is in the bucket of %s", before, at)
				}
				next := at.Add(c.step)
				checkSeries(t, k.api.Stats(t, l.Code, window(at, next, c.interval)), at, c.step, 1, 1)
				checkSeries(t, k.api.Stats(t, l.Code, window(at.Add(-c.step), at, c.interval)), at.Add(-c.step), c.step, 1, 0)
				checkSeries(t, k.api.Stats(t, l.Code, window(next, next.Add(c.step), c.interval)), next, c.step, 1, 0)
			})
		}
	})
}

func TestStatsLimits(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		l, from := k.newLink(t), time.Now().Truncate(time.Hour).Add(-time.Hour)
		checkSeries(t, k.api.Stats(t, l.Code, window(from, from.Add(2000*time.Minute), "minute")), from, time.Minute, 2000, 0)
		for _, c := range []struct{ query, word string }{
			{window(from, from.Add(2001*time.Minute), "minute"), "2000"},
			{window(from, from.Add(-time.Hour), "hour"), "from"},
			{"interval=year", "interval"},
			{"from=yesterday", "from"},
		} {
			invalid(t, k.api.Call(t, http.MethodGet, rigtest.LinkPath(l.Code)+"/stats?"+c.query, ""), c.word)
		}
	})
}

type share struct {
	Name   string `json:"name"`
	Clicks int64  `json:"clicks,string"`
}

type audience struct {
	Clicks    int64   `json:"clicks,string"`
	Visitors  int64   `json:"visitors,string"`
	Referrers []share `json:"referrers"`
	Countries []share `json:"countries"`
	Browsers  []share `json:"browsers"`
	Systems   []share `json:"systems"`
	Devices   []share `json:"devices"`
	Regions   []share `json:"regions"`
	TopLinks  []struct {
		Clicks int64 `json:"clicks,string"`
	} `json:"top_links"`
}

func (k kurz) audience(t *testing.T, path string) audience {
	t.Helper()
	a := rigtest.Decode[audience](t, k.api.Call(t, http.MethodGet, path, ""), http.StatusOK)
	for _, shares := range [][]share{a.Referrers, a.Countries, a.Browsers, a.Systems, a.Devices, a.Regions} {
		var sum int64
		for _, s := range shares {
			sum += s.Clicks
		}
		equal(t, fmt.Sprint("the sum of ", shares), sum, a.Clicks)
	}
	return a
}

func TestStatsBreakClicksDownInAnyZone(t *testing.T) {
	const iphone = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.0 Mobile/15E148 Safari/604.1"
	onBoth(t, func(t *testing.T, k kurz) {
		l, before := k.newLink(t), time.Now()
		for range 3 {
			k.edge.Get(t, l.Code, header("User-Agent", firefox), header("Referer", "https://News.example/item?id=1"))
		}
		k.edge.Get(t, l.Code, header("User-Agent", iphone))
		k.edge.Get(t, l.Code, header("User-Agent", "Twitterbot/1.0"), header("Referer", "https://bot.example/"))
		k.api.AwaitClicks(t, eventually.Timeout, l.Code, 4, 1)

		path := rigtest.LinkPath(l.Code) + "/stats"
		for _, query := range []string{"", window(before, time.Now().Add(time.Minute), "hour") + "&time_zone=Asia/Kathmandu"} {
			a := k.audience(t, path+"?"+query)
			equal(t, "visitors", a.Visitors, 2)
			equal(t, "referrers", fmt.Sprint(a.Referrers), "[{news.example 3} {direct 1}]")
			equal(t, "browsers", fmt.Sprint(a.Browsers), "[{Firefox 3} {Safari 1}]")
			equal(t, "devices", fmt.Sprint(a.Devices), "[{desktop 3} {mobile 1}]")
		}
		equal(t, "earlier visitors", k.audience(t, path+"?"+window(before.Add(-time.Hour), before.Truncate(time.Minute), "minute")).Visitors, 0)

		days := k.api.Stats(t, l.Code, "time_zone=Asia/Kolkata")
		equal(t, "the start of a day in India", days.Series[0].Start.Format("15:04"), "18:30")
		checkSeries(t, days, days.Series[0].Start, day, 30, 4)
		invalid(t, k.api.Call(t, http.MethodGet, path+"?time_zone=Mars/Olympus", ""), "time_zone")

		csv := k.api.Call(t, http.MethodGet, path+".csv", "")
		contains(t, "Content-Type", csv.Header.Get("Content-Type"), "text/csv")
		contains(t, "the CSV", csv.Body, "kind,name,clicks,bot_clicks,visitors\ntotal,,4,1,2\n", "referrer,news.example,3,,\n")

		// Other tests click in this workspace too, and its write may come after the link's.
		eventually.Within(t, eventually.Timeout, func() error {
			if all := k.audience(t, "/v1/stats"); len(all.TopLinks) == 0 || all.TopLinks[0].Clicks < 4 {
				return fmt.Errorf("the top links are %v", all.TopLinks)
			}
			return nil
		})
	})
}
