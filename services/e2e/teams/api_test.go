package teams

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

type newLink = kurzv1.CreateLinkRequest

const (
	linksRead        = "links:read"
	linksWrite       = "links:write"
	statsRead        = "stats:read"
	conversionsWrite = "conversions:write"
	workspaceAdmin   = "workspace:admin"
)

var allScopes = []string{linksRead, linksWrite, statsRead, conversionsWrite, workspaceAdmin}

// api calls REST with one key.
type api struct{ rest *rigtest.REST }

func newAPI(secret string, addrs ...string) api { return api{rigtest.NewREST(secret, addrs...)} }

// team is a workspace, seen through a key with every scope.
type team struct {
	api
	id  string
	key *kurzv1.Key
}

func (k *kurz) newTeam(t *testing.T) team {
	t.Helper()
	return k.newTeamWith(t, &kurzv1.CreateWorkspaceRequest{Name: unique("team")})
}

func (k *kurz) newTeamWith(t *testing.T, request *kurzv1.CreateWorkspaceRequest) team {
	t.Helper()
	id := decode(t, k.admin.post(t, "/v1/workspaces", request), new(kurzv1.Workspace)).GetId()
	key := k.admin.newKey(t, id, allScopes...)
	return team{api: k.with(key), id: id, key: key}
}

func (k *kurz) with(key *kurzv1.Key) api { return newAPI(key.GetSecret(), k.REST()...) }

func toJSON(m proto.Message) string { return protojson.MarshalOptions{UseProtoNames: true}.Format(m) }

// decode fills reply from an answer, which must be a success.
func decode[M proto.Message](t *testing.T, resp rigtest.Response, reply M) M {
	t.Helper()
	if resp.Status != http.StatusOK && resp.Status != http.StatusCreated {
		t.Fatalf("got %s, want a %s", resp, proto.MessageName(reply))
	}
	rigtest.Check(t, protojson.Unmarshal([]byte(resp.Body), reply))
	return reply
}

func linkIn(t *testing.T, resp rigtest.Response) *kurzv1.Link {
	t.Helper()
	return decode(t, resp, new(kurzv1.Link))
}

// route returns the path of a link, with an ending such as "/qr" or ":block".
func route(l *kurzv1.Link, ending string) string {
	path := rigtest.LinkPath(l.GetCode()) + ending
	if l.GetDomain() != ownHost {
		path += "?domain=" + l.GetDomain()
	}
	return path
}

func (a api) get(t *testing.T, path string) rigtest.Response {
	t.Helper()
	return a.rest.Call(t, http.MethodGet, path, "")
}

func (a api) post(t *testing.T, path string, body proto.Message, headers ...rigtest.Header) rigtest.Response {
	t.Helper()
	return a.rest.Call(t, http.MethodPost, path, toJSON(body), headers...)
}

// patch takes JSON text, in which null differs from absent.
func (a api) patch(t *testing.T, path, body string) rigtest.Response {
	t.Helper()
	return a.rest.Call(t, http.MethodPatch, path, body)
}

func (a api) delete(t *testing.T, path string) rigtest.Response {
	t.Helper()
	return a.rest.Call(t, http.MethodDelete, path, "")
}

// ask is for goroutines other than the test's.
func (a api) ask(ctx context.Context, l *newLink) (rigtest.Response, error) {
	return a.rest.Do(ctx, http.MethodPost, "/v1/links", toJSON(l))
}

// try asks for a link that may be refused.
func (a api) try(t *testing.T, l *newLink, headers ...rigtest.Header) rigtest.Response {
	t.Helper()
	return a.post(t, "/v1/links", l, headers...)
}

func (a api) create(t *testing.T, l *newLink, headers ...rigtest.Header) *kurzv1.Link {
	t.Helper()
	return linkIn(t, a.try(t, l, headers...))
}

func (a api) plainLink(t *testing.T) *kurzv1.Link {
	t.Helper()
	return a.create(t, &newLink{Url: newURL()})
}

func (a api) batch(t *testing.T, rows []*newLink, headers ...rigtest.Header) rigtest.Response {
	t.Helper()
	return a.post(t, "/v1/links:batchCreate", &kurzv1.BatchCreateLinksRequest{Links: rows}, headers...)
}

func resultsIn(t *testing.T, resp rigtest.Response, want int) []*kurzv1.BatchCreateResult {
	t.Helper()
	results := decode(t, resp, new(kurzv1.BatchCreateLinksResponse)).GetResults()
	if len(results) != want {
		t.Fatalf("%d results for %d rows", len(results), want)
	}
	return results
}

func plainRows(n int) []*newLink {
	rows := make([]*newLink, n)
	for i := range rows {
		rows[i] = &newLink{Url: newURL()}
	}
	return rows
}

func (a api) reload(t *testing.T, l *kurzv1.Link) *kurzv1.Link {
	t.Helper()
	return linkIn(t, a.get(t, route(l, "")))
}

func (a api) edit(t *testing.T, l *kurzv1.Link, body string) *kurzv1.Link {
	t.Helper()
	return linkIn(t, a.patch(t, route(l, ""), body))
}

func toURL(destination string) string { return fmt.Sprintf(`{"url":%q}`, destination) }

func (a api) remove(t *testing.T, l *kurzv1.Link) {
	t.Helper()
	linkIn(t, a.delete(t, route(l, "")))
}

func (a api) restore(t *testing.T, l *kurzv1.Link) rigtest.Response {
	t.Helper()
	return a.rest.Call(t, http.MethodPost, route(l, ":restore"), "")
}

// takedown posts ":block" or ":unblock".
func (a api) takedown(t *testing.T, l *kurzv1.Link, verb, reason string) *kurzv1.Link {
	t.Helper()
	return linkIn(t, a.rest.Call(t, http.MethodPost, route(l, verb), fmt.Sprintf(`{"reason":%q}`, reason)))
}

// search returns the codes on every page.
func (a api) search(t *testing.T, query string) []string {
	t.Helper()
	var found []string
	for token := ""; ; {
		page := decode(t, a.get(t, "/v1/links?"+query+"&page_token="+url.QueryEscape(token)), new(kurzv1.ListLinksResponse))
		found = append(found, codesOf(page.GetLinks()...)...)
		if token = page.GetNextPageToken(); token == "" {
			return found
		}
	}
}

func codesOf(links ...*kurzv1.Link) []string {
	all := make([]string, len(links))
	for i, l := range links {
		all[i] = l.GetCode()
	}
	return all
}

func (a api) newKey(t *testing.T, workspace string, scopes ...string) *kurzv1.Key {
	t.Helper()
	request := &kurzv1.CreateKeyRequest{WorkspaceId: workspace, Name: unique("key"), Scopes: scopes}
	key := decode(t, a.post(t, "/v1/keys", request), new(kurzv1.Key))
	remember(key.GetSecret())
	return key
}

func (a api) newDomain(t *testing.T) string {
	t.Helper()
	return decode(t, a.post(t, "/v1/domains", &kurzv1.CreateDomainRequest{Host: newHost()}), new(kurzv1.Domain)).GetHost()
}

func (a api) share(t *testing.T, request *kurzv1.CreateReportRequest) *kurzv1.Report {
	t.Helper()
	report := decode(t, a.post(t, "/v1/reports", request), new(kurzv1.Report))
	remember(path.Base(report.GetUrl()))
	return report
}

func (a api) awaitClicks(t *testing.T, l *kurzv1.Link, want int64) {
	t.Helper()
	eventually.Within(t, eventually.Timeout, func() error {
		resp := a.get(t, route(l, "/stats"))
		if resp.Status >= http.StatusInternalServerError || decode(t, resp, new(kurzv1.Stats)).GetClicks() != want {
			return fmt.Errorf("stats of %s: got %s, want %d clicks", l.GetShortUrl(), resp, want)
		}
		return nil
	})
}
