package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

// reportProxy is a proxy in front of the console that keeps downloads, and that can break live feeds.
type reportProxy struct {
	*browsertest.SlowProxy

	downloads chan string
	// silences counts the calls of silence.
	silences atomic.Int64
}

// silence keeps the feeds that are open now from passing anything on, without closing them.
func (p *reportProxy) silence() { p.silences.Add(1) }

func (p *reportProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/analytics/csv":
		file := httptest.NewRecorder()
		p.SlowProxy.ServeHTTP(file, r)
		p.downloads <- file.Body.String()
		w.WriteHeader(http.StatusNoContent)
	case "/analytics/live":
		before := p.silences.Load()
		p.SlowProxy.ServeHTTP(silenceableWriter{w, func() bool { return p.silences.Load() > before }}, r)
	default:
		p.SlowProxy.ServeHTTP(w, r)
	}
}

type silenceableWriter struct {
	http.ResponseWriter

	isSilent func() bool
}

func (w silenceableWriter) Write(data []byte) (int, error) {
	if w.isSilent() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func (w silenceableWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// reportTab is a tab that is signed in to a workspace of its own, through a reportProxy.
type reportTab struct {
	consoleTab

	k      kurz
	key    string
	api    *rigtest.REST
	proxy  *reportProxy
	server *httptest.Server
}

func newReportTab(t *testing.T, k kurz) reportTab {
	key := keyInNewWorkspace(t, k, allScopes).Secret
	proxy := &reportProxy{SlowProxy: browsertest.NewSlowProxy(k.REST()[0]), downloads: make(chan string, 1)}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	b := reportTab{consoleTab{browsertest.NewPage(t, server.URL)}, k, key, rigtest.NewREST(key, k.REST()...), proxy, server}
	b.Do(chromedp.EmulateViewport(1280, 1400))
	b.Open("/")
	b.Fill("#key", key)
	b.Submit("main button")
	return b
}

// newLink creates a link that has a campaign and a tag, and returns its code.
func (b reportTab) newLink(campaign, tag string) string {
	b.T.Helper()
	body := fmt.Sprintf(`{"url":%q,"campaign":%q,"tags":[%q]}`, newURL(), campaign, tag)
	return rigtest.Decode[rigtest.Link](b.T, b.api.Call(b.T, http.MethodPost, "/v1/links", body), http.StatusCreated).Code
}

func (b reportTab) visit(code, referrer string, times int) {
	b.T.Helper()
	for range times {
		b.k.edge.Get(b.T, code, header("Referer", "https://"+referrer+"/"))
	}
}

func (b reportTab) hasTotal(clicks int) error {
	return b.Has(`"total " + `+browsertest.TextOf("#total-clicks")+` + "."`, fmt.Sprintf("total %d.", clicks))
}

func (b reportTab) totalIs(clicks int) {
	b.T.Helper()
	eventually.Within(b.T, eventually.Timeout, func() error { return b.hasTotal(clicks) })
}

// goBack waits for the page whose query has part, whether the browser reloads it or restores it from its cache.
func (b reportTab) goBack(part string) {
	b.T.Helper()
	b.Do(chromedp.Evaluate[chromedp.Void]("history.back()"))
	b.Await(`location.search + " " + document.readyState`, part, "complete")
}

func (b reportTab) download() string {
	b.T.Helper()
	b.Click(`[aria-label="Download as CSV"]`)
	select {
	case file := <-b.proxy.downloads:
		return file
	case <-b.Ctx.Done():
		b.T.Fatal("the CSV button downloaded nothing")
		return ""
	}
}

// pick changes a select as a user does with the pointer.
func (b reportTab) pick(selector, value string) {
	b.T.Helper()
	b.Do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(
		`Object.assign(document.querySelector(%q), {value: %q}).dispatchEvent(new Event("change", {bubbles: true}))`, selector, value)))
	b.Await(`location.search + " " + document.readyState`, "="+url.QueryEscape(value), "complete")
}

// inReportTab runs the steps as subtests that share one browser.
func inReportTab(t *testing.T, steps map[string]func(reportTab)) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		b := newReportTab(t, k)
		for name, step := range steps {
			t.Run(name, func(t *testing.T) {
				b.T = t
				step(b)
			})
		}
	})
}
