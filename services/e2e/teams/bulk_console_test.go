package teams

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

// selection returns the list's form with these rows ticked, or with "all that match" if there are none.
func selection(action string, links ...*kurzv1.Link) url.Values {
	form := url.Values{"do": {action}}
	for _, l := range links {
		form.Add("link", l.GetDomain()+"/"+l.GetCode())
	}
	if len(links) == 0 {
		form.Set("all", "on")
	}
	return form
}

func withField(form url.Values, name, value string) url.Values {
	form.Set(name, value)
	return form
}

// runJob sends a bulk form, presses Continue while the job is running, and returns the page that follows.
func runJob(t *testing.T, p consoletest.Person, path string, form url.Values) rigtest.Response {
	t.Helper()
	page := p.Post(t, path, form)
	for page.Status == http.StatusOK && strings.Contains(page.Body, `data-stage="running"`) {
		page = p.Post(t, path, consoletest.RepeatedFields(page))
	}
	if page.Status == http.StatusSeeOther {
		return p.Get(t, page.Location())
	}
	return page
}

// awaitPage reloads a page until its text, which may lag, has the part.
func awaitPage(t *testing.T, b *consoletest.Browser, path, part string) (page rigtest.Response) {
	t.Helper()
	eventually.Within(t, eventually.Timeout, func() error {
		if page = b.Get(t, path); !strings.Contains(consoletest.Text(page), part) {
			return fmt.Errorf("%s lacks %q: %.1000s", path, part, consoletest.Text(page))
		}
		return nil
	})
	return page
}

func pageSays(t *testing.T, page rigtest.Response, parts ...string) {
	t.Helper()
	pageIs(t, page, http.StatusOK, parts...)
}

func tagsOf(l *kurzv1.Link) []string { return slices.Sorted(slices.Values(l.GetTags())) }

func TestConsoleChangesLinksInBulk(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		member, admin := k.newLinkOwner(t, tm, "member"), k.colleague(t, tm, "admin")
		t.Run("finding", func(t *testing.T) { findsLinks(t, k, tm, member) })
		t.Run("selected rows", func(t *testing.T) { changesSelectedRows(t, tm, member, admin) })
		t.Run("tags", func(t *testing.T) { renamesTags(t, tm, admin) })
		t.Run("the bin", func(t *testing.T) { emptiesTheBin(t, tm, member, admin) })
	})
}

func findsLinks(t *testing.T, k *kurz, tm team, member linkOwner) {
	viewer, domain := k.colleague(t, tm, "viewer"), tm.newDomain(t)
	both := member.create(t, &newLink{Url: newURL(), Tags: []string{"red", "a, b"}})
	off := tm.create(t, &newLink{Url: newURL(), Tags: []string{"red"}, Disabled: true})
	branded := tm.create(t, &newLink{Url: newURL(), Tags: []string{"red"}, Domain: domain})
	tm.awaitListed(t, "tag=red", both, off, branded)
	for query, want := range map[string]*kurzv1.Link{
		"tag=red&tag=a,+b": both, "tags=RED,+%22a,+b%22": both, "tag=red&state=disabled": off, "domain=" + domain: branded,
		"tag=red&owner=" + member.ID: both, "q=" + url.QueryEscape(branded.GetShortUrl()+"."): branded,
	} {
		page := viewer.Get(t, "/?"+query).Body
		equal(t, "rows for "+query, strings.Count(page, "Actions for"), 1)
		contains(t, "the list for "+query, page, "Actions for "+want.GetDomain()+"/"+want.GetCode())
	}
	list := viewer.Get(t, "/?state=active&tag=red").Body
	contains(t, "a row's tag", list, `href="/?state=active&amp;tag=red&amp;tag=a%2C&#43;b"`)
	pageIs(t, viewer.Get(t, "/?state=asleep"), http.StatusBadRequest)
	pageSays(t, viewer.Get(t, "/?state=active&q="+url.QueryEscape(off.GetShortUrl())), "does not match the filters")

	tm.remove(t, off)
	search := "?q=" + url.QueryEscape(off.GetShortUrl())
	awaitPage(t, viewer.Browser, "/"+search, "is in the bin , and can be restored for 30 days")
	bin := awaitPage(t, viewer.Browser, "/bin"+search, "30 days left")
	// A viewer selects links only to see their analytics.
	equal(t, "a viewer's actions on a selection", strings.Count(list, `name="do"`), 1)
	contains(t, "a viewer's list", list, `name="do" value="stats"`)
	lacks(t, "a viewer's list", list, "/link/restore")
	lacks(t, "a viewer's pages", bin.Body+viewer.Get(t, "/tags").Body, `"/bulk`, `type="checkbox"`, "/link/restore")
}

func changesSelectedRows(t *testing.T, tm team, member linkOwner, admin consoletest.Person) {
	own, other := member.create(t, &newLink{Url: newURL(), Tags: []string{"kept"}}), tm.plainLink(t)
	summary := runJob(t, member.Person, "/bulk", withField(selection("add-tags", own, other), "change_tags", "one, two"))
	pageSays(t, summary, "Tagged 1 link.", "1 link could not be changed", other.GetCode()+" Link", "has no owner")
	sameList(t, "the tags", tagsOf(tm.reload(t, own)), []string{"kept", "one", "two"})
	pageIs(t, member.Post(t, "/bulk", withField(selection("hand-on", own), "new_owner", admin.ID)), http.StatusForbidden)

	empty := admin.Post(t, "/bulk", selection("remove-tags", own))
	pageIs(t, empty, http.StatusBadRequest)
	pageSays(t, runJob(t, admin, "/bulk", withField(consoletest.HiddenFields(empty), "change_tags", "ONE")), "Removed the tags from 1 link")
	pageSays(t, runJob(t, admin, "/bulk", selection("disable", own, other)), "Disabled 2 links")
	pageSays(t, runJob(t, admin, "/bulk", selection("enable", other)), "Enabled 1 link")
	pageSays(t, runJob(t, admin, "/bulk", withField(selection("hand-on", other), "new_owner", member.ID)), "Handed on 1 link")
	pageSays(t, runJob(t, admin, "/bulk", withField(selection("hand-on", own), "new_owner", "nobody")), "Handed on 1 link")
	own, other = tm.reload(t, own), tm.reload(t, other)
	equal(t, "the first link", fmt.Sprintln(tagsOf(own), own.GetDisabled(), own.GetOwnerId()), "[kept two] true \n")
	equal(t, "the second link", fmt.Sprintln(tagsOf(other), other.GetDisabled(), other.GetOwnerId()), "[] false "+member.ID+"\n")
	pageSays(t, runJob(t, admin, "/bulk", url.Values{"do": {"delete"}}), "Select at least one link")
}

func renamesTags(t *testing.T, tm team, admin consoletest.Person) {
	first, second := tm.create(t, &newLink{Url: newURL(), Tags: []string{"promo", "sale"}}), tm.create(t, &newLink{Url: newURL(), Tags: []string{"promo"}})
	awaitPage(t, admin.Browser, "/tags", "promo 2 links")
	rename := func(name string) url.Values { return url.Values{"do": {"rename-tag"}, "new_name": {name}} }
	pageSays(t, runJob(t, admin, "/bulk?tag=promo", rename("Promo")), "Renamed the tag on 2 links")
	sameList(t, "the tags in another case", tagsOf(tm.reload(t, first)), []string{"Promo", "sale"})

	warning := runJob(t, admin, "/bulk?tag=Promo", rename("sale"))
	pageSays(t, warning, "Merge the tags", "This is for 2 links", "already in use")
	sameList(t, "the tags before the merge", tagsOf(tm.reload(t, second)), []string{"Promo"})
	runJob(t, admin, "/bulk?tag=Promo", consoletest.HiddenFields(warning))
	sameList(t, "the merged tags", append(tagsOf(tm.reload(t, first)), tagsOf(tm.reload(t, second))...), []string{"sale", "sale"})
	tm.awaitListed(t, "tag=Promo")
	pageSays(t, runJob(t, admin, "/bulk?tag=Promo", rename("sale")), "No links were left to change")

	question := awaitPage(t, admin.Browser, "/bulk?do=drop-tag&tag=sale", "This is for 2 links")
	pageSays(t, runJob(t, admin, "/bulk?tag=sale", consoletest.HiddenFields(question)), "Removed the tag from 2 links")
	sameList(t, "the tags after the removal", tagsOf(tm.reload(t, first)), nil)
}

func emptiesTheBin(t *testing.T, tm team, member linkOwner, admin consoletest.Person) {
	const path = "/bulk?tag=old"
	create := func() *kurzv1.Link { return tm.create(t, &newLink{Url: newURL(), Tags: []string{"old"}}) }
	restored, purged := create(), create()
	tm.awaitListed(t, "tag=old", restored, purged)
	question := runJob(t, admin, path, selection("delete"))
	pageSays(t, question, "This is for 2 links")
	late := create()
	tm.awaitListed(t, "tag=old", restored, purged, late)
	pageSays(t, runJob(t, admin, path, consoletest.HiddenFields(question)), "Moved 2 links to the bin")
	tm.awaitListed(t, "tag=old&state=LINK_STATE_DELETED", restored, purged)
	lacks(t, "a member's bin", member.Get(t, "/bin").Body, `value="purge"`)

	// Between the question and the answer, another tab deletes one link and restores another.
	all, one := runJob(t, admin, path, selection("purge")), runJob(t, admin, path, selection("purge", restored))
	pageSays(t, all, "This is for 2 links", "What goes", "What stays")
	pageSays(t, runJob(t, admin, path, selection("delete", late)), "Moved 1 link to the bin")
	pageSays(t, runJob(t, admin, path, selection("restore", restored)), "Restored 1 link")
	tm.awaitListed(t, "tag=old&state=LINK_STATE_DELETED", late, purged)
	pageSays(t, runJob(t, admin, path, consoletest.HiddenFields(one)), "no longer in the bin")
	pageSays(t, runJob(t, admin, path, consoletest.HiddenFields(all)), "Erased 1 link for good")
	for l, want := range map[*kurzv1.Link]string{restored: restored.GetUrl(), late: late.GetUrl(), purged: ""} {
		equal(t, "the destination of "+l.GetCode(), tm.reload(t, l).GetUrl(), want)
	}
}
