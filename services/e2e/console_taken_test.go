package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

func TestATakenAliasPointsToTheBin(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		u, api, _ := newConsoleTeam(t, k)
		l := api.Create(t, rigtest.NewLink{URL: newURL(), Alias: unique("Gone")})
		pageSays(t, api.Call(t, http.MethodDelete, rigtest.LinkPath(l.Code), ""), http.StatusOK)
		alias := strings.ToLower(l.Code)
		shorten := func(u *consoleUser) rigtest.Response {
			return u.post(t, "/", u.form(t, "/", url.Values{"url": {newURL()}, "alias": {alias}}))
		}
		page := "/link?" + url.Values{"code": {l.Code}, "domain": {l.Domain}}.Encode()
		pageSays(t, shorten(u), http.StatusConflict, "is taken", "a deleted link", `href="`+page+`"`, `href="/bin?q=`+l.Code+`"`)
		pageSays(t, u.get(t, page), http.StatusOK, "Restore")
		pageSays(t, api.Call(t, http.MethodPost, "/v1/links", `{"url":"example.com","alias":"`+alias+`"}`), http.StatusConflict, "is taken", "from the bin")

		stranger, _, _ := newConsoleTeam(t, k)
		refused := shorten(stranger)
		pageSays(t, refused, http.StatusConflict, "is taken")
		for _, text := range []string{"deleted link", l.Code} {
			equal(t, "another workspace's page has "+text, strings.Contains(refused.Body, text), false)
		}

		pageSays(t, api.Call(t, http.MethodPost, rigtest.LinkPath(l.Code)+":purge", "{}"), http.StatusOK)
		purged := shorten(u)
		pageSays(t, purged, http.StatusConflict, "is taken", "can never be used again")
		equal(t, "a purged link is said to be in the bin", strings.Contains(purged.Body, "in the bin"), false)
	})
}
