package teams

import (
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

func TestEveryRPCKeepsWorkspacesApart(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		t.Run("REST", func(t *testing.T) { keepsApart(t, k, k.overREST(t)) })
		t.Run("gRPC", func(t *testing.T) { keepsApart(t, k, k.overGRPC(t)) })
	})
}

func keepsApart(t *testing.T, k *kurz, send transport) {
	v, stranger := k.newVictim(t), k.newTeam(t)
	having := map[string]string{adminOnly: k.AdminKey}
	lacking := map[string]string{adminOnly: v.key.GetSecret()}
	for i, scope := range allScopes {
		having[scope] = k.admin.newKey(t, v.id, scope).GetSecret()
		lacking[scope] = k.admin.newKey(t, v.id, slices.Delete(slices.Clone(allScopes), i, i+1)...).GetSecret()
	}
	having[anyKey] = having[statsRead]
	strangers := []string{stranger.key.GetSecret(), k.personalKey(t, stranger, rankAdmin)}

	before := v.state(t)
	ghost, unmask := nonexistentLike(v.target)
	calls, atGhost := callsAt(v.target), callsAt(ghost)
	atGhost = append(atGhost, withWorkspaceID(atGhost, ghost.workspace)...)
	for i, c := range slices.Concat(calls, withWorkspaceID(calls, v.id)) {
		m := methodFor(t, c.request)
		name := string(m.Name())
		equal(t, name+" with no key", send(t, m, "", c.request).code, codes.Unauthenticated)
		if c.needs != anyKey {
			equal(t, name+" without "+c.needs, send(t, m, lacking[c.needs], c.request).code, codes.PermissionDenied)
		}
		for _, secret := range strangers {
			got := send(t, m, secret, c.request)
			lacks(t, name+" by a stranger", got.text, v.private...)
			// Resolve tells what the edge tells everybody, and has a test of its own.
			if name != "Resolve" {
				want := send(t, m, secret, atGhost[i].request)
				equal(t, name+" by a stranger, against a target that doesn't exist", got, answer{want.code, unmask.Replace(want.text)})
			}
		}
	}
	v.isUnchanged(t, before)

	// The refusals above prove something only if each request works for those who may make it.
	for _, c := range calls {
		m, secret := methodFor(t, c.request), having[c.needs]
		switch m.Name() {
		case "RevokeKey", "CreateInvitation", "RevokeInvitation", "UpdateMember", "RemoveMember":
			secret = v.key.GetSecret() // A key may not give or take away scopes that it lacks.
		case "CreateReport":
			secret = v.key.GetSecret() // It needs a second scope.
		}
		if got := send(t, m, secret, c.request); got.code != codes.OK {
			t.Errorf("%s with %s: %s", m.Name(), c.needs, got.text)
		}
	}
}

func TestEveryRPCFollowsTheRoles(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		send := k.overGRPC(t)
		for _, role := range []rank{rankViewer, rankMember, rankEditor, rankAdmin} {
			t.Run(role.String(), func(t *testing.T) {
				v := k.newVictim(t)
				secret := k.personalKey(t, v.team, role)
				before, calls := v.state(t), callsAt(v.target)
				for _, c := range calls {
					if m := methodFor(t, c.request); role < c.leastRole() {
						equal(t, string(m.Name()), send(t, m, secret, c.request).code, codes.PermissionDenied)
					}
				}
				v.isUnchanged(t, before)
				for _, c := range calls {
					if m := methodFor(t, c.request); role >= c.leastRole() {
						if got := send(t, m, secret, c.request); got.code != codes.OK {
							t.Errorf("%s: %s", m.Name(), got.text)
						}
					}
				}
			})
		}
	})
}

// personalKey returns the key of a new member. The key has every scope, so that only the role limits it.
func (k *kurz) personalKey(t *testing.T, tm team, role rank) string {
	t.Helper()
	p := k.colleague(t, tm, "admin")
	secret := p.NewKey(t, allScopes...)
	remember(secret)
	decode(t, tm.patch(t, "/v1/members/"+p.ID, fmt.Sprintf(`{"role": %q}`, role)), new(kurzv1.Member))
	return secret
}

func TestResolveTellsOnlyWhatTheEdgeTells(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		owner, stranger, send := k.newTeam(t), k.newTeam(t), k.overGRPC(t)
		resolve := func(l *kurzv1.Link) answer {
			request := &kurzv1.ResolveRequest{Code: l.GetCode()}
			return send(t, methodFor(t, request), stranger.key.GetSecret(), request)
		}
		public := owner.plainLink(t)
		contains(t, "a public link", resolve(public).text, public.GetUrl())

		for _, c := range []struct {
			link *newLink
			want codes.Code
		}{
			{&newLink{Url: newURL(), Password: password}, codes.FailedPrecondition},
			{&newLink{Url: newURL(), MaxClicks: 1}, codes.FailedPrecondition},
			{&newLink{Url: newURL(), Disabled: true}, codes.FailedPrecondition},
			{&newLink{Url: newURL(), StartsAt: timestamppb.New(time.Now().Add(time.Hour))}, codes.NotFound},
		} {
			got := resolve(owner.create(t, c.link))
			equal(t, got.text, got.code, c.want)
			lacks(t, "the answer", got.text, c.link.GetUrl())
		}
	})
}

func TestTokensAndReuseStayInTheirWorkspace(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		owner, stranger := k.newTeam(t), k.newTeam(t)
		request, once := &newLink{Url: newURL(), ReuseExisting: true}, idempotencyKey(unique("once"))
		mine := owner.create(t, request, once)
		equal(t, "workspace under the same idempotency key", stranger.create(t, request, once).GetWorkspaceId(), stranger.id)
		equal(t, "workspace of a reused link", stranger.create(t, request).GetWorkspaceId(), stranger.id)

		owner.awaitAudit(t, "link.created", mine)
		owner.awaitAudit(t, "link.created", owner.plainLink(t))
		for path, token := range map[string]string{
			"/v1/links":        decode(t, owner.get(t, "/v1/links?page_size=1"), new(kurzv1.ListLinksResponse)).GetNextPageToken(),
			"/v1/audit-events": decode(t, owner.get(t, "/v1/audit-events?page_size=1"), new(kurzv1.ListAuditEventsResponse)).GetNextPageToken(),
		} {
			next := path + "?page_token=" + url.QueryEscape(token)
			contains(t, "the owner's next page", owner.get(t, next).Body, mine.GetCode())
			lacks(t, "the stranger's next page", stranger.get(t, next).Body, mine.GetCode(), owner.id)
		}
	})
}
