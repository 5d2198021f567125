package erasure

import (
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

func (f *fixture) wantClicksErased(subjects ...string) {
	f.t.Helper()
	for _, subject := range subjects {
		if _, ok := f.analytics.erased.Load(subject); !ok {
			f.t.Errorf("the clicks of %s were not erased", subject)
		}
	}
}

func (f *fixture) wantOneEvent(eventType, workspace string) {
	f.t.Helper()
	events := must(f.relay.ListAuditEvents(f.admin, &kurzv1.ListAuditEventsRequest{WorkspaceId: workspace, Type: eventType}))(f.t).GetEvents()
	if len(events) != 1 || events[0].GetActor() != auth.AdminKeyID {
		f.t.Errorf("the events of type %s are %v", eventType, events)
	}
}

// addWebhook adds one that nothing delivers to, because the outbox does not run.
func (f *fixture) addWebhook(path string) {
	must(f.relay.CreateWebhook(f.admin, &kurzv1.CreateWebhookRequest{Url: "http://127.0.0.1/" + path}))(f.t)
}

// signIn signs in an invited person by single sign-on, gives them a revoked key, and returns their id.
func (f *fixture) signIn(name, email string) string {
	said := accounts.Assertion{Issuer: "provider", Subject: "1", Name: name, Email: email, EmailVerified: true}
	ticket := must(f.Accounts.SignInByProvider(f.admin, said, time.Hour, accounts.Client{}))(f.t)
	id := must(f.Accounts.BySession(f.admin, auth.HashKey(ticket.Secret), time.Now()))(f.t).ID
	ctx := auth.WithCaller(f.admin, auth.Caller{SessionID: "session", UserID: id, Workspace: f.caller.Workspace, Scopes: auth.AllScopes()})
	request := &kurzv1.CreateKeyRequest{Name: "key " + marker, Scopes: []string{string(auth.LinksRead)}}
	must(f.Teams.CreateKey(ctx, request))(f.t)
	must(f.Teams.RevokeKey(ctx, &kurzv1.RevokeKeyRequest{Id: must(f.Teams.CreateKey(ctx, request))(f.t).GetId()}))(f.t)
	return id
}

func (f *fixture) invite(workspace, email string) {
	caller := f.caller
	caller.Workspace = workspace
	_, _, err := f.Accounts.Invite(f.admin, caller, email, auth.RoleEditor, "")
	standintest.Check(f.t, err)
}

func TestPurgeResumesAfterEachWrite(t *testing.T) {
	f := newFixture(t)
	f.addWebhook("hook")
	l := f.markedLink()
	f.interrupt(func() error {
		_, err := f.PurgeLink(f.admin, auth.AdminKeyID, &l)
		return err
	}, marker, "tallies/", "audit-parts/", "audit-snapshots/")
	f.wantGone("audit-leftover")
	f.wantClicksErased(l.Code)
	f.wantOneEvent("link.purged", l.Workspace)
}

func TestPurgeWaitsForAnalytics(t *testing.T) {
	f := newFixture(t)
	l := f.markedLink()
	f.analytics.down.Store(true)
	must(f.PurgeLink(f.admin, auth.AdminKeyID, &l))(t)
	f.wantGone(marker)
	if f.workOnce(); f.workOnce() != 1 {
		t.Error("the job has ended without the clicks")
	}
	f.analytics.down.Store(false)
	eventually.True(t, "the end of the purge", func() bool { return f.workOnce() == 0 })
	f.wantClicksErased(l.Code)
}

func TestEventThatIsRecordedAfterThePurgeHasEndedIsErased(t *testing.T) {
	f := newFixture(t)
	// The link was written an hour ago, and the relay has not seen it yet.
	at := now().Add(-time.Hour)
	l := link.Link{Ref: link.Ref{Code: "docs"}, Kind: link.Exact, Workspace: f.caller.Workspace, Version: 1, CreatedAt: at, UpdatedAt: at}
	l.Title = marker
	must(f.stores.Links.Insert(f.admin, l))(t)
	must(f.PurgeLink(f.admin, auth.AdminKeyID, &l))(t)
	eventually.True(t, "the end of the purge", func() bool { return f.workOnce() == 0 })

	standintest.Check(t, f.relay.Record(f.admin, []store.Change{{After: l}}))
	if len(f.holding(marker)) == 0 {
		t.Fatal("the late event was not stored")
	}
	eventually.True(t, "the end of the repeat", func() bool { return f.workOnce() == 0 })
	f.wantGone(marker)
}

func TestErasureOfAWorkspaceResumesAfterEachWrite(t *testing.T) {
	f := newFixture(t)
	id := f.caller.Workspace
	f.addWebhook(marker)
	live, deleted := f.markedLink(), f.markedLink()
	must(f.Links.Delete(f.admin, f.caller, links.Name(deleted.Ref)))(t)
	f.invite(id, "ann@example.com")
	f.invite(id, marker+"@example.com")
	ann := f.signIn("Ann", "ann@example.com")
	must(f.Teams.UpdateWorkspace(f.admin, &kurzv1.UpdateWorkspaceRequest{Id: id, Workspace: &kurzv1.WorkspaceChanges{Name: marker, Suspended: true}}))(t)

	f.interrupt(func() error {
		_, err := f.Teams.DeleteWorkspace(f.admin, &kurzv1.DeleteWorkspaceRequest{Id: id})
		return err
	}, marker, "the team", "audit/"+id, "audit-parts/", "audit-snapshots/", "tallies/", "keys/", "key-lists", "invitees/", "members/", "suspensions", "webhooks/")
	f.wantClicksErased(live.Code, deleted.Code, id)
	f.wantOneEvent("workspace.erased", link.DefaultWorkspace)
	if _, err := f.Teams.GetWorkspace(f.admin, &kurzv1.GetWorkspaceRequest{Id: id}); status.Code(err) != codes.NotFound {
		t.Errorf("reading the workspace: %v", err)
	}
	if a := must(f.Accounts.Get(f.admin, ann))(t); len(a.Memberships) > 0 {
		t.Errorf("the member still has %v", a.Memberships)
	}
}

func TestWorkspaceThatIsResumedBeforeItsMarkIsNotErased(t *testing.T) {
	f := newFixture(t)
	if err := f.EraseWorkspace(f.admin, auth.AdminKeyID, f.caller.Workspace); !errors.Is(err, control.ErrNotSuspended) || f.workOnce() != 0 {
		t.Errorf("got %v", err)
	}
}

func TestErasureOfAPersonResumesAfterEachWrite(t *testing.T) {
	f := newFixture(t)
	first, second := "first-"+marker+"@example.com", "second-"+marker+"@example.com"
	f.invite(f.caller.Workspace, first)
	id := f.signIn("Ann "+marker, first)
	must(f.Accounts.SetAdmin(f.admin, f.caller, id, true))(t)
	// The provider has changed her address, and another workspace has invited her since.
	f.signIn("Ann B. "+marker, second)
	f.invite("ws_aaaaaaaaaaaaaaaa", second)

	f.interrupt(func() error { return f.ErasePerson(f.admin, auth.AdminKeyID, id) }, marker, "identities", "sessions/", "invitees/", "members/", id+"/")
	f.wantOneEvent("user.erased", link.DefaultWorkspace)
	f.wantOneEvent("user.erased", f.caller.Workspace)
	if name := must(control.NewDirectory(f.Control).Actor(f.admin, id))(t).Name; name != accounts.ErasedName {
		t.Errorf("the id has the name %q", name)
	}
	f.invite(f.caller.Workspace, second)
	if f.signIn("Ann", second) == id {
		t.Error("the erased id is in use again")
	}
}

func TestPersonWhoRejoinsBeforeTheLastPassIsKeptAndCanBeErasedToo(t *testing.T) {
	f := newFixture(t)
	email := marker + "@example.com"
	f.invite(f.caller.Workspace, email)
	standintest.Check(t, f.ErasePerson(f.admin, auth.AdminKeyID, f.signIn("Ann", email)))
	f.wantGone(marker)

	f.invite(f.caller.Workspace, email)
	again := f.signIn("Ann", email)
	eventually.True(t, "the end of the first erasure", func() bool { return f.workOnce() == 0 })
	if kept := strings.Join(f.holding(email), "\n"); !strings.Contains(kept, "users "+again) || strings.Count(kept, "audit/") != 2 {
		t.Errorf("want the new account, its invitation's event and its joining, got %s", kept)
	}
	standintest.Check(t, f.ErasePerson(f.admin, auth.AdminKeyID, again))
	f.wantGone(marker)
}
