package e2e_test

import (
	"context"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

func (b consoleTab) setSystemZone(zone string) {
	b.T.Helper()
	b.Do(chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
		return err
	}))
}

// openAsFirstPage opens path as a browser would that has a session, but has not yet told the server its zone.
func (b consoleTab) openAsFirstPage(path string) {
	b.T.Helper()
	b.Do(chromedp.Evaluate[chromedp.Void](`for (const name of ["kurz_zone", "kurz_system_zone"]) document.cookie = name + "=; Path=/; Max-Age=0"`))
	b.Open(path)
}

func TestConsoleTakesTimesInTheBrowsersZone(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		key := keyInNewWorkspace(t, k, allScopes)
		b, api := consoleTab{browsertest.NewPage(t, "http://"+k.REST()[0])}, rigtest.NewREST(key.Secret, k.REST()...)
		b.Do(chromedp.EmulateViewport(1280, 1400))
		b.setSystemZone("Europe/Berlin")
		b.Open("/")
		b.Fill("#key", key.Secret)
		b.Submit("main button")
		alias := unique("zone")
		expires := func(want string) {
			t.Helper()
			equal(t, "the expiry", api.Get(t, alias).ExpiresAt.Format(time.RFC3339), want)
		}

		b.openAsFirstPage("/")
		b.Click("#options > summary")
		b.Fill("#url", newURL())
		b.Fill("#alias", alias)
		b.Fill("#expires_at", "2020-01-31T18:00")
		b.Submit(".paste button")
		b.Shows("#expires_at-note", "Jan 31, 2020, 18:00 (Europe/Berlin) is in the past", "In Europe/Berlin.")
		b.Fill("#expires_at", "2099-01-31T18:00")
		b.Submit(".paste button")
		expires("2099-01-31T17:00:00Z")

		// This is the second 02:30 of that night in Berlin.
		const ambiguous = "2099-10-25T01:30:15Z"
		api.Patch(t, alias, `{"expires_at":"`+ambiguous+`"}`)
		path := "/link/edit?code=" + alias
		b.openAsFirstPage(path)
		b.Await(`document.querySelector("#expires_at").value`, "2099-10-25T02:30")
		b.Fill("#title", "Only the title")
		b.Submit("#edit .primary")
		b.Shows(".toast", "Saved.")
		expires(ambiguous)
		historyTab{consoleTab: b}.back()
		b.Await(`document.querySelector("#expires_at").value + " " + document.querySelector("#edit").zone.value`, "2099-10-25T02:30 Europe/Berlin")

		b.setSystemZone("Asia/Tokyo")
		b.Open(path)
		b.Shows("#expires_at-note", "In Asia/Tokyo.")
		b.Fill("#expires_at", "2099-01-31T18:00")
		b.Submit("#edit .primary")
		expires("2099-01-31T09:00:00Z")

		// Changing the range on a first page must not pick UTC for good.
		b.openAsFirstPage("/analytics")
		b.Load(chromedp.Evaluate[chromedp.Void](`document.querySelector("[data-period]").requestSubmit()`))
		b.Await(`document.querySelector("#tz").value`, "Asia/Tokyo")

		// A zone that is picked in a second tab does not move an open form, and outlasts a change of the system's.
		b.openAsFirstPage("/settings/keys")
		b.Fill("#expires_at", "2099-01-31")
		second := b.SecondTab()
		second.Open("/analytics")
		second.Load(chromedp.Evaluate[chromedp.Void](`tz.value = "America/Lima"; tz.form.requestSubmit()`))
		b.Do(browsertest.BringToFront())
		b.Submit("#add .primary")
		pageSays(t, api.Call(t, http.MethodGet, "/v1/keys", ""), http.StatusOK, "2099-01-31T14:59:59Z")
		b.setSystemZone("Europe/Berlin")
		b.Open(path)
		b.Shows("#expires_at-note", "In America/Lima.")
	})
}

func TestConsoleErrorsQuoteTimesInTheFormsZone(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		workspace := rigtest.Decode[struct{ ID string }](t, k.api.Call(t, http.MethodPost, "/v1/workspaces", `{"name":"Zone"}`), http.StatusCreated)
		body := `{"workspace_id":"` + workspace.ID + `","scopes":[` + allScopes + `],"expires_at":"2098-01-31T20:00:00Z"}`
		u := signedIn(t, k, rigtest.Decode[issuedKey](t, k.api.Call(t, http.MethodPost, "/v1/keys", body), http.StatusCreated).Secret)
		pageSays(t, u.get(t, "/settings/keys"), http.StatusOK, "In UTC.")
		form := url.Values{"zone": {"Asia/Tokyo"}, "expires_at": {"2099-01-31"}, "scopes": {"links:read"}}
		pageSays(t, u.post(t, "/settings/keys", form), http.StatusBadRequest, "Feb 1, 2098, 05:00 (Asia/Tokyo)", "In Asia/Tokyo.")
	})
}
