package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

// destinationsOf returns the URLs of a link, its rules and its variants, without their scheme.
func destinationsOf(t *testing.T, api *rigtest.REST, code string) string {
	t.Helper()
	type destination struct{ URL string }
	l := rigtest.Decode[struct {
		URL             string
		Rules, Variants []destination
	}](t, api.Call(t, http.MethodGet, rigtest.LinkPath(code), ""), http.StatusOK)
	all := []string{l.URL}
	for _, d := range append(l.Rules, l.Variants...) {
		all = append(all, d.URL)
	}
	return strings.ReplaceAll(strings.Join(all, " "), "https://", "")
}

func (b historyTab) fillAll(values map[string]string) {
	b.T.Helper()
	for selector, text := range values {
		b.Fill(selector, text)
	}
}

func TestConsoleUTMReachesEveryDestination(t *testing.T) {
	withAndWithoutScripts(t, func(t *testing.T, _ kurz, b historyTab) {
		alias := unique("utm")
		b.Click("#options > summary", "#utm > summary", "#rules > summary", "#variants > summary")
		b.fillAll(map[string]string{
			"#url": "m.example/?x=%7e#top", "#alias": alias, "#utm_source": "a b", "#utm_medium": "mail",
			"[name=rule_country]": "DE", "[name=rule_url]": "de.example/?utm_source=own", ".variant:first-child [name=variant_url]": "a.example",
		})
		b.Submit(".paste button")
		equal(t, "a new link", destinationsOf(t, b.api, alias),
			"m.example/?x=%7e&utm_source=a+b&utm_medium=mail#top de.example/?utm_source=own&utm_medium=mail a.example/?utm_source=a+b&utm_medium=mail")

		path := "/link/edit?code=" + alias
		b.Open(path)
		b.Shows("#unused", "Nobody goes to this destination")
		b.fillAll(map[string]string{".variant:last-child [name=variant_url]": "b.example", "#utm_source": "c"})
		b.Do(chromedp.Evaluate[chromedp.Void](`document.querySelector("#utm_medium").value = ""`))
		b.doubleClick("#edit .primary")
		b.Shows(".toast", "Saved.", "kept them")
		equal(t, "after a change and a removal", destinationsOf(t, b.api, alias),
			"m.example/?x=%7e&utm_source=c#top de.example/?utm_source=own a.example/?utm_source=c b.example/?utm_source=c")
		b.Shows("#routes", "country DE", "50% of everybody else")

		// A colleague's new variant gets the change too, and is not lost to it.
		b.Open(path)
		b.Fill("#utm_source", "d")
		b.Click("[name=utm_replace]")
		b.api.Patch(t, alias, `{"variants":[{"url":"new.example/?utm_source=c","weight":1}]}`)
		if b.Has(`matchMedia("(scripting: enabled)").matches`, "true") == nil {
			b.Shows("#utm-preview", "?x=%7e&utm_source=d#top", "de.example/?utm_source=d", "b.example/?utm_source=d")
		}
		b.Submit("#edit .primary")
		b.Shows("#conflict", "utm_source", "new.example")
		b.Submit("#edit .primary")
		equal(t, "after replacing all values", destinationsOf(t, b.api, alias),
			"m.example/?x=%7e&utm_source=d#top de.example/?utm_source=d new.example/?utm_source=d")

		b.Open(path)
		b.Fill("#url", "moved.example")
		b.doubleClick("#edit .primary")
		b.Shows(".toast", "Stored, but nobody goes to the destination", "A/B split")
		b.Shows("#routes", "moved.example/?utm_source=d")
		b.Shows(".heading", "new.example")
		b.Open("/")
		b.Await(browsertest.TextOf("#links .sub"), "new.example")
	})
}

func TestConsoleEditAddsNoUTMUnasked(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		u, l := signedIn(t, k, k.AdminKey), k.newLink(t)
		k.api.Patch(t, l.Code, `{"url":"m.example/?utm_source=a","rules":[{"url":"de.example","country":"DE"}]}`)
		path := "/link/edit?code=" + l.Code
		form := u.form(t, path, url.Values{"url": {"https://m.example/?utm_source=a"}, "rule_url": {"https://de.example/"}, "rule_country": {"DE"}, "title": {"New"}})
		pageSays(t, u.post(t, path, form), http.StatusSeeOther)
		equal(t, "destinations", destinationsOf(t, k.api, l.Code), "m.example/?utm_source=a de.example/")
	})
}

func TestConsoleRefusesToSetAndRemoveAPassword(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		u, l := signedIn(t, k, k.AdminKey), k.newLink(t)
		before, path := k.api.Patch(t, l.Code, `{"password":"old"}`), "/link/edit?code="+l.Code
		refused := u.post(t, path, u.form(t, path, url.Values{"url": {l.URL}, "title": {"Typed"}, "password": {"new-secret"}, "remove_password": {"on"}}))
		pageSays(t, refused, http.StatusBadRequest, `also ticked "Remove the password"`, `value="Typed"`, `name="remove_password" checked`)
		equal(t, "the page has the password", strings.Contains(refused.Body, "new-secret"), false)
		sameLink(t, "after the refusal", k.api.Get(t, l.Code), before)
	})
}

func TestConsoleCallsALinkWithoutClicksLeftUsedUp(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		u, api, _ := newConsoleTeam(t, k)
		l := rigtest.Decode[rigtest.Link](t, api.Call(t, http.MethodPost, "/v1/links", `{"url":"example.com","max_clicks":1}`), http.StatusCreated)
		equal(t, "status of the only click", k.edge.Get(t, l.Code).Status, http.StatusFound)
		for _, path := range []string{"/", "/link?code=" + l.Code} {
			pageSays(t, u.get(t, path), http.StatusOK, ">Used up</span>")
		}
		pageSays(t, signedIn(t, k, k.AdminKey).get(t, "/admin/link?url="+l.Code), http.StatusOK, ">used up</span>")
	})
}
