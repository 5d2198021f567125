package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

// historyTab is a tab that is signed in to a workspace of its own, through a SlowProxy.
type historyTab struct {
	consoleTab

	api   *rigtest.REST
	proxy *browsertest.SlowProxy
}

func withAndWithoutScripts(t *testing.T, test func(*testing.T, kurz, historyTab)) {
	t.Parallel()
	for name, disabled := range map[string]bool{"scripts": false, "no scripts": true} {
		t.Run(name, func(t *testing.T) {
			onSingle(t, func(t *testing.T, k kurz) {
				key, proxy := keyInNewWorkspace(t, k, allScopes), browsertest.NewSlowProxy(k.REST()[0])
				server := httptest.NewServer(proxy)
				t.Cleanup(server.Close)
				b := historyTab{consoleTab{browsertest.NewPage(t, server.URL)}, rigtest.NewREST(key.Secret, k.REST()...), proxy}
				b.Do(chromedp.EmulateViewport(1280, 1400), browsertest.DisableScripts(disabled))
				b.Open("/")
				b.Fill("#key", key.Secret)
				b.doubleClick("main button")
				b.Shows("main", "No links yet")
				test(t, k, b)
			})
		})
	}
}

func (b historyTab) doubleClick(selector string) {
	b.T.Helper()
	b.DoubleClick(b.proxy, selector)
}

func (b historyTab) secondTab() consoleTab { return consoleTab{b.SecondTab()} }

// back goes back and waits for the edit form, whether the browser reloads it or restores it from its
// back/forward cache.
func (b historyTab) back() {
	b.T.Helper()
	_, err := chromedp.Run(b.Ctx, chromedp.Evaluate[bool]("history.back(), true"))
	rigtest.Check(b.T, err)
	b.Await(`!!document.querySelector("#edit") && document.readyState`, "complete")
}

func TestConsoleEditUndoesNothingAfterBackOrReload(t *testing.T) {
	withAndWithoutScripts(t, func(t *testing.T, _ kurz, a historyTab) {
		l := a.api.Create(t, rigtest.NewLink{URL: newURL(), RedirectStatus: 308})
		a.api.Patch(t, l.Code, `{"password":"old","rules":[{"url":"https://example.com/rule","system":"ios"}]}`)
		path, b := "/link/edit?code="+url.QueryEscape(l.Code), a.secondTab()
		changeChoices := func() {
			a.Open(path)
			a.Click("[name=remove_password]", "[name=forward_query]")
			a.Do(chromedp.SendKeys(chromedp.CSS("#redirect_status"), "301"), chromedp.SendKeys(chromedp.CSS("[name=rule_system]"), "Linux"))
		}
		wantTheirs := func(title string) {
			t.Helper()
			a.Fill("#title", title)
			a.Submit("#edit .primary")
			a.Shows(".toast", "Saved.")
			got := rigtest.Decode[struct {
				Title    string
				Password bool `json:"has_password"`
				Forward  bool `json:"forward_query"`
				Status   int  `json:"redirect_status"`
				Rules    []struct{ System string }
			}](t, a.api.Call(t, http.MethodGet, rigtest.LinkPath(l.Code), ""), http.StatusOK)
			equal(t, "the link", fmt.Sprint(got), "{"+title+" true false 307 [{macos}]}")
		}

		changeChoices()
		a.Submit("#edit .primary")
		b.Open(path)
		b.Click("[name=forward_query]")
		b.Fill("#password", "theirs")
		b.Fill("#redirect_status", "307")
		b.Fill("[name=rule_system]", "macos")
		b.Submit("#edit .primary")
		a.back()
		wantTheirs("After Back")

		changeChoices()
		a.api.Patch(t, l.Code, `{"password":"theirs again"}`)
		a.Do(chromedp.Reload())
		wantTheirs("After a reload")

		// Back from a plain link may restore the page from the back/forward cache, with its old version, or
		// may reload it.
		a.Open(path)
		a.Click("[name=remove_password]")
		a.Submit("a.crumb")
		a.api.Patch(t, l.Code, `{"password":"theirs once more"}`)
		a.back()
		if a.Has(`document.querySelector("[name=remove_password]").checked`, "true") == nil {
			// chromedp's selectors don't see a restored page.
			_, err := chromedp.Run(a.Ctx, chromedp.Evaluate[bool](`document.querySelector("#edit .primary").click(), true`))
			rigtest.Check(t, err)
			a.Shows("#conflict", "set a new password")
		}
		wantTheirs("After a restored page")
	})
}

func TestConsoleDomainEditUndoesNothingAfterBack(t *testing.T) {
	withAndWithoutScripts(t, func(t *testing.T, _ kurz, a historyTab) {
		host := unique("go") + ".example"
		a.Open("/settings/domains")
		a.Fill("#host", host)
		a.doubleClick("#add .primary")
		a.Shows(".toast", "Added "+host)

		path, b := "/settings/domain?host="+host, a.secondTab()
		a.Open(path)
		a.Do(chromedp.SendKeys(chromedp.CSS("#asset_links"), `["mine"]`))
		a.doubleClick("#edit .primary")
		a.Shows(".toast", "Saved.")
		b.Open(path)
		b.Fill("#asset_links", `["theirs"]`)
		b.Submit("#edit .primary")

		a.back()
		a.Fill("#root_redirect", "https://example.com/home")
		a.Submit("#edit .primary")
		pageSays(t, a.api.Call(t, http.MethodGet, "/v1/domains", ""), http.StatusOK, "theirs", "https://example.com/home")
	})
}

func TestConsoleTakesADoubleClickAsOne(t *testing.T) {
	withAndWithoutScripts(t, func(t *testing.T, k kurz, b historyTab) {
		b.Open("/settings/webhooks")
		b.Fill("#url", "https://hooks.example/kurz")
		b.doubleClick("#add .primary")
		b.Shows("#fresh", "whsec_")
		equal(t, "webhooks", len(listSettings(t, b.api, "/v1/webhooks").Webhooks), 1)
		// The webhook is deleted before there is a link, so that nothing is sent to it.
		b.Click(`[aria-label^="Delete https"]`)
		b.doubleClick(".menu[open] .destroy")
		b.Shows("main", "No webhooks yet")

		b.Open("/settings/keys")
		b.Fill("#name", "Twice")
		b.doubleClick("#add .primary")
		b.Shows("#fresh", "kurz_")
		secret, err := chromedp.Run(b.Ctx, chromedp.Evaluate[string](browsertest.TextOf("#fresh")))
		rigtest.Check(t, err)
		keys := listSettings(t, b.api, "/v1/keys").Keys
		equal(t, "keys, with the one that signed in", len(keys), 2)
		pageSays(t, rigtest.NewREST(secret, k.REST()...).Call(t, http.MethodGet, "/v1/caller", ""), http.StatusOK, keys[1].ID)
		b.Click(`[aria-label="Revoke Twice"]`)
		b.doubleClick(".menu[open] .destroy")
		b.Shows(".toast", "Revoked Twice")

		b.Open("/")
		b.Fill("#url", newURL())
		b.doubleClick(".paste button")
		b.Shows("#fresh", baseURL)
		links := b.api.List(t, "").Links
		equal(t, "links", len(links), 1)
		b.Open("/link/edit?code=" + links[0].Code)
		b.Fill("#password", "sesame")
		b.doubleClick("#edit .primary")
		b.Shows(".toast", "Saved.")
		b.Click(".heading summary")
		b.doubleClick(".menu[open] .danger")
		b.Shows(".toast", "Deleted")
		b.doubleClick(".toast form button")
		b.Shows(".toast", "Restored")

		b.doubleClick(`[aria-label="Sign out"]`)
		b.Shows("h1", "Sign in")
		b.Await(`"alerts: " + document.querySelectorAll("[role=alert]").length`, "alerts: 0")
	})
}
