package e2e_test

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

const markup = `<img src=x onerror=alert(1)>`

// consoleTab has the steps of the tests that drive the console in Chromium.
type consoleTab struct{ browsertest.Page }

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		b := consoleTab{browsertest.NewPage(t, "http://"+k.REST()[0])}
		b.AwaitFrames = true // Otherwise Chromium may log that a click has blocked autofocus.
		b.Do(chromedp.EmulateViewport(1280, 1400))
		listening, stop := context.WithCancel(b.Ctx)
		messages := chromedp.Console(listening)
		var listener sync.WaitGroup
		defer listener.Wait()
		defer stop()
		listener.Go(func() {
			for message, err := range messages {
				if err != nil {
					return
				}
				// Chromium logs the status of the one form that is refused on purpose.
				if message.Type != chromedp.ConsoleDebug && !strings.Contains(message.Text, "status of 409") {
					t.Errorf("the browser's console has: %s", message.Text)
				}
			}
		})

		key := keyInNewWorkspace(t, k, `"links:read","links:write","stats:read","workspace:admin"`)
		b.Open("/")
		b.Fill("#key", key.Secret)
		b.Submit("main button")
		b.Shows("main", "No links yet")
		alias := b.createLinks(rigtest.NewREST(key.Secret, k.REST()...))
		b.watchClicks(k, alias)
		b.changeLink(k, alias)
		b.importFile()
		b.useSettings()
		b.Submit(`[aria-label="Sign out"]`)
		b.Shows("h1", "Sign in")
	})
}

func (b consoleTab) createLinks(api *rigtest.REST) (alias string) {
	// The keyboard alone: type, Enter, and Enter again to copy.
	b.Open("/")
	b.Await("document.activeElement.id", "url")
	b.Load(chromedp.KeyEvent("a.example\r"))
	taken := api.List(b.T, "").Links[0]
	b.Await("document.activeElement.dataset.copy", taken.ShortURL)
	b.Do(chromedp.KeyEvent("\r"))
	b.Shows("#announcer", "Copied")

	b.Click("#options > summary", "#utm > summary", "#rules > summary", "#rules [data-add-row]")
	for selector, text := range map[string]string{
		"#url": "example.com/?q='" + markup + "#top", "#alias": taken.Code, "#title": "title" + markup, "#tags": "tag" + markup,
		"#utm_source": "a b", ".rule:last-child [name=rule_language]": "fi", ".rule:last-child [name=rule_url]": "example.fi",
	} {
		b.Fill(selector, text)
	}
	b.Submit(".paste button")
	b.Shows("#alias-note", "is taken")
	alias = unique("Grüße🎉")
	b.Fill("#alias", alias)
	b.Submit(".paste button")
	b.Shows("#links", alias, "title"+markup, "tag"+markup)
	got := api.Call(b.T, http.MethodGet, rigtest.LinkPath(alias), "")
	contains(b.T, "the link", got.Body, "utm_source=a+b#top", `"https://example.fi/?utm_source=a+b"`)

	b.Do(chromedp.KeyEvent("/"))
	b.Await("document.activeElement.id", "q")
	b.Fill("#q", "title")
	b.Load(chromedp.KeyEvent("\r"))
	b.Await(`'rows: ' + document.querySelectorAll('#links > li').length + '.'`, "rows: 1.")
	b.Submit("#links .name a")
	b.Shows("main", "title"+markup, "tag"+markup, "q=%27%3Cimg")
	return alias
}

func (b consoleTab) watchClicks(k kurz, alias string) {
	// The feed does not replay earlier clicks, so keep clicking until one shows.
	eventually.Within(b.T, eventually.Timeout, func() error {
		k.edge.Get(b.T, alias, header("Referer", "https://"+markup+"/"))
		k.edge.Get(b.T, alias, header("Referer", "https://news.example/"+markup))
		return b.Has(browsertest.TextOf(".live ol"), alias, "news.example")
	})
	b.ShowsSoon("/analytics?range=24h&tz=Asia/Kolkata", alias, "news.example", ":00")
	b.Do(chromedp.Focus(chromedp.CSS(".plot")), chromedp.KeyEvent(kb.End))
	b.Shows(".tip", "click")
}

func (b consoleTab) changeLink(k kurz, alias string) {
	b.Open("/link/edit?code=" + url.QueryEscape(alias))
	b.Fill("#url", "https://example.com/moved")
	b.Submit("#edit .primary")
	k.edge.Await(b.T, promptly, alias, http.StatusFound, "https://example.com/moved?utm_source=a+b")

	b.Open("/?q=moved")
	b.Click("#links summary")
	b.Submit("#links .danger")
	b.Shows("main", "No links match")
	b.Await("document.activeElement.textContent", "Undo")
	b.Load(chromedp.KeyEvent("\r"))
	b.Click("#links summary")
	b.Submit(`#links [formaction^="/link/disable"]`)
	b.Shows("#links .badge", "Disabled")
	k.edge.Await(b.T, promptly, alias, http.StatusGone, "")
}

func (b consoleTab) importFile() {
	file, code := filepath.Join(b.T.TempDir(), "links.csv"), unique("old")
	rigtest.Check(b.T, os.WriteFile(file, []byte("code,url\n"+code+",https://example.com/old\n"+markup+",javascript:x\n"), 0o600))
	b.Open("/import")
	b.Do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{file}))
	b.Click("[value=dry-run]")
	b.Shows("#import-report", "nothing was written", "To import1", "Refused1", markup)
	b.Click("[value=import]")
	b.Shows("#import-report", "Import finished", "Imported1", "Already here0")
	b.ShowsSoon("/", code)
}

func (b consoleTab) useSettings() {
	b.Open("/settings/keys")
	b.Fill("#name", "key"+markup)
	b.Submit("#add .primary")
	b.Shows("#fresh", "kurz_")
	b.Click(`[aria-label^="Revoke key<"]`)
	b.Submit(".menu[open] .destroy")
	b.Shows(".toast", "Revoked key"+markup)

	host := unique("go") + ".example"
	b.Open("/settings/domains")
	b.Fill("#host", host)
	b.Submit("#add .primary")
	b.Submit(".rows a.button")
	b.Fill("#root_redirect", "https://example.com/home")
	b.Submit("#edit .primary")
	b.Shows(".rows", host, "https://example.com/home")

	b.ShowsSoon("/settings/audit", "Key revoked", "key"+markup, "https://example.com/moved")
	b.Open("/reference#LinkService_CreateLink")
	b.Shows("details[open]", "/v1/links", "reuse_existing")
}
