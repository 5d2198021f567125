package rawclicks

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/testenv/standin"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

// breakdowns has the SQL for each dimension, and some names to filter by.
var breakdowns = []struct {
	dimension clickstats.Dimension
	sql       string
	names     []string
}{
	{clickstats.Referrer, "referrer", []string{"direct", "News.example"}},
	{clickstats.Country, "country", []string{"de", "FR", "unknown"}},
	{clickstats.Browser, "browser", []string{"firefox", "Safari", "unknown"}},
	{clickstats.System, "system", []string{"ios", "Linux", "unknown"}},
	{clickstats.Device, "device", []string{"mobile", "desktop"}},
	{clickstats.Variant, "variant", []string{"https://a.example/", "unknown"}},
	{clickstats.Region, "region", []string{"north"}},
	{clickstats.Campaign, "campaign", nil},
	{clickstats.Link, "link", nil},
}

// randomQuery returns a query, and the same as a condition in SQL.
func randomQuery(random *rand.Rand) (q Query, sql string) {
	q.Links = clickquery.Links{Kind: clickquery.Kind(random.IntN(int(clickquery.OneLink) + 1)), Workspace: pick(random, "w0", "w1", "w1", "w2")}
	sql = fmt.Sprintf("workspace = '%s'", q.Links.Workspace)
	switch q.Links.Kind {
	case clickquery.Workspace:
	case clickquery.Campaign:
		q.Links.Name = pick(random, "spring", "früh")
		sql += fmt.Sprintf(" AND campaign = '%s'", q.Links.Name)
	case clickquery.Domain:
		q.Links.Name = pick(random, "", "go.example")
		sql += fmt.Sprintf(" AND starts_with(link, '%s/')", q.Links.Name)
	case clickquery.List, clickquery.OneLink:
		var names []string
		for len(names) == 0 || q.Links.Kind == clickquery.List && len(names) < 20 {
			ref := randomLink(random)
			q.Links.Refs, names = append(q.Links.Refs, ref), append(names, clickstats.LinkName(ref))
		}
		sql += " AND link IN ('" + strings.Join(names, "', '") + "')"
	}
	for _, b := range breakdowns {
		if b.names == nil || random.IntN(4) > 0 {
			continue
		}
		name := pick(random, b.names...)
		q.Filter = append(q.Filter, clickquery.Condition{Dimension: b.dimension, Name: name})
		switch {
		case name == "unknown" || name == "direct":
			sql += " AND " + b.sql + " IS NULL"
		case b.dimension == clickstats.Variant:
			sql += fmt.Sprintf(" AND variant = '%s'", name)
		default:
			sql += fmt.Sprintf(" AND %s ILIKE '%s'", b.sql, name)
		}
	}
	if q.To = math.MaxInt64; random.IntN(2) == 0 {
		q.From = midnight.UnixMilli() - random.Int64N(20*3600_000)
		q.To = q.From + random.Int64N(30*3600_000)
	}
	return q, sql + fmt.Sprintf(" AND ms >= %d AND ms < %d", q.From, q.To)
}

// linesOf returns what the test's SQL gives for the query with that number.
func linesOf(number int, tally *clickstats.Tally) []string {
	report := tally.Report(clickstats.Span{To: math.MaxInt64})
	lines := []string{fmt.Sprintf("%d,visitors,all,%d", number, report.Audience.Visitors())}
	for _, b := range report.Buckets {
		lines = append(lines, fmt.Sprintf("%d,minute %d,%d,%d", number, b.Start, b.Counts.Clicks, b.Counts.Bots))
	}
	for _, b := range breakdowns {
		shares, _, _ := report.Audience.Shares(b.dimension)
		for _, s := range shares {
			lines = append(lines, fmt.Sprintf("%d,%s,%s,%d", number, b.sql, s.Name, s.Clicks))
		}
	}
	return lines
}

func TestRandomQueriesAgreeWithDuckDB(t *testing.T) {
	duckdb, err := standin.DuckDB()
	standintest.Check(t, err)
	random, r := rand.New(rand.NewPCG(16, 1)), newRegion(t, "north")
	// Each day's first file has several row groups. The last clicks are asked about while they are staged.
	r.stage(t, randomClicks(random, 70_000))
	r.flush(t)
	r.stage(t, randomClicks(random, 5000))

	var got []string
	var script strings.Builder
	fmt.Fprintf(&script, `CREATE TABLE clicks AS SELECT *, epoch_ms(time) AS ms, replace(domain, '%s', '') || '/' || code AS link FROM '%s';`,
		defaultHost, filepath.Join(r.dir, "day=*", "*.parquet"))
	for number := range 40 {
		q, where := randomQuery(random)
		tally, _, err := r.Tally(t.Context(), q)
		check(t, err)
		got = append(got, linesOf(number, tally)...)
		fmt.Fprintf(&script, `
			CREATE OR REPLACE TABLE chosen AS FROM clicks WHERE %[2]s;
			SELECT %[1]d, 'visitors', 'all', count(DISTINCT visitor) FROM chosen WHERE NOT bot;
			SELECT %[1]d, 'minute ' || ms // 60000 AS m, count(*) FILTER (NOT bot), count(*) FILTER (bot) FROM chosen GROUP BY m;
			SELECT %[1]d, dimension, name, count(*) FROM (UNPIVOT (FROM chosen WHERE NOT bot)
				ON referrer, country, browser, system, device, variant, region, campaign, link INTO NAME dimension VALUE name) GROUP BY dimension, name;`,
			number, where)
	}
	r.flush(t)

	cmd := exec.CommandContext(t.Context(), duckdb, "-init", os.DevNull, "-batch", "-bail", "-list", "-separator", ",", "-noheader")
	cmd.Stdin = strings.NewReader(script.String())
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%.2000s", err, out)
	}
	want := strings.Split(strings.ReplaceAll(strings.TrimSpace(string(out)), "\r", ""), "\n")
	slices.Sort(got)
	slices.Sort(want)
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("the first difference is %q, where DuckDB has %q", got[i], want[i])
		}
	}
	if len(got) != len(want) || len(got) < 10_000 {
		t.Errorf("there are %d lines, and DuckDB has %d", len(got), len(want))
	}
}
