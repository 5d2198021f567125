package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

func TestRetiredDomainKeepsItsSettingsAndItsLinksSayItIsRetired(t *testing.T) {
	onBoth(t, func(t *testing.T, k kurz) {
		u, api, key := newConsoleTeam(t, k)
		host, root, missing := unique("go")+".example", newURL(), newURL()
		pageSays(t, api.Call(t, http.MethodPost, "/v1/domains", `{"host":"`+host+`","root_redirect":"`+root+`","not_found_redirect":"`+missing+`",`+
			`"apple_app_site_association":"{}","asset_links":"[1]"}`), http.StatusCreated)
		for alias, more := range map[string]string{"now": "", "later": `,"starts_at":"2099-01-01T00:00:00Z"`, "binned": ""} {
			pageSays(t, api.Call(t, http.MethodPost, "/v1/links", `{"url":"`+newURL()+`","domain":"`+host+`","alias":"`+alias+`"`+more+`}`), http.StatusCreated)
		}
		pageSays(t, api.Call(t, http.MethodDelete, "/v1/links/binned?domain="+host, ""), http.StatusOK)
		type standing struct {
			State    string
			Disabled bool
			Retired  bool `json:"domain_retired"`
		}
		wantStates := func(retired bool, states map[string]string) {
			t.Helper()
			for alias, state := range states {
				got := rigtest.Decode[standing](t, api.Call(t, http.MethodGet, "/v1/links/"+alias+"?domain="+host, ""), http.StatusOK)
				equal(t, alias, got, standing{State: "LINK_STATE_" + state, Retired: retired})
			}
		}
		visit := func(path string) rigtest.Response { return k.edge.Get(t, path, header("Host", host)) }

		pageSays(t, k.api.Call(t, http.MethodDelete, "/v1/domains/"+host, ""), http.StatusOK)
		for _, path := range []string{"now", "later", "binned", "", "unknown"} {
			equal(t, "status of /"+path, visit(path).Status, http.StatusGone)
		}
		wantStates(true, map[string]string{"now": "DISABLED", "later": "DISABLED", "binned": "DELETED"})
		list := api.Call(t, http.MethodGet, "/v1/links", "")
		equal(t, "the list has an active link", strings.Contains(list.Body, "LINK_STATE_ACTIVE"), false)
		pageSays(t, u.get(t, "/"), http.StatusOK, "Domain retired")
		pageSays(t, u.get(t, "/link?code=now&domain="+host), http.StatusOK, "Domain retired", "answers 410")
		if len(k.Creates) == 1 {
			contains(t, "kurz list", k.cli(t, "list", "--key", key.Secret).Stdout, "disabled (domain retired)")
		}

		stranger := k.api.Call(t, http.MethodPost, "/v1/domains", `{"host":"`+host+`"}`)
		equal(t, "another workspace's attempt", stranger.Status, http.StatusConflict)
		equal(t, "the refusal has a setting", strings.Contains(stranger.Body, root), false)
		equal(t, "the bare domain after that", visit("").Status, http.StatusGone)

		pageSays(t, api.Call(t, http.MethodPost, "/v1/domains", `{"host":"`+host+`","asset_links":"[2]"}`), http.StatusCreated, root, missing, `"{}"`, "[2]")
		equal(t, "where the bare domain leads", visit("").Location(), root)
		equal(t, "where an unknown code leads", visit("unknown").Location(), missing)
		wantStates(false, map[string]string{"now": "ACTIVE", "later": "SCHEDULED", "binned": "DELETED"})
	})
}
