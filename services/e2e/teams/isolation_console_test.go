package teams

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

// consoleRoutes lists every route. A test of the console's own package keeps it complete.
const consoleRoutes = "../../create/internal/frontend/console/testdata/routes.txt"

// pageRequest is a valid request to the console that is aimed at a target.
type pageRequest struct {
	// least is the weakest caller who may make it, where the links belong to somebody else.
	least rank
	// route is the pattern of the route. query and form are URL-encoded.
	route, query, form string
	// status is what an allowed caller gets. Zero means a page or a redirect.
	status int
}

// pageRequestsAt has a request for each route, in an order in which a server admin could make them all.
func pageRequestsAt(v target) []pageRequest {
	link, host := "code="+v.branded+"&domain="+v.domain, "host="+v.domain
	workspace, member := "id="+v.workspace, "id="+v.member
	selected := "link=" + v.domain + "/" + v.branded
	return []pageRequest{
		{rankAnybody, "GET /assets/{name}", "", "", http.StatusNotFound},
		{rankAnybody, "GET /favicon.ico", "", "", 0},
		{rankAnybody, "GET /settings", "", "", 0},
		{rankAnybody, "GET /reference", "", "", 0},
		{rankAnybody, "GET /sign-in", "", "", 0},
		{rankAnybody, "POST /sign-in", "", "key=" + v.key, http.StatusUnauthorized},
		{rankAnybody, "GET /sign-in/oidc", "", "", http.StatusNotFound},
		{rankAnybody, "GET /sign-in/oidc/callback", "", "", http.StatusNotFound},
		// An invitation's id is not its token.
		{rankAnybody, "GET /invitation", "token=" + v.invitation, "", http.StatusNotFound},
		{rankAnybody, "POST /invitation", "token=" + v.invitation, "email=nobody@example.com", http.StatusNotFound},
		{rankAnybody, "/shared/", "", "", http.StatusNotFound},
		{rankViewer, "POST /invitation/join", "token=" + v.invitation, "", http.StatusNotFound},
		{rankViewer, "GET /sign-in/once", "token=" + v.key, "", 0},

		{rankViewer, "GET /{$}", "q=" + v.code, "", 0},
		{rankViewer, "GET /bin", "q=" + v.domain + "/" + v.branded, "", 0},
		{rankViewer, "GET /tags", "", "", 0},
		{rankViewer, "GET /link", link, "", 0},
		{rankViewer, "GET /link/qr", link, "", 0},
		{rankViewer, "GET /analytics", "", "", 0},
		{rankViewer, "GET /analytics/clicks", link, "", 0},
		{rankViewer, "GET /analytics/clicks/csv", link, "", 0},
		{rankViewer, "GET /analytics/csv", link, "", 0},
		{rankViewer, "GET /analytics/live", link, "", 0},
		{rankViewer, "GET /analytics/misses", "", "", 0},
		{rankViewer, "GET /analytics/misses/csv", "", "", 0},
		{rankViewer, "GET /reports", link, "", 0},
		{rankMember, "POST /reports", link, "", 0},
		{rankEditor, "POST /reports/revoke", "", "id=" + v.report, 0},
		{rankViewer, "GET /import", "", "", 0},
		{rankViewer, "GET /export", "format=csv", "", 0},
		{rankMember, "POST /{$}", "", "url=example.com&domain=" + v.domain, 0},
		{rankMember, "POST /import", "", "url\nhttps://example.com/imported\n", 0},
		{rankEditor, "GET /link/edit", link, "", 0},
		{rankEditor, "POST /link/edit", link, "version=1&url=example.com&redirect_status=302", 0},
		{rankEditor, "POST /link/disable", link, "", 0},
		{rankEditor, "POST /link/enable", link, "", 0},
		{rankEditor, "POST /link/delete", link, "", 0},
		{rankEditor, "POST /link/restore", link, "", 0},
		// A member is refused by row, on a page that is no error. TestConsoleChangesLinksInBulk covers that.
		{rankMember, "GET /bulk", "do=delete&all=on", "", 0},
		{rankEditor, "POST /bulk", "", "do=hand-on&new_owner=" + v.heir + "&" + selected, 0},
		{rankAdmin, "POST /bulk", "", "do=purge&stage=confirmed&" + selected, 0},

		{rankViewer, "GET /account", "", "", 0},
		{rankViewer, "POST /account", "", "name=Renamed", 0},
		{rankViewer, "GET /account/sessions", "", "", 0},
		{rankViewer, "POST /account/sessions/end", "", "", 0},
		{rankViewer, "GET /account/keys", "", "", 0},
		{rankViewer, "POST /account/keys", "", "name=mine&scopes=links:read", 0},
		{rankViewer, "POST /account/keys/revoke", "", "id=key_none", http.StatusNotFound},
		{rankViewer, "GET /account/erase", member, "", 0},
		{rankViewer, "POST /account/erase", member, "confirm=another@example.com", http.StatusBadRequest},

		{rankAdmin, "GET /settings/members", "", "", 0},
		{rankAdmin, "POST /settings/members", "", "email=invited@example.com&role=admin", 0},
		{rankAdmin, "POST /settings/invitation/revoke", "", "id=" + v.invitation, 0},
		{rankAdmin, "GET /settings/member", member, "", 0},
		{rankAdmin, "POST /settings/member", member + "&change=role", "role=editor", 0},
		{rankAdmin, "POST /settings/member", member + "&change=password", "", 0},
		{rankAdmin, "POST /settings/member", member + "&change=links", "heir=" + v.heir, 0},
		{rankAdmin, "POST /settings/member", member + "&change=remove", "", 0},
		{rankAdmin, "GET /settings/keys", "", "", 0},
		{rankAdmin, "POST /settings/keys", "", "name=shared&scopes=links:read&for_workspace=on", 0},
		{rankAdmin, "POST /settings/keys/revoke", "id=" + v.key, "id=" + v.key, 0},
		{rankAdmin, "GET /settings/domains", "", "", 0},
		{rankAdmin, "POST /settings/domains", "", host + "&listed=" + v.domain, http.StatusConflict},
		{rankAdmin, "GET /settings/domain", host, "", 0},
		{rankAdmin, "POST /settings/domain", host, "root_redirect=https://example.com/", 0},
		{rankAdmin, "POST /settings/domain/default", host, "", 0},
		{rankAdmin, "POST /settings/domain/share", host, "shared_with=" + v.partner, 0},
		{rankAdmin, "POST /settings/domain/unshare", host + "&with=" + v.partner, "", 0},
		{rankAdmin, "GET /settings/webhooks", "", "", 0},
		{rankAdmin, "GET /settings/webhook", "id=" + v.webhook, "", 0},
		{rankAdmin, "POST /settings/webhook/delete", "", "id=" + v.webhook, 0},
		{rankAdmin, "POST /settings/webhooks", "", "events=link.blocked&url=http://127.0.0.1:1/", 0},
		{rankAdmin, "GET /settings/audit", link, "", 0},

		{rankServerAdmin, "GET /first-account", "", "", 0},
		{rankServerAdmin, "POST /first-account", "", "name=Second&email=second@example.com&password=" + url.QueryEscape(consoletest.Password), http.StatusBadRequest},
		{rankServerAdmin, "GET /admin", "", "", 0},
		{rankServerAdmin, "POST /admin", "", "name=another", 0},
		{rankServerAdmin, "GET /admin/workspace", workspace, "", 0},
		{rankServerAdmin, "POST /admin/workspace", workspace, "name=renamed", 0},
		{rankServerAdmin, "POST /admin/workspace/suspend", workspace, "", 0},
		{rankServerAdmin, "POST /admin/workspace/resume", workspace, "", 0},
		{rankServerAdmin, "GET /admin/people", "", "", 0},
		{rankServerAdmin, "POST /admin/people/promote", "id=" + v.heir, "", 0},
		{rankServerAdmin, "POST /admin/people/demote", "id=" + v.heir, "", 0},
		{rankServerAdmin, "GET /admin/link", "url=" + v.domain + "/" + v.branded, "", 0},
		{rankServerAdmin, "POST /admin/link/block", link, "reason=spam", 0},
		{rankServerAdmin, "POST /admin/link/unblock", link, "", 0},
		{rankServerAdmin, "GET /admin/domains", "", "", 0},
		{rankServerAdmin, "POST /admin/domain/retire", host, "", 0},
		{rankServerAdmin, "POST /admin/domain/reactivate", host + "&owner=" + v.workspace, "", 0},
		{rankServerAdmin, "POST /settings/domain/retire", "", host, 0},
		{rankServerAdmin, "GET /admin/key", "", "", 0},
		{rankServerAdmin, "POST /admin/key", "", "secret=" + url.QueryEscape(v.adminKey), 0},

		{rankAdmin, "GET /link/purge", link, "", 0},
		{rankAdmin, "POST /link/purge", link, "", 0},
		{rankServerAdmin, "GET /admin/people/erase", member, "", 0},
		{rankServerAdmin, "POST /admin/people/erase", member, "confirm=another@example.com", http.StatusBadRequest},
		{rankServerAdmin, "GET /admin/workspace/erase", workspace, "", 0},
		// The name is right, but the workspace is not suspended.
		{rankServerAdmin, "POST /admin/workspace/erase", workspace, "confirm=renamed", http.StatusBadRequest},

		{rankAnybody, "POST /sign-out", "", "", 0},
	}
}

func (p pageRequest) String() string { return p.route + " " + p.query }

// send makes the request in the workspace whose id ends the CSRF token. A POST sends the token, and a GET
// names the workspace in its query.
func (p pageRequest) send(t *testing.T, b *consoletest.Browser, token string) rigtest.Response {
	t.Helper()
	method, path, named := strings.Cut(strings.TrimSuffix(p.route, "{$}"), " ")
	if !named {
		method, path = http.MethodGet, p.route
	}
	_, workspace, _ := strings.Cut(token, ".")
	switch target := path + "?" + p.query; {
	case path == "/analytics/live":
		return b.Head(t, target+"&workspace="+workspace)
	case method == http.MethodGet:
		return b.Get(t, target+"&workspace="+workspace)
	case path == "/import":
		return b.Upload(t, target, token, p.form)
	default:
		form, err := url.ParseQuery(p.form)
		rigtest.Check(t, err)
		form.Set("csrf", token)
		return b.Post(t, target, form)
	}
}

func TestEveryConsoleRouteHasAnIsolationCase(t *testing.T) {
	listed, err := os.ReadFile(consoleRoutes)
	rigtest.Check(t, err)
	var covered []string
	for _, p := range pageRequestsAt(target{}) {
		covered = append(covered, p.route)
	}
	slices.Sort(covered)
	equal(t, "the routes in pageRequestsAt", strings.Join(slices.Compact(covered), "\n")+"\n", string(listed))
}

func TestEveryConsoleRouteFollowsTheRoles(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		for role := rankViewer; role <= rankServerAdmin; role++ {
			t.Run(role.String(), func(t *testing.T) {
				v := k.newVictim(t)
				user := k.colleague(t, v.team, min(role, rankAdmin).String())
				user.Headers = k.stranger().Headers
				if role == rankServerAdmin {
					k.promote(t, user)
				}
				followsRole(t, v, user, role)
			})
		}
	})
}

// promote makes p a server admin, and waits until every instance knows that.
func (k *kurz) promote(t *testing.T, p consoletest.Person) {
	t.Helper()
	decode(t, k.admin.patch(t, "/v1/users/"+p.ID, `{"admin": true}`), new(kurzv1.User))
	for _, addr := range k.REST() {
		eventually.True(t, "the new role", func() bool { return p.At(addr).Get(t, "/admin/key").Status == http.StatusOK })
	}
}

func followsRole(t *testing.T, v victim, user consoletest.Person, role rank) {
	token, before, requests := user.CSRFToken(t), v.state(t), pageRequestsAt(v.target)
	for _, p := range requests {
		if role < p.least {
			equal(t, "status of "+p.String(), p.send(t, user.Browser, token).Status, http.StatusForbidden)
		}
	}
	if role < rankAdmin {
		others := pageRequest{route: "POST /account/keys/revoke", form: "id=" + v.key.GetId()}
		equal(t, "revoking a key of the workspace", others.send(t, user.Browser, token).Status, http.StatusNotFound)
	}
	v.isUnchanged(t, before)
	for _, p := range requests {
		if role < p.least {
			continue
		}
		if got := p.send(t, user.Browser, token); p.status == 0 && got.Status >= http.StatusBadRequest || p.status != 0 && got.Status != p.status {
			t.Errorf("%s gave %d: %.500s", p, got.Status, consoletest.Text(got))
		}
	}
}

func TestEveryConsoleRouteKeepsWorkspacesApart(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		v, outsider, signedOut := k.newVictim(t), k.colleague(t, k.newTeam(t), "admin"), k.stranger()
		outsider.Headers = k.stranger().Headers
		own := outsider.CSRFToken(t)
		secret, _, _ := strings.Cut(own, ".")
		victims, before := secret+"."+v.id, v.state(t)
		hidden := func(p pageRequest, who string, got rigtest.Response) {
			t.Helper()
			lacks(t, p.String()+" by "+who, fmt.Sprint(got.Header, got.Body), v.private...)
		}
		for _, p := range pageRequestsAt(v.target) {
			got := p.send(t, signedOut, victims)
			hidden(p, "somebody who is signed out", got)
			// The home page offers to sign in, with no error.
			if p.least > rankAnybody && p.route != "GET /{$}" {
				equal(t, "status of "+p.String()+" when signed out", got.Status, http.StatusUnauthorized)
			}

			got = p.send(t, outsider.Browser, victims)
			hidden(p, "an outsider who names the workspace", got)
			if p.least > rankAnybody && p.route != "GET /sign-in/once" {
				equal(t, "status of "+p.String()+" for an outsider who names the workspace", got.Status, http.StatusNotFound)
			}
			hidden(p, "an outsider", p.send(t, outsider.Browser, own))
		}
		v.isUnchanged(t, before)
	})
}
