package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

const (
	sampleAdminKey = "an-admin-key-only-for-tests"
	sampleDomain   = "go.team.example"
	sampleURL      = "https://example.com/"
)

// sample holds the values that differ each time the sample data is created. Fixtures keep it as
// JSON.
type sample struct {
	Made      time.Time `json:"made"`
	Generated string    `json:"generated_code"`
	// Key and RevokedKey are valid only for the sample data.
	Key        string `json:"test_key"`
	RevokedKey string `json:"revoked_test_key"`
}

// serveOn starts a server on a data directory, with more variables.
func serveOn(t *testing.T, dir string, env []string) kurz {
	t.Helper()
	args := []string{"--data-dir", dir, "--code-strategy", "blocks", "--webhook-allow-private"}
	k, _ := startSingle(t, rig.SingleOptions{BaseURL: baseURL, AdminKey: sampleAdminKey, Args: args, Env: env})
	return k
}

// makeSample stores links of every kind, keys, a domain and clicks. No state in it changes with time.
func makeSample(t *testing.T, k kurz) sample {
	ctx, admin, s := t.Context(), rigtest.Client(t, k.GRPC()[0], k.AdminKey), sample{Made: time.Now().UTC()}
	team, err := admin.CreateWorkspace(ctx, &kurzv1.CreateWorkspaceRequest{Name: "team", LinkQuota: 2})
	rigtest.Check(t, err)
	var keys [2]*kurzv1.Key
	for i := range keys {
		keys[i], err = admin.CreateKey(ctx, &kurzv1.CreateKeyRequest{WorkspaceId: team.GetId(), Name: "test", Scopes: []string{"links:read", "links:write"}})
		rigtest.Check(t, err)
	}
	s.Key, s.RevokedKey = keys[0].GetSecret(), keys[1].GetSecret()
	_, err = admin.RevokeKey(ctx, &kurzv1.RevokeKeyRequest{Id: keys[1].GetId()})
	rigtest.Check(t, err)
	_, err = admin.CreateDomain(ctx, &kurzv1.CreateDomainRequest{Host: sampleDomain, WorkspaceId: team.GetId(), RootRedirect: sampleURL + "root"})
	rigtest.Check(t, err)
	_, err = rigtest.Client(t, k.GRPC()[0], s.Key).CreateLink(ctx, &kurzv1.CreateLinkRequest{Url: sampleURL + "branded", Alias: "Straße", Domain: sampleDomain})
	rigtest.Check(t, err)

	far := timestamppb.New(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
	for _, l := range []*kurzv1.CreateLinkRequest{
		{Alias: "Straße", Title: "A title", Tags: []string{"tag"}, Metadata: map[string]string{"k": "v"}, ExpiresAt: far},
		{Alias: "edited"},
		{Alias: "deleted"},
		{Alias: "blocked"},
		{Alias: "damaged"},
		{Alias: "disabled", Disabled: true},
		{Alias: "scheduled", StartsAt: far},
		{Alias: "permanent", RedirectStatus: 308, ForwardQuery: true},
		{Alias: "locked", Password: "a test password"},
		{Alias: "limited", MaxClicks: 2},
		{Alias: "routed", Rules: []*kurzv1.Rule{{Url: sampleURL + "de", Language: "de"}}},
		{Alias: "split", Variants: []*kurzv1.Variant{{Url: sampleURL + "variant-a", Weight: 1}, {Url: sampleURL + "variant-b", Weight: 1}}},
	} {
		l.Url = sampleURL + strings.ReplaceAll(l.GetAlias(), "ß", "ss")
		_, err = admin.CreateLink(ctx, l)
		rigtest.Check(t, err)
	}
	_, err = admin.ImportLinks(ctx, &kurzv1.ImportLinksRequest{Links: []*kurzv1.PortableLink{
		{Code: "Twin", Url: sampleURL + "head", Clicks: 40},
		{Code: "tWIN", Url: sampleURL + "sibling"},
		{Code: "expired", Url: sampleURL, ExpiresAt: timestamppb.New(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))},
	}})
	rigtest.Check(t, err)
	_, err = admin.BlockLink(ctx, &kurzv1.BlockLinkRequest{Code: "blocked", Reason: "spam"})
	rigtest.Check(t, err)
	k.api.Patch(t, "edited", `{"url": "`+sampleURL+`second"}`)
	k.api.Delete(t, "deleted")
	s.Generated = k.api.Create(t, rigtest.NewLink{URL: sampleURL + "generated"}).Code

	k.edge.Get(t, "limited")
	for _, agent := range []string{"Firefox/130.0", "Firefox/130.0", "Firefox/131.0", "Googlebot/2.1"} {
		k.edge.Get(t, s.Generated, header("User-Agent", "Mozilla/5.0 (X11; Linux x86_64) "+agent), header("Referer", "https://news.example/"))
	}
	k.api.AwaitClicks(t, eventually.Timeout, s.Generated, 3, 1)
	k.awaitAudit(t, s.Generated)
	return s
}

func (k kurz) awaitAudit(t *testing.T, text string) {
	eventually.Within(t, eventually.Timeout, func() error {
		if !strings.Contains(k.api.Call(t, http.MethodGet, "/v1/audit-events", "").Body, text) {
			return fmt.Errorf("no audit event has %s", text)
		}
		return nil
	})
}

// window is a query for the days on which the sample was made.
func (s sample) window() string {
	day := s.Made.Truncate(24 * time.Hour)
	return "interval=hour&from=" + day.Format(time.RFC3339) + "&to=" + day.AddDate(0, 0, 2).Format(time.RFC3339)
}

// check changes nothing.
func (s sample) check(t *testing.T, k kurz) {
	t.Helper()
	for code, path := range map[string]string{
		s.Generated: "generated", "STRASSE": "Strasse", "edited": "second", "Twin": "head", "tWIN": "sibling", "routed": "routed",
	} {
		redirects(t, code, k.edge.Head(t, code), sampleURL+path)
	}
	for code, status := range map[string]int{
		"twin": 404, "scheduled": 404, "deleted": 410, "blocked": 410, "disabled": 410, "expired": 410, "locked": 200, "permanent": 308,
	} {
		equal(t, "status of "+code, k.edge.Head(t, code).Status, status)
	}
	redirects(t, "a rule", k.edge.Head(t, "routed", header("Accept-Language", "de")), sampleURL+"de")
	contains(t, "a split", k.edge.Head(t, "split").Location(), sampleURL+"variant-")
	redirects(t, "on the domain", k.edge.Head(t, "straße", header("Host", sampleDomain)), sampleURL+"branded")
	redirects(t, "the domain's root", k.edge.Head(t, "", header("Host", sampleDomain)), sampleURL+"root")
	unlocked, err := rigtest.Send(t.Context(), http.MethodPost, "http://"+k.Edges()[0]+"/locked", "password=wrong",
		header("Content-Type", "application/x-www-form-urlencoded"))
	rigtest.Check(t, err)
	equal(t, "status for a wrong password", unlocked.Status, http.StatusForbidden)

	l := k.api.Get(t, "Straße")
	equal(t, "details", fmt.Sprint(l.Title, l.Tags, l.Metadata, l.ExpiresAt.Year()), "A title[tag] map[k:v] 2200")
	equal(t, "version after an edit", k.api.Get(t, "edited").Version, 2)
	equal(t, "status for a deleted code", k.post(t, rigtest.NewLink{URL: sampleURL, Alias: "deleted"}).Status, http.StatusConflict)
	equal(t, "links listed", len(k.api.List(t, "").Links), 15)
	equal(t, "links listed for the key", len(rigtest.NewREST(s.Key, k.REST()...).List(t, "").Links), 1)
	equal(t, "status for a revoked key", rigtest.NewREST(s.RevokedKey, k.REST()...).Call(t, http.MethodGet, "/v1/links", "").Status, http.StatusUnauthorized)
	contains(t, "the audit log", k.api.Call(t, http.MethodGet, "/v1/audit-events", "").Body, "link.blocked", "spam", s.Generated)

	k.api.AwaitClicks(t, eventually.Timeout, s.Generated, 3, 1)
	equal(t, "imported clicks", k.api.Stats(t, "Twin", "").Clicks, 40)
	eventually.True(t, "the workspace's imported clicks", func() bool {
		stats, err := rigtest.Client(t, k.GRPC()[0], k.AdminKey).GetWorkspaceStats(t.Context(), &kurzv1.GetWorkspaceStatsRequest{})
		return err == nil && stats.GetImportedClicks() == 40
	})
	equal(t, "clicks when it was made", k.api.Stats(t, s.Generated, s.window()).Clicks, 3)
	admin := rigtest.Client(t, k.GRPC()[0], k.AdminKey)
	stats, err := admin.GetLinkStats(t.Context(), &kurzv1.GetLinkStatsRequest{Code: s.Generated})
	rigtest.Check(t, err)
	equal(t, "visitors", stats.GetVisitors(), 2)
	contains(t, "referrers", fmt.Sprint(stats.GetReferrers()), "news.example")
	stats, err = admin.GetWorkspaceStats(t.Context(), &kurzv1.GetWorkspaceStatsRequest{})
	rigtest.Check(t, err)
	contains(t, "top links", fmt.Sprint(stats.GetTopLinks()), s.Generated)
}

// checkContinues checks that counts, limits, quotas and codes continue from where they were.
func (s sample) checkContinues(t *testing.T, k kurz) {
	t.Helper()
	k.edge.Get(t, s.Generated)
	redirects(t, "the last click of two", k.edge.Get(t, "limited"), sampleURL+"limited")
	equal(t, "status past the limit", k.edge.Get(t, "limited").Status, http.StatusGone)
	unlocked, err := rigtest.Send(t.Context(), http.MethodPost, "http://"+k.Edges()[0]+"/locked", "password=a+test+password",
		header("Content-Type", "application/x-www-form-urlencoded"))
	rigtest.Check(t, err)
	equal(t, "where the password leads", unlocked.Location(), sampleURL+"locked")
	for _, want := range []int{http.StatusCreated, http.StatusTooManyRequests} {
		resp, err := rigtest.NewREST(s.Key, k.REST()...).Post(t.Context(), rigtest.NewLink{URL: sampleURL})
		rigtest.Check(t, err)
		equal(t, "status under a quota of two", resp.Status, want)
	}
	equal(t, "version after another edit", k.api.Patch(t, "edited", `{"title": "again"}`).Version, 3)
	k.api.AwaitClicks(t, eventually.Timeout, s.Generated, 4, 1)
	k.api.AwaitClicks(t, eventually.Timeout, "limited", 2, 0)
	k.api.AwaitClicks(t, eventually.Timeout, "locked", 1, 0)
}
