package teams

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

// infinityQuery is a query of Grafana's Infinity data source.
type infinityQuery struct {
	Type, Source, Parser, URL string
	Options                   struct {
		Method string
		Params []struct{ Key, Value string }
	} `json:"url_options"`
	Root    string `json:"root_selector"`
	Columns []struct{ Selector, Text, Type string }
}

// dashboardView is the dashboard as somebody has set it.
type dashboardView struct {
	api api
	// queries has each panel's by its title, and each variable's by its name after a dollar sign.
	queries map[string]infinityQuery
	// variables has their values, also for those that Grafana defines.
	variables map[string]string
	from, to  time.Time
}

func grafanaFile(t *testing.T, name string) []byte {
	t.Helper()
	root, err := rig.Root()
	rigtest.Check(t, err)
	data, err := os.ReadFile(filepath.Join(root, "deploy", "grafana", name))
	rigtest.Check(t, err)
	return data
}

// openDashboard returns the view of the last 30 days, with each variable at its default.
func openDashboard(t *testing.T, a api) dashboardView {
	t.Helper()
	var file struct {
		Panels []struct {
			Title   string
			Targets []infinityQuery
		}
		Templating struct {
			List []struct {
				Name, Type, AllValue string
				Query                json.RawMessage
			}
		}
	}
	rigtest.Check(t, json.Unmarshal(grafanaFile(t, "dashboard.json"), &file))
	// This is how Grafana spells UTC.
	v := dashboardView{api: a, queries: map[string]infinityQuery{}, variables: map[string]string{"__timezone": "utc"}, to: time.Now()}
	v.from = v.to.AddDate(0, 0, -30)
	for _, p := range file.Panels {
		if _, taken := v.queries[p.Title]; taken || len(p.Targets) != 1 {
			t.Fatalf("the panel %q needs a title of its own, and one query", p.Title)
		}
		v.queries[p.Title] = p.Targets[0]
	}
	for _, variable := range file.Templating.List {
		v.variables[variable.Name] = variable.AllValue
		if variable.Type == "query" {
			var query struct{ InfinityQuery infinityQuery }
			rigtest.Check(t, json.Unmarshal(variable.Query, &query))
			v.queries["$"+variable.Name] = query.InfinityQuery
		}
	}
	return v
}

var (
	grafanaVariable = regexp.MustCompile(`\$\{(.*?)\}`)
	customInterval  = regexp.MustCompile(`^\$__customInterval\((.*)\)$`)
)

// expand fills in a parameter as Grafana and then Infinity do.
func (v dashboardView) expand(t *testing.T, value string) string {
	t.Helper()
	const iso = "2006-01-02T15:04:05.000Z"
	value = strings.NewReplacer("${__from:date:iso}", v.from.UTC().Format(iso), "${__to:date:iso}", v.to.UTC().Format(iso)).Replace(value)
	value = grafanaVariable.ReplaceAllStringFunc(value, func(use string) string {
		set, defined := v.variables[use[2:len(use)-1]]
		if !defined {
			t.Fatalf("the dashboard does not define %s", use)
		}
		return set
	})
	macro := customInterval.FindStringSubmatch(value)
	if macro == nil {
		return strings.TrimSpace(value)
	}
	// The arguments are pairs of a longest range and a result, and then the result for any other range.
	args := strings.Split(macro[1], ",")
	for ; len(args) > 1; args = args[2:] {
		longest, err := time.ParseDuration(strings.Replace(args[0], "d", "h", 1))
		if rigtest.Check(t, err); strings.HasSuffix(args[0], "d") {
			longest *= 24
		}
		if v.to.Sub(v.from) <= longest {
			return args[1]
		}
	}
	return args[0]
}

// rows runs a query as Infinity's backend parser does, which selects with gjson too. Where that would leave a
// cell empty, this fails the test. Each row has its cells with commas between them.
func (v dashboardView) rows(t *testing.T, name string) (rows []string) {
	t.Helper()
	q := v.queries[name]
	equal(t, "the kind of "+name, fmt.Sprint(q.Type, " ", q.Source, " ", q.Parser), "json url backend")
	params := url.Values{}
	for _, p := range q.Options.Params {
		params.Add(p.Key, v.expand(t, p.Value))
	}
	resp := v.api.rest.Call(t, q.Options.Method, q.URL+"?"+params.Encode(), "")
	root := gjson.Get(resp.Body, cmp.Or(q.Root, "@this"))
	if resp.Status != http.StatusOK || !root.IsArray() && !root.IsObject() {
		t.Fatalf("%s: no %q in %s", name, q.Root, resp)
	}
	for _, item := range root.Array() {
		var cells []string
		for _, c := range q.Columns {
			cell := gjson.Get(item.Raw, c.Selector)
			var err error
			switch c.Type {
			case "number":
				_, err = strconv.ParseFloat(cell.String(), 64)
			case "timestamp":
				_, err = time.Parse(time.RFC3339, cell.String())
			}
			if err != nil || c.Type == "string" && cell.Type != gjson.String {
				t.Fatalf("%s: %s is no %s in %.300s", name, c.Selector, c.Type, item.Raw)
			}
			cells = append(cells, cell.String())
		}
		rows = append(rows, strings.Join(cells, ","))
	}
	return rows
}
