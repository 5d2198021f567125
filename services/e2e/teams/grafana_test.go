package teams

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

func TestGrafanaDashboardShowsKnownClicks(t *testing.T) {
	t.Parallel()
	k := shapes[0].sharedBy(t)
	tm := k.newTeam(t)
	reader := k.with(k.admin.newKey(t, tm.id, statsRead))
	checkDataSource(t, reader)

	// Infinity fails a variable that has no rows, and a query whose root is missing.
	empty := openDashboard(t, reader)
	for name := range empty.queries {
		if rows := empty.rows(t, name); strings.HasPrefix(name, "$") && len(rows) == 0 {
			t.Errorf("%s has no rows in a new workspace", name)
		}
	}

	const spring = "spring & summer"
	host, variant := tm.newDomain(t), newURL()
	sale := tm.create(t, &newLink{Url: newURL(), Campaign: spring, Tags: []string{"mail"}, TrackConversions: true})
	poster := tm.create(t, &newLink{Url: newURL(), Campaign: "autumn", Domain: host, Variants: []*kurzv1.Variant{{Url: variant, Weight: 1}}})
	german := rigtest.Header{Name: "Cf-Ipcountry", Value: "DE"}
	k.visit(t, sale, 2, iPhone, german, rigtest.Header{Name: "Referer", Value: "https://news.example/"})
	k.visit(t, sale, 1, previewers[0])
	k.visit(t, poster, 1, iPhone, german)
	k.visit(t, poster, 1, windows)
	k.miss(t, host, "typo", 4)
	arrival, err := url.Parse(k.edge.Get(t, sale.GetCode(), iPhone, german).Location())
	rigtest.Check(t, err)
	for _, order := range []string{"1", "2"} {
		decode(t, k.admin.post(t, "/v1/conversions", &kurzv1.CreateConversionRequest{
			WorkspaceId: tm.id, ClickId: arrival.Query().Get("kurz_id"), Name: "sale", ExternalId: order, Amount: 1999, Currency: "EUR",
		}), new(kurzv1.Conversion))
	}

	view := openDashboard(t, reader)
	want := map[string][]string{
		"Totals": {"5,2,1"}, "Conversions": {"2,0.2"}, "Conversions by name": {"sale,2"}, "Revenue": {"EUR,3998"},
		"Top links": {sale.GetCode() + ",,3", poster.GetCode() + "," + host + ",2"}, "Campaigns": {spring + ",3", "autumn,2"},
		"Countries": {"DE,4", "unknown,1"}, "Referrers": {"direct,3", "news.example,2"}, "Variants": {"unknown,3", variant + ",2"},
		"Browsers": {"Safari,4", "Firefox,1"}, "Systems": {"ios,4", "windows,1"}, "Devices": {"mobile,4", "desktop,1"},
		"Unknown paths": {host + ",/typo,4"}, "Notes on these figures": nil, "Regions that did not answer": nil,
		"$campaign": {spring, "autumn"}, "$domain": {ownHost, host},
	}
	for name, rows := range want {
		view.await(t, name, rows...)
	}
	const series = "Clicks over time"
	sameList(t, "the queries", slices.Sorted(maps.Keys(view.queries)), slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(want)), series))))

	const day = 24 * time.Hour
	view.variables["__timezone"] = "Asia/Kolkata"
	for length, bucket := range map[time.Duration]time.Duration{6 * time.Hour: time.Minute, 14 * day: time.Hour, 730 * day: day, 3000 * day: 7 * day} {
		view.from = view.to.Add(-length)
		rows := view.rows(t, series)
		var clicks, bots int
		for _, row := range rows {
			var c, b int
			_, counts, _ := strings.Cut(row, ",")
			_, err := fmt.Sscanf(counts, "%d,%d", &c, &b)
			rigtest.Check(t, err)
			clicks, bots = clicks+c, bots+b
		}
		if extra := len(rows) - int(length/bucket); clicks != 5 || bots != 1 || extra < 0 || extra > 2 || bucket >= day && !strings.Contains(rows[0], "T18:30:00Z") {
			t.Errorf("%v has %d clicks and %d bots in %d buckets from %s", length, clicks, bots, len(rows), rows[0])
		}
	}

	// Every panel of stats follows the time range and each variable.
	for name, q := range view.queries {
		for _, p := range view.queries["Totals"].Options.Params {
			if q.URL == "/v1/stats" && name[0] != '$' && p.Key != "interval" && !slices.Contains(q.Options.Params, p) {
				t.Errorf("%s lacks the parameter %v", name, p)
			}
		}
	}
	for _, choice := range []struct{ variable, value, totals string }{
		{"campaign", spring, "3,1,1"},
		{"domain", host, "2,2,0"},
		{"tag", "mail", "3,1,1"},
		{"country", "DE", "4,1,0"},
		{"referrer", "news.example", "2,1,0"},
		{"browser", "Firefox", "1,1,0"},
		{"system", "ios", "4,1,0"},
		{"device", "desktop", "1,1,0"},
	} {
		narrowed := openDashboard(t, reader)
		narrowed.variables[choice.variable] = choice.value
		narrowed.await(t, "Totals", choice.totals)
	}
	view.from, view.to = view.to.Add(-2*day), view.to.Add(-day)
	sameList(t, "the totals of yesterday", view.rows(t, "Totals"), []string{"0,0,0"})
}

func (v dashboardView) await(t *testing.T, name string, want ...string) {
	t.Helper()
	eventually.Within(t, eventually.Timeout, func() error {
		if got := v.rows(t, name); !slices.Equal(got, want) {
			return fmt.Errorf("%s with %q shows %q, want %q", name, v.variables, got, want)
		}
		return nil
	})
}

// checkDataSource requires that the example keeps the key secret, and that the key passes its health check.
func checkDataSource(t *testing.T, reader api) {
	t.Helper()
	var file struct {
		Datasources []struct {
			Type  string
			Plain struct {
				Auth   string `yaml:"auth_method"`
				Health string `yaml:"customHealthCheckUrl"`
			} `yaml:"jsonData"`
			Secret struct {
				Token string `yaml:"bearerToken"`
			} `yaml:"secureJsonData"`
		}
	}
	rigtest.Check(t, yaml.Unmarshal(grafanaFile(t, "datasource.yaml"), &file))
	source := file.Datasources[0]
	equal(t, "the data source's key", source.Plain.Auth+" "+source.Secret.Token, "bearerToken ${KURZ_STATS_KEY}")
	equal(t, "status of the health check", reader.get(t, source.Plain.Health).Status, http.StatusOK)
	contains(t, "the dashboard", string(grafanaFile(t, "dashboard.json")), fmt.Sprintf(`"query": %q`, source.Type))
}
