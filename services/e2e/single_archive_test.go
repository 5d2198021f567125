package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/standin"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

func TestDuckDBCountsTheArchiveAsTheAPIDoes(t *testing.T) {
	t.Parallel()
	duckdb, err := standin.DuckDB()
	standintest.Check(t, err)
	dir := t.TempDir()
	query := func(sql string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), duckdb, "-init", os.DevNull, "-batch", "-csv", "-noheader", "-c", sql)
		var stderr strings.Builder
		cmd.Dir, cmd.Stderr = dir, &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v\n%s", err, &stderr)
		}
		return strings.ReplaceAll(strings.TrimSpace(string(out)), "\r", "")
	}
	doc, err := os.ReadFile("../../docs/using/archive.md")
	rigtest.Check(t, err)
	documented := regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(doc)
	if documented == nil {
		t.Fatal("docs/using/archive.md shows no query")
	}

	k, p := startSingle(t, rig.SingleOptions{BaseURL: baseURL, Args: []string{"--archive", filepath.Join(dir, "clicks")}})
	busy, calm := k.api.Create(t, rigtest.NewLink{URL: newURL(), Alias: "Busy"}), k.newLink(t)
	visit := func() {
		for range 20 {
			k.edge.Get(t, "bUSY", header("User-Agent", firefox), header("Referer", "https://news.example/item"))
		}
		k.edge.Get(t, busy.Code, header("User-Agent", "Twitterbot/1.0"))
		k.edge.Get(t, calm.Code)
	}
	visit()
	k.api.AwaitClicks(t, eventually.Timeout, busy.Code, 20, 1)
	// The kill may lose these, but then to the counters and the archive alike.
	visit()
	rigtest.Check(t, p.Kill())
	rigtest.Check(t, p.Start(t.Context()))
	visit()
	rigtest.Stop(t, p)
	archived := query(string(documented[1]))
	details := query(`SELECT DISTINCT browser, referrer, region, variant IS NULL, visitor IS NOT NULL, workspace <> '',
		day = make_timestamp(epoch_us(time))::DATE FROM 'clicks/*/*.parquet' WHERE code = 'Busy' AND NOT bot`)

	rigtest.Check(t, p.Start(t.Context()))
	var counted []string
	for _, l := range []rigtest.Link{busy, calm} {
		stats := k.api.Stats(t, l.Code, "")
		counted = append(counted, fmt.Sprintf("%s,%s,%d,%d", ownHost, l.Code, stats.Clicks, stats.BotClicks))
	}
	equal(t, "the archive's counts", archived, strings.Join(counted, "\n"))
	equal(t, "the other columns", details, "Firefox,news.example,local,true,true,true,true")
}

func TestRawClicksAreOnByDefaultAndSayWhatTheyMissedWhileOff(t *testing.T) {
	t.Parallel()
	k, p := startSingle(t, rig.SingleOptions{})
	l, clicks := k.newLink(t), 0
	// visitAfterRestart returns the filtered stats, without white space.
	visitAfterRestart := func(setting string) string {
		t.Helper()
		p.Env = append(p.Env, setting)
		rigtest.Check(t, p.Restart(t.Context()))
		k.edge.Get(t, l.Code)
		clicks++
		k.api.AwaitClicks(t, eventually.Timeout, l.Code, int64(clicks), 0)
		return strings.Join(strings.Fields(k.api.Call(t, http.MethodGet, rigtest.LinkPath(l.Code)+"/stats?referrer=direct", "").Body), "")
	}
	contains(t, "a new directory", visitAfterRestart("KURZ_ARCHIVE="), `{"name":"direct","clicks":"1"}`, `"partial":false`)
	contains(t, "under another host", visitAfterRestart("KURZ_BASE_URL=http://other.example"), `{"name":"direct","clicks":"2"}`, `"partial":false`)
	contains(t, "while off", visitAfterRestart("KURZ_ARCHIVE=off"), `"code":9`, "--archive")
	contains(t, "on again", visitAfterRestart("KURZ_ARCHIVE="), `{"name":"direct","clicks":"3"}`, `"partial":true`, "wasnoton")
}

func TestFiltersSayThatTheArchiveIsDownWhileCountingGoesOn(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "clicks")
	k, _ := startSingle(t, rig.SingleOptions{Args: []string{"--archive", dir}})
	l := k.newLink(t)
	rigtest.Check(t, os.Rename(dir, dir+".away"))
	k.edge.Get(t, l.Code)
	k.api.AwaitClicks(t, eventually.Timeout, l.Code, 1, 0)
	reply := k.api.Call(t, http.MethodGet, "/v1/stats?referrer=direct", "")
	contains(t, "the error", strings.Join(strings.Fields(reply.Body), ""), `"code":14`, `"message":"thearchiveofrawclicks`)
	rigtest.Check(t, os.Rename(dir+".away", dir))
}
