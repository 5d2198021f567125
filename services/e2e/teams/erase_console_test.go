package teams

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
)

func typed(text string) url.Values { return url.Values{"confirm": {text}} }

func TestConsoleErasesForGood(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		admin, serverAdmin := k.colleague(t, tm, "admin"), consoletest.WithKey(t, k.AdminKey, k.REST()...)
		t.Run("a link", func(t *testing.T) { erasesALink(t, tm, admin) })
		t.Run("accounts", func(t *testing.T) { erasesAccounts(t, k, tm, admin, serverAdmin) })
		t.Run("a workspace", func(t *testing.T) { erasesAWorkspace(t, k, tm, serverAdmin) })
	})
}

func erasesALink(t *testing.T, tm team, admin consoletest.Person) {
	pageSays(t, admin.Get(t, "/settings/keys"), "the erasure of links")
	l := tm.plainLink(t)
	page, purge := linkPage("/link", l), linkPage("/link/purge", l)
	contains(t, "a live link's page", admin.Get(t, page).Body, "/link/purge")
	tm.remove(t, l)
	contains(t, "a deleted link's page", admin.Get(t, page).Body, "/link/purge", "/link/restore", "It can be restored until")

	question := admin.Get(t, purge)
	pageSays(t, question, "What goes", "What stays")
	linkIn(t, tm.restore(t, l))
	pageIs(t, admin.Post(t, purge, consoletest.HiddenFields(question)), http.StatusConflict)
	tm.remove(t, l)
	for range 2 { // The second is a double click.
		pageSays(t, admin.Submit(t, purge, consoletest.HiddenFields(question)), "This link was erased for good")
	}
	pageSays(t, admin.Get(t, "/?q="+url.QueryEscape(l.GetShortUrl())), "was erased for good")
	history := awaitPage(t, admin.Browser, page, "Link purged")
	lacks(t, "a purged link's page", history.Body, "/link/restore", "/link/purge", "Destination:", "Saved with no change", strings.TrimPrefix(l.GetUrl(), "https://"))
}

func erasesAccounts(t *testing.T, k *kurz, tm team, admin consoletest.Person, serverAdmin *consoletest.Browser) {
	other, self := k.colleague(t, tm, "member"), k.colleague(t, tm, "member")
	path := "/admin/people/erase?id=" + other.ID
	pageSays(t, serverAdmin.Get(t, path), "What goes", "type "+other.Email)
	pageIs(t, serverAdmin.Post(t, path, typed(self.Email)), http.StatusBadRequest)
	pageSays(t, serverAdmin.Submit(t, path, typed(strings.ToUpper(other.Email))), "Erased the account")
	pageSays(t, serverAdmin.Submit(t, path, typed(other.Email)), "no longer exists")

	path = "/account/erase?id=" + self.ID
	form, secondClick := withField(typed(self.Email), "csrf", self.CSRFToken(t)), self.At(k.REST()...)
	pageSays(t, self.Post(t, path, form), "Your account is erased")
	pageIs(t, secondClick.Post(t, path, form), http.StatusSeeOther)
	pageIs(t, self.Get(t, "/account"), http.StatusUnauthorized)
	lacks(t, "the members", admin.Get(t, "/settings/members").Body, other.Email, self.Email)
}

func erasesAWorkspace(t *testing.T, k *kurz, tm team, serverAdmin *consoletest.Browser) {
	page, path := "/admin/workspace?id="+tm.id, "/admin/workspace/erase?id="+tm.id
	l := tm.plainLink(t)
	pageSays(t, serverAdmin.Get(t, path), "Suspend it first")
	name := decode(t, k.admin.patch(t, "/v1/workspaces/"+tm.id, `{"suspended":true}`), new(kurzv1.Workspace)).GetName()
	awaitPage(t, serverAdmin, page, "Erase…")
	pageIs(t, serverAdmin.Post(t, path, typed("another")), http.StatusBadRequest)
	pageSays(t, serverAdmin.Submit(t, path, typed(name)), "Began to erase "+name)
	if shown := serverAdmin.Get(t, page); shown.Status != http.StatusNotFound {
		pageSays(t, shown, "is being erased")
	}
	pageIs(t, serverAdmin.Post(t, path, typed(name)), http.StatusSeeOther)
	awaitPage(t, serverAdmin, "/admin/link?url="+url.QueryEscape(l.GetShortUrl()), "was erased for good")
}
