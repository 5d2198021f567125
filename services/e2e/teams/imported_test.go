package teams

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

// hasImported expects the first complete reply of each instance to have these imported clicks.
func (k *kurz) hasImported(t *testing.T, a api, query string, imported, counted int64) {
	t.Helper()
	for range k.REST() {
		var stats *kurzv1.Stats
		eventually.True(t, "complete stats for "+query, func() bool {
			stats = decode(t, a.get(t, "/v1/stats?"+query), new(kurzv1.Stats))
			return !stats.GetPartial()
		})
		equal(t, "imported clicks and clicks of "+query, fmt.Sprint(stats.GetImportedClicks(), stats.GetClicks()), fmt.Sprint(imported, imported+counted))
	}
}

func TestGroupsIncludeTheirImportedClicks(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		host := tm.newDomain(t)
		k.hasImported(t, tm.api, "", 0, 0)
		rows := []*kurzv1.PortableLink{
			{Code: unique("old"), Url: newURL(), Clicks: 1, Campaign: "spring"},
			{Code: unique("old"), Url: newURL(), Clicks: 20, Campaign: "spring", Domain: host},
			{Code: unique("old"), Url: newURL(), Clicks: 300},
		}
		named := func(i int) *kurzv1.Link { return &kurzv1.Link{Code: rows[i].GetCode(), Domain: rows[i].GetDomain()} }
		// The import is interrupted, resumed and repeated.
		for _, step := range []struct {
			rows int
			want int64
		}{{2, 21}, {3, 321}, {3, 321}} {
			decode(t, tm.post(t, "/v1/links:import", &kurzv1.ImportLinksRequest{Links: rows[:step.rows]}), new(kurzv1.ImportLinksResponse))
			k.hasImported(t, tm.api, "", step.want, 0)
		}
		k.edge.Get(t, rows[2].GetCode())
		tm.awaitClicks(t, named(2), 301)
		eventually.True(t, "the workspace's click", func() bool { return decode(t, tm.get(t, "/v1/stats"), new(kurzv1.Stats)).GetClicks() == 322 })
		k.hasImported(t, tm.api, "all_time=true", 321, 1)
		k.hasImported(t, tm.api, "campaign=spring", 21, 0)
		k.hasImported(t, tm.api, "domain="+host, 20, 0)
		k.hasImported(t, tm.api, "domain=sho.example", 301, 1)
		k.hasImported(t, tm.api, "from=2020-01-01T00:00:00Z&interval=month", 0, 1)
		k.hasImported(t, k.newTeam(t).api, "campaign=spring", 0, 0)
		viewer := consoletest.Join(t, k.Deployment, tm.id, unique("viewer"), "viewer")
		for query, want := range map[string]string{"": "321", "campaign=spring": "21", "domain=sho.example": "301"} {
			eventually.True(t, "the last 30 days to mention the imported clicks of "+query, func() bool {
				return strings.Contains(viewer.Get(t, "/analytics?"+query).Body, "all time also includes "+want+" clicks")
			})
		}

		tm.edit(t, named(0), `{"campaign": "autumn"}`)
		k.hasImported(t, tm.api, "campaign=autumn", 1, 0)
		tm.remove(t, named(1))
		k.hasImported(t, tm.api, "campaign=spring", 20, 0)
		linkIn(t, tm.rest.Call(t, http.MethodPost, route(named(1), ":purge"), ""))
		k.hasImported(t, tm.api, "", 301, 1)
	})
}
