package teams

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

// misses follows the pages, and returns the URL, the visits and the alias of each path.
func (a api) misses(t *testing.T, query string) (lines []string) {
	t.Helper()
	for token, more := "", true; more; more = token != "" {
		page := decode(t, a.get(t, "/v1/misses?page_token="+token+"&"+query), new(kurzv1.ListMissesResponse))
		for _, m := range page.GetMisses() {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(m.GetDomain(), m.GetPath(), " ", m.GetVisits(), " ", m.GetAlias())))
		}
		token = page.GetNextPageToken()
	}
	return lines
}

func (a api) awaitMisses(t *testing.T, want ...string) {
	t.Helper()
	eventually.Within(t, eventually.Timeout, func() error {
		if got := a.misses(t, ""); !slices.Equal(got, want) {
			return fmt.Errorf("the unknown paths are %q, want %q", got, want)
		}
		return nil
	})
}

// miss asks the edges in turn for a path.
func (k *kurz) miss(t *testing.T, host, path string, times int) {
	t.Helper()
	for range times {
		equal(t, "status of /"+path, k.edge.Get(t, path, on(host)).Status, http.StatusNotFound)
	}
}

func TestUnknownPathsAreListedForTheirOwner(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm, guest := k.newTeam(t), k.newTeam(t)
		host, typo := tm.newDomain(t), unique("typo")
		decode(t, tm.patch(t, "/v1/domains/"+host, fmt.Sprintf(`{"shared_with":[%q]}`, guest.id)), new(kurzv1.Domain))
		tm.create(t, &newLink{Url: newURL(), Domain: host, Alias: "soon", StartsAt: timestamppb.New(time.Now().Add(time.Hour))})
		generated := tm.create(t, &newLink{Url: newURL(), Domain: host})
		// A generated code matches only as spelt, and keeps an alias from taking its other spellings.
		respelt := strings.ToLower(generated.GetCode())
		if respelt == generated.GetCode() {
			respelt = strings.ToUpper(respelt)
		}
		k.miss(t, ownHost, typo, 1)
		for path, times := range map[string]int{"sale?from=mail": 6, "SALE.": 5, "caf%C3%A9": 4, "a/b;=1+1": 3, "-x": 2, respelt: 1, "soon": 1, "sitemap.xml": 1} {
			k.miss(t, host, path, times)
		}
		all := []string{host + "/sale 6 sale", host + "/SALE. 5 SALE", host + "/caf%C3%A9 4 café", host + "/a/b;=1+1 3", host + "/-x 2 -x", host + "/" + respelt + " 1"}
		tm.awaitMisses(t, all...)
		sameList(t, "the pages of two", tm.misses(t, "page_size=2&domain="+strings.ToUpper(host)), all)
		sameList(t, "the admin's view of the workspace", k.admin.misses(t, "workspace_id="+tm.id), all)
		sameList(t, "the list of a workspace that shares the domain", guest.misses(t, ""), nil)
		eventually.True(t, "the default domain's path", func() bool {
			return slices.Contains(k.admin.misses(t, "page_size=1000"), ownHost+"/"+typo+" 1 "+typo)
		})
		for _, domain := range []string{host, ownHost, "unknown.example"} {
			refused(t, guest.get(t, "/v1/misses?domain="+domain), http.StatusNotFound, domain)
		}
		refused(t, tm.get(t, "/v1/misses?page_token=x"), http.StatusBadRequest, "page_token")

		contains(t, "the CSV", tm.get(t, "/v1/misses.csv").Body, "domain,path,visits,alias,missing_regions\n"+host+",/sale,6,sale,\n", ",/a/b;'=1+1,3,,", ",/-x,2,'-x,")
		cli := shell{t, k, tm.key.GetSecret()}
		cli.exits(0, "misses --limit 1", `^VISITS +DOMAIN +PATH +ALIAS\n6 +`+host+` +/sale +sale\nStopped after 1 path`)
		cli.exits(0, "misses --json --domain "+host, `"alias": ?"café"`)
		cli.exits(0, "misses --csv", `,/caf%C3%A9,4,café,`)
		cli.exits(2, "misses --csv --json")

		viewer := consoletest.Join(t, k.Deployment, tm.id, unique("viewer"), "viewer")
		page := viewer.Get(t, "/analytics/misses")
		pageIs(t, page, http.StatusOK, "/sale", "6 visits on "+host)
		lacks(t, "a viewer's page", page.Body, "Create link", typo)
		contains(t, "the console's CSV", viewer.Get(t, "/analytics/misses/csv").Body, ",/sale,6,")

		guest.create(t, &newLink{Url: newURL(), Domain: host, Alias: "Sale"})
		tm.remove(t, tm.create(t, &newLink{Url: newURL(), Domain: host, Alias: "café"}))
		sameList(t, "the paths that are still no links", tm.misses(t, "page_size=1"), all[3:])
	})
}

func TestUnknownPathsOutlastAnOutageAndARestart(t *testing.T) {
	options := rig.SplitOptions{Create: rig.Service{Instances: 1}, Redirect: rig.Service{Env: []string{"KURZ_ANALYTICS_ADDR="}}, Dynalite: true}
	onOwn(t, options, func(t *testing.T, k *kurz) {
		k.miss(t, ownHost, "sale", 3)
		keeper := k.Creates[0]
		if k.split() {
			keeper = k.Analytics[0]
			eventually.True(t, "a report that fails", func() bool { return strings.Contains(k.Redirects[0].Log(), "were not reported") })
		} else {
			rigtest.Stop(t, keeper)
		}
		for range 2 {
			rigtest.Check(t, keeper.Start(t.Context()))
			eventually.True(t, "an answer", func() bool { return k.admin.get(t, "/v1/misses").Status == http.StatusOK })
			k.admin.awaitMisses(t, ownHost+"/sale 3 sale")
			rigtest.Check(t, keeper.Kill())
		}
	})
}

func TestUnknownPathBecomesALinkInABrowser(t *testing.T) {
	t.Parallel()
	k := shapes[0].sharedBy(t)
	tm := k.newTeam(t)
	host, destination := tm.newDomain(t), newURL()
	k.miss(t, host, "caf%C3%A9", 2)
	k.miss(t, host, "&lt;b&gt;x", 1)
	tm.awaitMisses(t, host+"/caf%C3%A9 2 café", host+"/&lt;b&gt;x 1")

	member := consoletest.Join(t, k.Deployment, tm.id, unique("member"), "member")
	b := newPeopleTab(t, k)
	b.Open("/analytics")
	b.enterPassword(member.Email)
	b.Submit(`a[href="/analytics/misses"]`)
	b.Shows("#misses", "/caf%C3%A9", "café", "/&lt;b&gt;x")
	b.Await(`"buttons: " + document.querySelectorAll("#misses a").length`, "buttons: 1")
	b.Submit("#misses a")
	b.Fill("#url", destination)
	b.Submit("#shorten .paste button")
	b.Shows(".fresh", "ready")
	k.awaitOn(t, host, "caf%C3%A9", http.StatusFound, destination)
	sameList(t, "the paths that are left", tm.misses(t, ""), []string{host + "/&lt;b&gt;x 1"})
}
