package regions

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/standin"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

const (
	adminKey = "the-admin-key-of-both-regions"
	// byFeed is short enough to tell an invalidation from the reload after 20 seconds, even on a
	// busy machine.
	byFeed = 12 * time.Second
)

// region is one `kurz serve`, with its own way to the tables.
type region struct {
	*rig.Process
	dynamo *standin.AWS
	api    *rigtest.REST
	edge   *rigtest.Edge
}

func start(t *testing.T) (eu, us region) {
	tables := standintest.Moto(t)
	binaries, err := rig.Build(t.Context())
	rigtest.Check(t, err)
	env := []string{"KURZ_STORE=dynamodb", "KURZ_STREAM=local", "KURZ_SERVICE_KEY=between-regions", "KURZ_BASE_URL=http://127.0.0.1"}
	provisioned, err := rig.Command{
		Program: binaries.Kurz, Args: []string{"provision", "--admin-key", adminKey}, Env: slices.Concat(env, standin.Env(tables, nil)),
	}.Run(t.Context())
	if rigtest.Check(t, err); provisioned.ExitCode != 0 {
		t.Fatal(provisioned.Stderr)
	}

	// The regions share one archive, in which each must read only its own rows.
	env = append(env, "KURZ_ARCHIVE="+t.TempDir())
	open := func(name string) region {
		r := region{dynamo: tables.Proxy()}
		r.Process, err = rig.NewProcess(rig.Spec{
			Name: name, Program: binaries.Kurz, Args: []string{"serve", "--region", name, "--data-dir", t.TempDir()},
			Env: slices.Concat(env, standin.Env(r.dynamo, nil)),
		})
		rigtest.Check(t, err)
		t.Cleanup(func() { _, _ = r.Close(), r.dynamo.Close() })
		r.api, r.edge = rigtest.NewREST(adminKey, r.Addrs.API), rigtest.NewEdge(r.Addrs.Edge)
		return r
	}
	eu, us = open("eu"), open("us")
	peers := fmt.Sprintf("KURZ_ANALYTICS_PEERS=eu=%s,us=%s", eu.Addrs.GRPC, us.Addrs.GRPC)
	eu.Env, us.Env = append(eu.Env, peers), append(us.Env, peers)
	rigtest.LogOnFailure(t, eu.Process, us.Process)
	rigtest.Check(t, rig.StartAll(t.Context(), eu.Process, us.Process))
	return eu, us
}

// cutOff leaves the global tables' writes and consistent reads unanswered until heal is called.
func (r region) cutOff(t *testing.T) (heal func()) {
	healed := make(chan struct{})
	r.dynamo.Intercept(func(c standin.Call, forward func(standin.Call) standin.Reply) standin.Reply {
		has := func(text string) bool { return bytes.Contains(c.Body, []byte(text)) }
		if (has(`"kurz-links"`) || has(`"kurz-control"`)) && (c.Operation == "PutItem" || has(`"ConsistentRead":true`)) {
			<-healed
			return standin.Reply{Drop: true}
		}
		return forward(c)
	})
	heal = sync.OnceFunc(func() {
		r.dynamo.Intercept(nil)
		close(healed)
	})
	t.Cleanup(heal)
	return heal
}

// shows waits until the answer to a GET contains each text the given number of times.
func (r region) shows(t *testing.T, path string, counts map[string]int) {
	t.Helper()
	eventually.Within(t, eventually.Timeout, func() error {
		resp := r.api.Call(t, http.MethodGet, path, "")
		for text, want := range counts {
			if got := strings.Count(strings.Join(strings.Fields(resp.Body), ""), text); got != want {
				return fmt.Errorf("%s has %s %d times, want %d: %s", path, text, got, want, resp.Body)
			}
		}
		return nil
	})
}

// convertInBoth reports one sale to both regions, each of which must then show it once. It returns the sale's link.
func convertInBoth(t *testing.T, eu, us region) rigtest.Link {
	l := rigtest.Decode[rigtest.Link](t, eu.api.Call(t, http.MethodPost, "/v1/links", `{"url":"https://example.com/shop","track_conversions":true}`), http.StatusCreated)
	_, id, _ := strings.Cut(eu.edge.Get(t, l.Code).Location(), "kurz_id=")
	sale := fmt.Sprintf(`{"click_id":%q,"name":"sale","external_id":"1","amount":5,"currency":"EUR"}`, id)
	for _, report := range [][2]region{{us, eu}, {eu, us}} {
		// As a shop does, this repeats a report that a slow store made time out.
		eventually.Within(t, eventually.Timeout, func() error {
			if resp := report[0].api.Call(t, http.MethodPost, "/v1/conversions", sale); resp.Status != http.StatusCreated {
				return fmt.Errorf("a conversion gives %s", resp)
			}
			return nil
		})
		report[1].shows(t, "/v1/stats", map[string]int{`"conversions":"1","revenue":[{"currency":"EUR","amount":"5"}],"raw`: 1})
	}
	return l
}

func TestTwoRegionsActAsOneAndOutlastACutOff(t *testing.T) {
	eu, us := start(t)
	sale := eu.api.Create(t, rigtest.NewLink{URL: "https://example.com/1"})
	unseen := eu.api.Create(t, rigtest.NewLink{URL: "https://example.com/unseen"})
	for _, r := range []region{eu, us, us} {
		r.edge.Get(t, sale.Code)
		r.edge.Get(t, "mistyped")
	}
	stats := rigtest.LinkPath(sale.Code) + "/stats"
	for _, r := range []region{eu, us} {
		r.api.AwaitClicks(t, eventually.Timeout, sale.Code, 3, 0)
		r.shows(t, stats, map[string]int{`{"name":"us","clicks":"2"},{"name":"eu","clicks":"1"}`: 1, `"missing_regions":[]`: 1})
		r.shows(t, stats+"?referrer=direct", map[string]int{`{"name":"us","clicks":"2"},{"name":"eu","clicks":"1"}`: 1, `"partial":false`: 1})
		r.shows(t, "/v1/click-history", map[string]int{`"region":"us"`: 2, `"region":"eu"`: 1})
		r.shows(t, "/v1/links?with_clicks=true", map[string]int{`"clicks":"3"`: 1})
		r.shows(t, "/v1/misses", map[string]int{`"path":"/mistyped","visits":"3"`: 1, `"missing_regions":[]`: 1})
	}

	tracked := convertInBoth(t, eu, us)

	us.api.Patch(t, sale.Code, `{"url":"https://example.com/2"}`)
	eu.edge.Await(t, byFeed, sale.Code, http.StatusFound, "https://example.com/2")

	us.edge.Await(t, eventually.Timeout, "health/region", http.StatusOK, "")
	heal := us.cutOff(t)
	us.edge.Await(t, eventually.Timeout, "health/region", http.StatusServiceUnavailable, "")
	us.edge.Await(t, 0, "health/ready", http.StatusOK, "")
	eu.edge.Await(t, eventually.Timeout, "health/region", http.StatusOK, "")
	rigtest.Check(t, us.Kill())
	eu.shows(t, stats, map[string]int{`"missing_regions":["us"]`: 1, `"partial":true`: 1})
	eu.shows(t, "/v1/click-history?page_size=1", map[string]int{`"region":"eu"`: 1, `"missing_regions":["us"]`: 1, `"partial":true`: 1})
	eu.shows(t, "/v1/misses", map[string]int{`"path":"/mistyped","visits":"1"`: 1, `"missing_regions":["us"]`: 1})
	eu.shows(t, "/v1/misses.csv", map[string]int{"/mistyped,1,mistyped,us": 1})
	if resp := eu.api.Call(t, http.MethodGet, "/v1/links:export", ""); resp.Status != http.StatusServiceUnavailable || !strings.Contains(resp.Body, "in us") {
		t.Errorf("an export without a region answers %s", resp)
	}

	rigtest.Check(t, us.Start(t.Context()))
	us.edge.Await(t, byFeed, unseen.Code, http.StatusFound, unseen.URL)
	us.edge.Await(t, 0, "health/region", http.StatusServiceUnavailable, "")
	us.edge.Await(t, 0, "unknown", http.StatusServiceUnavailable, "")
	resp, err := us.api.Post(t.Context(), rigtest.NewLink{URL: "https://example.com/3"})
	if rigtest.Check(t, err); resp.Status != http.StatusServiceUnavailable || resp.Header.Get("Retry-After") == "" {
		t.Errorf("a create in the cut-off region answers %s", resp)
	}
	// The stand-in's stream continues, so the relay has changes to pass on while it can't save a
	// checkpoint.
	for _, url := range []string{"https://example.com/4", "https://example.com/5"} {
		us.edge.Head(t, sale.Code)
		eu.api.Patch(t, sale.Code, fmt.Sprintf(`{"url":%q}`, url))
		eventually.Within(t, byFeed, func() error {
			if resp := us.edge.Head(t, sale.Code); resp.Location() != url {
				return fmt.Errorf("the cut-off region answers %s", resp)
			}
			return nil
		})
	}

	heal()
	us.shows(t, "/v1/misses", map[string]int{`"path":"/mistyped","visits":"3"`: 1})
	us.edge.Await(t, eventually.Timeout, "health/region", http.StatusOK, "")
	us.shows(t, "/v1/audit-events", map[string]int{`"link.created"`: 3, `"link.updated"`: 3})
	us.api.Create(t, rigtest.NewLink{URL: "https://example.com/6"})
	eu.api.AwaitClicks(t, eventually.Timeout, sale.Code, 3, 0)

	rigtest.Decode[rigtest.Link](t, eu.api.Call(t, http.MethodPost, rigtest.LinkPath(sale.Code)+":purge", "{}"), http.StatusOK)
	rigtest.Decode[rigtest.Link](t, eu.api.Call(t, http.MethodPost, rigtest.LinkPath(tracked.Code)+":purge", "{}"), http.StatusOK)
	us.api.AwaitClicks(t, eventually.Timeout, sale.Code, 0, 0)
	us.shows(t, "/v1/stats", map[string]int{sale.Code: 0, `"regions":[]`: 1, `"revenue":[]`: 1, `"missing_regions":[]`: 1})
}
