package e2e_test

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

const allScopes = `"links:read","links:write","stats:read","workspace:admin"`

var shownOnce = regexp.MustCompile(`<code id="fresh">([^<]+)</code>`)

// form returns a page's hidden fields, with fields added.
func (u *consoleUser) form(t *testing.T, page string, fields url.Values) url.Values {
	t.Helper()
	form := hiddenFields(u.get(t, page))
	maps.Copy(form, fields)
	return form
}

// repeat sends a form four times at once and then once more, over all instances. Every answer must be a success.
func (u *consoleUser) repeat(t *testing.T, path string, form url.Values) []rigtest.Response {
	t.Helper()
	form.Set("csrf", u.csrf)
	answers := append(race(t, 4, func(int) (rigtest.Response, error) {
		return u.site.Do(t.Context(), http.MethodPost, path, form.Encode(), header("Cookie", u.cookie), header("Content-Type", "application/x-www-form-urlencoded"))
	}), u.post(t, path, form))
	for _, answer := range answers {
		equal(t, "status of a repeated POST "+path, answer.Status, http.StatusSeeOther)
	}
	return answers
}

// shown follows each answer, and returns the one secret or short link that all of them show.
func (u *consoleUser) shown(t *testing.T, answers []rigtest.Response) (value string) {
	t.Helper()
	for _, answer := range answers {
		notice, _, _ := strings.Cut(answer.Header.Get("Set-Cookie"), ";")
		page := (&consoleUser{site: u.site, cookie: u.cookie + "; " + notice}).get(t, answer.Location())
		match := shownOnce.FindStringSubmatch(page.Body)
		if match == nil || value != "" && match[1] != value {
			t.Fatalf("one answer shows %q, and another %q", value, match)
		}
		value = match[1]
	}
	return value
}

type settingsLists struct{ Keys, Webhooks, Domains []struct{ ID string } }

func listSettings(t *testing.T, api *rigtest.REST, path string) settingsLists {
	t.Helper()
	return rigtest.Decode[settingsLists](t, api.Call(t, http.MethodGet, path, ""), http.StatusOK)
}

func newConsoleTeam(t *testing.T, k kurz) (*consoleUser, *rigtest.REST, issuedKey) {
	t.Helper()
	key := keyInNewWorkspace(t, k, allScopes)
	return signedIn(t, k, key.Secret), rigtest.NewREST(key.Secret, k.REST()...), key
}

func TestConsoleKeyFormsAreSafeToSendTwice(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		u, api, own := newConsoleTeam(t, k)
		fields := url.Values{"name": {"Twice"}, "scopes": {"links:read"}}
		form := u.form(t, "/settings/keys", fields)
		secret := u.shown(t, u.repeat(t, "/settings/keys", form))
		keys := listSettings(t, api, "/v1/keys").Keys
		equal(t, "keys, with the one that signed in", len(keys), 2)
		pageSays(t, rigtest.NewREST(secret, k.REST()...).Call(t, http.MethodGet, "/v1/caller", ""), http.StatusOK, keys[1].ID)

		u.repeat(t, "/settings/keys/revoke", url.Values{"id": {keys[1].ID}})
		late := u.post(t, "/settings/keys", form)
		pageSays(t, late, http.StatusConflict, "has since been revoked")
		equal(t, "keys after a late repeat", len(listSettings(t, api, "/v1/keys").Keys), 1)
		form.Set("nonce", hiddenFields(late).Get("nonce"))
		next := u.shown(t, []rigtest.Response{u.post(t, "/settings/keys", form)})
		equal(t, "a new form gives the old secret", next == secret, false)

		pageSays(t, anonymous(k).post(t, "/settings/keys/revoke", url.Values{"id": {own.ID}}), http.StatusUnauthorized, "nothing was changed")
		revokeOwn := "/settings/keys/revoke?id=" + own.ID
		pageSays(t, u.get(t, "/settings/keys"), http.StatusOK, `action="`+revokeOwn+`"`)
		u.repeat(t, revokeOwn, url.Values{"id": {own.ID}})
		pageSays(t, u.get(t, "/settings/keys"), http.StatusUnauthorized)
	})
}

func TestConsoleWebhookFormsAreSafeToSendTwice(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		u, api, _ := newConsoleTeam(t, k)
		// The workspace gets no links, so nothing is ever sent to this URL.
		fields := url.Values{"url": {"https://hooks.example/kurz"}, "events": {"link.blocked"}}
		first := u.shown(t, u.repeat(t, "/settings/webhooks", u.form(t, "/settings/webhooks", fields)))
		equal(t, "webhooks of one form", len(listSettings(t, api, "/v1/webhooks").Webhooks), 1)
		second := u.shown(t, u.repeat(t, "/settings/webhooks", u.form(t, "/settings/webhooks", fields)))
		hooks := listSettings(t, api, "/v1/webhooks").Webhooks
		equal(t, "webhooks of two forms", len(hooks), 2)
		equal(t, "two webhooks share a secret", first == second, false)

		u.repeat(t, "/settings/webhook/delete", url.Values{"id": {hooks[0].ID}})
		equal(t, "webhooks after a delete", len(listSettings(t, api, "/v1/webhooks").Webhooks), 1)
	})
}

func TestConsoleDomainFormsAreSafeToSendTwice(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		u, api, _ := newConsoleTeam(t, k)
		admin, host := signedIn(t, k, k.AdminKey), unique("go")+".example"
		fields, edit := url.Values{"host": {strings.ToUpper(host)}}, "/settings/domain?host="+host
		u.repeat(t, "/settings/domains", u.form(t, "/settings/domains", fields))
		equal(t, "domains, with the default one", len(listSettings(t, api, "/v1/domains").Domains), 2)
		for _, user := range []*consoleUser{u, admin} {
			pageSays(t, user.post(t, "/settings/domains", user.form(t, "/settings/domains", fields)), http.StatusConflict, "already")
		}
		pageSays(t, admin.post(t, "/settings/domains", url.Values{"host": {ownHost}}), http.StatusConflict, "already")

		u.repeat(t, edit, u.form(t, edit, url.Values{"root_redirect": {"Example.com"}}))
		pageSays(t, u.get(t, edit), http.StatusOK, `value="https://example.com/"`)
		admin.repeat(t, "/settings/domain/retire", url.Values{"host": {host}})
	})
}

func TestConsoleLinkFormsAreSafeToSendTwice(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		u, api, _ := newConsoleTeam(t, k)
		alias := unique("twice")
		short := u.shown(t, u.repeat(t, "/", u.form(t, "/", url.Values{"url": {newURL()}, "alias": {alias}})))
		equal(t, "the short link", short, api.Get(t, alias).ShortURL)

		// Nearly every value here is stored in another spelling.
		edit := "/link/edit?code=" + alias
		u.repeat(t, edit, u.form(t, edit, url.Values{
			"url": {"Example.com"}, "utm_source": {"a b"}, "title": {" New "}, "tags": {"b,a,b"}, "password": {"sesame"}, "max_clicks": {"07"},
			"starts_at": {"2098-01-02T03:04"}, "expires_at": {"2099-01-02T03:04"}, "forward_query": {"on"},
			"rule_url": {"example.de"}, "rule_country": {"uk"}, "rule_language": {"pt_BR"}, "rule_system": {"iOS"},
			"variant_url": {"a.example", "b.example"}, "variant_weight": {"", "2"},
		}))
		equal(t, "version after one edit", api.Get(t, alias).Version, 2)

		for i, action := range []string{"disable", "enable", "delete", "restore"} {
			u.repeat(t, "/link/"+action+"?code="+alias, url.Values{})
			equal(t, "version after "+action, api.Get(t, alias).Version, int64(3+i))
		}
	})
}

func TestConsoleSignInAndOutAreSafeToSendTwice(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		for _, answer := range anonymous(k).repeat(t, "/sign-in", url.Values{"key": {k.AdminKey}}) {
			u := anonymous(k)
			u.keep(t, answer)
			pageSays(t, u.get(t, "/settings/domains"), http.StatusOK)
			u.repeat(t, "/sign-out", url.Values{})
			pageSays(t, u.get(t, "/settings/domains"), http.StatusUnauthorized)
		}
		pageSays(t, anonymous(k).post(t, "/sign-out", url.Values{}), http.StatusSeeOther)
	})
}

func TestConsoleImportIsSafeToSendTwice(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		u, _, _ := newConsoleTeam(t, k)
		part := func(disposition, content string) string {
			return "--b\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n"
		}
		body := part(`name="csrf"`, u.csrf) + part(`name="action"`, "import") + part(`name="file"; filename="a.csv"`, "url\n"+newURL()+"\n") + "--b--\r\n"
		imported := 0
		for _, answer := range race(t, 2, func(int) (rigtest.Response, error) {
			return u.site.Do(t.Context(), http.MethodPost, "/import", body, header("Cookie", u.cookie), header("Content-Type", "multipart/form-data; boundary=b"))
		}) {
			pageSays(t, answer, http.StatusOK, "Import finished", `id="refused">0<`)
			imported += strings.Count(answer.Body, `id="imported">1<`)
		}
		equal(t, "uploads that stored the link", imported, 1)
	})
}
