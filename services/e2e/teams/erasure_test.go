package teams

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"google.golang.org/grpc/metadata"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/server/datadir"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/storetext"
)

// Each marker is planted in every field of one thing that is then erased.
const (
	linkMarker   = "linkmark555"
	teamMarker   = "teammark555"
	personMarker = "personmark555"
)

// referrer is where every click comes from. It shows whether a record of counts still has any.
const referrer = "visitor.example"

// markedLink makes a link with the marker in every text, edits it, and has a click of it convert.
func (k *kurz) markedLink(t *testing.T, a api, marker string, metadataEntries int) *kurzv1.Link {
	t.Helper()
	destination := "https://example.com/" + marker
	request := &newLink{
		Url: destination, Title: marker, Campaign: marker, Tags: []string{marker}, Metadata: map[string]string{}, MaxClicks: 100, TrackConversions: true,
		Rules: []*kurzv1.Rule{{Url: destination + "/rule", Country: "DE"}}, Variants: []*kurzv1.Variant{{Url: destination, Weight: 1}},
	}
	for i := range metadataEntries {
		request.Metadata[fmt.Sprint(marker, i)] = strings.Repeat(marker, 150)
	}
	l := a.create(t, request)
	for i := range 3 {
		l = a.edit(t, l, fmt.Sprintf(`{"title":"%s %d"}`, marker, i))
	}
	visit := k.edge.Get(t, l.GetCode(), userAgent("Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"),
		rigtest.Header{Name: "Referer", Value: "https://" + referrer + "/"})
	id := clickIDIn(t, visit)
	equal(t, "the visit", visit.Location(), destination+"?kurz_id="+id)
	eventually.Within(t, eventually.Timeout, func() error {
		// Analytics may only just have started.
		if resp := a.convert(t, &newConversion{ClickId: id, Name: marker, ExternalId: marker + l.GetCode()}); resp.Status != http.StatusCreated {
			return fmt.Errorf("a conversion gives %s", resp)
		}
		return nil
	})
	return l
}

// restoredBackup makes a backup, restores it, and returns all records of the restored store as text.
func (k *kurz) restoredBackup(t *testing.T) string {
	t.Helper()
	file, dir, admin := filepath.Join(t.TempDir(), "backup.kurz"), filepath.Join(t.TempDir(), "data"), shell{t, k, k.AdminKey}
	admin.exits(0, "backup "+file)
	admin.exits(0, "restore "+file+" --data-dir "+dir)
	db, err := embedded.Open(datadir.Store(dir), slog.New(slog.DiscardHandler))
	rigtest.Check(t, err)
	defer func() { rigtest.Check(t, db.Close()) }()
	return storetext.Dump(t, db.Stores().Backups)
}

// replies returns what the admin can read in a workspace, with an export and all about these links.
func (k *kurz) replies(t *testing.T, workspace string, links ...*kurzv1.Link) string {
	t.Helper()
	paths := []string{
		"/v1/links?", "/v1/links?state=LINK_STATE_DELETED&", "/v1/links?query=mark555&", "/v1/tags?", "/v1/audit-events?page_size=1000&",
		"/v1/keys?", "/v1/members?with_former=true&", "/v1/invitations?", "/v1/webhooks?", "/v1/domains?", "/v1/reports?",
	}
	for _, l := range links {
		paths = append(paths, route(l, "?"), "/v1/audit-events?code="+l.GetCode()+"&", "/v1/links:lookUp?short_url="+l.GetCode()+"&")
	}
	export := &kurzv1.ExportLinksRequest{WorkspaceId: workspace, WithoutClicks: true}
	exported, err := kurzv1.NewTransferServiceClient(rigtest.Dial(t, k.GRPC()[0])).ExportLinks(
		metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+k.AdminKey), export)
	rigtest.Check(t, err)
	all := []string{toJSON(exported), k.admin.get(t, "/v1/workspaces").Body, k.admin.get(t, "/v1/users").Body}
	for _, path := range paths {
		if !strings.Contains(path, ":lookUp") {
			path += "workspace_id=" + workspace
		}
		resp := k.admin.get(t, path)
		equal(t, "status of "+path, resp.Status, http.StatusOK)
		all = append(all, resp.Body)
	}
	return strings.Join(all, "\n")
}

// cached returns all values in Redis.
func (k *kurz) cached(t *testing.T) (all string) {
	t.Helper()
	client := goredis.NewClient(&goredis.Options{Addr: k.Redis.Addr()})
	defer client.Close()
	keys, err := client.Keys(t.Context(), "*link:*").Result()
	rigtest.Check(t, err)
	for _, key := range keys {
		all += client.Get(t.Context(), key).Val()
	}
	return all
}

func nowhereIn(t *testing.T, dump string, markers ...string) {
	t.Helper()
	for _, marker := range markers {
		sameList(t, "the records with "+marker, storetext.Find(dump, marker), nil)
	}
}

func TestErasureLeavesNoMarkerThroughAnOutageAndAKill(t *testing.T) {
	options := rig.SplitOptions{Create: rig.Service{Instances: 1}, Dynalite: true, Args: []string{"--webhook-allow-private", "--flush-interval=1s"}}
	onOwn(t, options, func(t *testing.T, k *kurz) {
		if k.split() {
			rigtest.Check(t, k.Analytics[0].Start(t.Context()))
		}
		dead := func(http.ResponseWriter, *http.Request) int { return http.StatusInternalServerError }
		tm, doomed := k.newTeam(t), k.newTeamWith(t, &kurzv1.CreateWorkspaceRequest{Name: teamMarker})
		tm.newWebhook(t, dead)
		doomed.newWebhook(t, dead)
		onPurge := tm.newWebhook(t, accept, "link.purged")

		small, large := k.markedLink(t, tm.api, linkMarker, 1), k.markedLink(t, tm.api, linkMarker, 30)
		theirs, binned := k.markedLink(t, doomed.api, teamMarker, 30), k.markedLink(t, doomed.api, teamMarker, 1)
		k.admin.takedown(t, large, ":block", linkMarker)
		tm.remove(t, small)
		doomed.remove(t, binned)

		host, workspace := newHost(), "/v1/workspaces/"+doomed.id
		decode(t, doomed.post(t, "/v1/domains", &kurzv1.CreateDomainRequest{Host: host, RootRedirect: "https://example.com/" + teamMarker}), new(kurzv1.Domain))
		decode(t, doomed.patch(t, "/v1/domains/"+host, fmt.Sprintf(`{"shared_with":[%q]}`, tm.id)), new(kurzv1.Domain))
		guests, onOwnDomain := tm.create(t, &newLink{Url: newURL(), Domain: host}), doomed.create(t, &newLink{Url: newURL(), Domain: host})
		decode(t, doomed.post(t, "/v1/keys", &kurzv1.CreateKeyRequest{Name: teamMarker, Scopes: allScopes}), new(kurzv1.Key))
		k.edge.Get(t, teamMarker, on(host))
		doomed.invitationFor(t, teamMarker+"@example.com", "")
		doomed.share(t, &kurzv1.CreateReportRequest{Tag: teamMarker})
		ofLarge := tm.share(t, &kurzv1.CreateReportRequest{Code: large.GetCode()})

		person := consoletest.Join(t, k.Deployment, tm.id, personMarker, "editor")
		personal := newAPI(person.NewKey(t, linksRead, linksWrite), k.REST()...)
		owned := personal.plainLink(t)

		for _, l := range []*kurzv1.Link{small, large} {
			tm.awaitClicks(t, l, 1)
		}
		doomed.awaitClicks(t, theirs, 1)
		k.awaitOn(t, host, onOwnDomain.GetCode(), http.StatusFound, onOwnDomain.GetUrl())
		k.edge.Get(t, onOwnDomain.GetCode(), on(host), userAgent("curl/8.0"))
		statsOf := func(a api, query string) *kurzv1.Stats {
			return decode(t, a.get(t, "/v1/stats?"+query), new(kurzv1.Stats))
		}
		eventually.True(t, "the clicks of the campaign and the domain", func() bool {
			return statsOf(tm.api, "campaign="+linkMarker).GetClicks() == 2 && statsOf(doomed.api, "domain="+host).GetClicks() > 0
		})
		contains(t, "the workspace's campaigns", toJSON(statsOf(tm.api, "")), linkMarker)
		doomed.awaitMisses(t, host+"/"+teamMarker+" 1 "+teamMarker)
		tm.awaitAudit(t, "link.created", owned)
		clicks := []string{"clicks of " + small.GetCode(), "clicks of " + large.GetCode(), "clicks of " + theirs.GetCode(), "clicks of " + doomed.id}
		before := k.restoredBackup(t)
		contains(t, "the first backup", before, personMarker, "reports/")
		lacks(t, "the first backup", before, path.Base(ofLarge.GetUrl()))
		contains(t, "the first backup's counts", strings.Join(storetext.Find(before, referrer), "\n"), clicks...)
		for _, marker := range []string{linkMarker, teamMarker} {
			contains(t, "the records with "+marker, strings.Join(storetext.Find(before, marker), "\n"), "link {", "audit/", "audit-parts/", "audit-snapshots/", "conversions/")
		}
		contains(t, "the first replies", k.replies(t, tm.id, small, large), linkMarker, teamMarker, personMarker)
		if k.split() {
			contains(t, "Redis", k.cached(t), linkMarker, teamMarker)
			rigtest.Check(t, k.Analytics[0].Kill())
		}

		refused(t, personal.rest.Call(t, http.MethodPost, route(small, ":purge"), ""), http.StatusForbidden)
		refused(t, k.admin.delete(t, workspace), http.StatusBadRequest, "suspend")
		refused(t, k.admin.delete(t, "/v1/workspaces/default"), http.StatusBadRequest, "default workspace")
		decode(t, k.admin.patch(t, workspace, `{"suspended":true}`), new(kurzv1.Workspace))
		equal(t, "status of erasing the person", k.admin.delete(t, "/v1/users/"+person.ID).Status, http.StatusOK)
		for _, l := range []*kurzv1.Link{small, large} {
			purged := linkIn(t, tm.rest.Call(t, http.MethodPost, route(l, ":purge"), ""))
			equal(t, "purged", purged.GetPurgedAt() != nil && purged.GetState() == kurzv1.LinkState_LINK_STATE_DELETED, true)
		}
		lacks(t, "the replies after the purge", k.replies(t, tm.id, small, large, owned), linkMarker, personMarker)
		atOnce := k.restoredBackup(t)
		if k.split() {
			// The counts name a link's variants. They and the conversions wait for analytics to come back.
			atOnce = regexp.MustCompile(`(?m)^(clicks of |conversions/).*$`).ReplaceAllString(atOnce, "")
		}
		nowhereIn(t, atOnce, linkMarker, personMarker)
		equal(t, "erasing", decode(t, k.admin.delete(t, workspace), new(kurzv1.Workspace)).GetErasing(), true)
		refused(t, k.admin.patch(t, workspace, `{"suspended":false}`), http.StatusBadRequest, "being erased")

		create := k.Creates[0]
		rigtest.Check(t, errors.Join(create.Kill(), create.Start(t.Context())))
		if k.split() {
			rigtest.Check(t, k.Analytics[0].Start(t.Context()))
		}
		eventually.Within(t, 2*eventually.Timeout, func() error {
			if resp, n := k.admin.get(t, workspace), rigtest.Metric(t, create, "kurz_create_erasures_waiting"); resp.Status != http.StatusNotFound || n > 0 {
				return fmt.Errorf("%v erasures are waiting, and the workspace gives %s", n, resp)
			}
			return nil
		})

		markers := []string{linkMarker, teamMarker, personMarker}
		after := k.restoredBackup(t)
		nowhereIn(t, after, append(markers, "conversion-bookmarks/", "conversions/"+doomed.id, "reports/")...)
		lacks(t, "the last backup's counts", strings.Join(storetext.Find(after, referrer), "\n"), clicks...)
		lacks(t, "the last backup", after, "clicks of "+doomed.id)
		tm.awaitClicks(t, large, 0)
		equal(t, "the clicks of the purged links' campaign", statsOf(tm.api, "campaign="+linkMarker).GetClicks(), 0)
		lacks(t, "the workspace's stats", toJSON(statsOf(tm.api, "")), linkMarker)
		lacks(t, "the last replies", k.replies(t, tm.id, small, large, owned)+k.replies(t, "default"), markers...)
		if k.split() {
			lacks(t, "Redis", k.cached(t), markers...)
		}
		for _, l := range []*kurzv1.Link{small, large, theirs, binned} {
			k.awaitGone(t, l)
			k.answers(t, l.GetCode()+"+", http.StatusGone, "")
			refused(t, tm.try(t, &newLink{Url: newURL(), Alias: l.GetCode()}), http.StatusConflict)
		}
		k.awaitOn(t, host, onOwnDomain.GetCode(), http.StatusGone, "")
		k.awaitOn(t, host, guests.GetCode(), http.StatusFound, guests.GetUrl())
		refused(t, tm.restore(t, small), http.StatusBadRequest, "purged")
		refused(t, doomed.get(t, "/v1/links"), http.StatusUnauthorized)
		refused(t, personal.get(t, "/v1/links"), http.StatusUnauthorized)
		pageIs(t, person.Get(t, "/account"), http.StatusUnauthorized)
		equal(t, "the owner of the person's link", tm.reload(t, owned).GetOwnerName(), "Erased person")
		equal(t, "who purged", eventOf(tm.auditLog(t, 1000), "link.purged", large).GetActor(), tm.key.GetId())
		lacks(t, "the webhook", onPurge.await(t, "link.purged", small, large).body, linkMarker)
		contains(t, "the default workspace's log", k.admin.get(t, "/v1/audit-events").Body, "workspace.erased", doomed.id, "user.erased", person.ID)

		// No backup has the unknown paths, and no call reads those of an erased workspace.
		if !k.split() {
			rigtest.Stop(t, create)
			db, err := embedded.Open(datadir.Store(create.DataDir), slog.New(slog.DiscardHandler))
			rigtest.Check(t, err)
			defer func() { rigtest.Check(t, db.Close()) }()
			page, err := db.Stores().State.Range(t.Context(), "misses", "", 1000)
			rigtest.Check(t, err)
			for _, d := range page.Documents {
				lacks(t, "the stored unknown paths", d.ID+string(d.Body), doomed.id, teamMarker)
			}
		}
	})
}

func TestAuditRetentionRemovesOldEvents(t *testing.T) {
	t.Parallel()
	k := clientsOf(rigtest.Single(t, rig.SingleOptions{BaseURL: baseURL, Args: []string{"--audit-retention=1s"}}))
	l := k.admin.create(t, &newLink{Url: newURL(), Title: linkMarker})
	k.admin.edit(t, l, `{"title":"another"}`)
	eventually.True(t, "both events", func() bool {
		return rigtest.Metric(t, k.Creates[0], "kurz_create_events_total", rig.Label{Name: "outcome", Value: "recorded"}) >= 2
	})
	eventually.True(t, "an empty log", func() bool { return len(k.admin.auditLog(t, 50)) == 0 })
	eventually.True(t, "a backup without the first title", func() bool { return !strings.Contains(k.restoredBackup(t), linkMarker) })
}
