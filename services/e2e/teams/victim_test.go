package teams

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// rank orders callers by what they may do.
type rank int

const (
	rankAnybody rank = iota
	rankViewer
	rankMember
	rankEditor
	rankAdmin
	rankServerAdmin
)

// String returns the name of a role.
func (r rank) String() string {
	return [...]string{"anybody", "viewer", "member", "editor", "admin", "server admin"}[r]
}

// victim is a workspace with one of everything.
type victim struct {
	team
	target target
	links  []*kurzv1.Link
	// private is text that only its own keys and members may see.
	private []string
}

func (k *kurz) newVictim(t *testing.T) victim {
	tm, title := k.newTeam(t), unique("title")
	domain, hook := tm.newDomain(t), tm.newWebhook(t, accept)
	owner, heir := k.colleague(t, tm, "member"), k.colleague(t, tm, "member")
	invitation := decode(t, tm.post(t, "/v1/invitations", &kurzv1.CreateInvitationRequest{Email: unique("invited") + "@example.com"}), new(kurzv1.Invitation))
	links := []*kurzv1.Link{
		tm.create(t, &newLink{Url: newURL(), Alias: unique("shared"), Title: title, Tags: []string{title}, OwnerId: owner.ID, TrackConversions: true}),
		tm.create(t, &newLink{Url: newURL(), Alias: unique("branded"), Title: title, OwnerId: owner.ID, Domain: domain}),
	}
	report := tm.share(t, &kurzv1.CreateReportRequest{Tag: title})
	return victim{
		team: tm, links: links, private: []string{title, tm.key.GetName(), hook.GetUrl(), owner.Name, invitation.GetEmail()},
		target: target{
			workspace: tm.id, key: tm.key.GetId(), webhook: hook.GetId(), domain: domain, invitation: invitation.GetId(), report: report.GetId(),
			member: owner.ID, heir: heir.ID, partner: k.newTeam(t).id, adminKey: k.AdminKey,
			code: links[0].GetCode(), branded: links[1].GetCode(), click: k.clickID(t, links[0]), receiver: hook.GetUrl(),
		},
	}
}

// lastUse matches a key's time of last use, which even a refused call changes.
var lastUse = regexp.MustCompile(`,\s*"last_used_at":\s*("[^"]*"|null)`)

// state returns all that a refused call must leave as it is.
func (v victim) state(t *testing.T) []string {
	var all []string
	for _, path := range []string{"/v1/workspaces/" + v.id, "/v1/links", "/v1/keys", "/v1/domains", "/v1/webhooks", "/v1/members", "/v1/invitations", "/v1/reports"} {
		resp := v.get(t, path)
		equal(t, "status of "+path, resp.Status, http.StatusOK)
		all = append(all, lastUse.ReplaceAllString(resp.Body, ""))
	}
	for _, l := range v.links {
		all = append(all, toJSON(v.reload(t, l)))
	}
	// The log is written in the background, so wait for an event that follows all others.
	marker := v.plainLink(t)
	v.remove(t, marker)
	var events []string
	for _, e := range v.awaitAudit(t, "link.deleted", marker) {
		if e.GetActor() != v.key.GetId() {
			events = append(events, e.GetType()+" by "+e.GetActor())
		}
	}
	slices.Sort(events)
	return append(all, strings.Join(events, "\n"))
}

func (v victim) isUnchanged(t *testing.T, before []string) {
	t.Helper()
	for i, after := range v.state(t) {
		equal(t, "the victim's state", after, before[i])
	}
}

// nonexistentLike returns names of the same form that do not exist, and a way to map them back.
func nonexistentLike(v target) (target, *strings.Replacer) {
	var pairs []string
	for _, name := range []*string{&v.workspace, &v.key, &v.webhook, &v.domain, &v.invitation, &v.report, &v.member, &v.heir, &v.code, &v.branded} {
		ghost := (*name)[:len(*name)-4] + "aaaa"
		pairs, *name = append(pairs, ghost, *name), ghost
	}
	return v, strings.NewReplacer(pairs...)
}
