package teams

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

func TestCLIChangesManyLinks(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		cli, host := shell{t, k, tm.key.GetSecret()}, tm.newDomain(t)
		a := tm.create(t, &newLink{Url: newURL(), Tags: []string{"Old", "keep"}})
		b := tm.create(t, &newLink{Url: newURL(), Tags: []string{"old", "new"}, Domain: host})
		tm.awaitListed(t, "tag=old", a, b)

		cli.exits(0, "tag list", `keep +1\nnew +1\n[Oo]ld +2`)
		cli.exits(0, "tag rename OLD New", "2 links updated")
		sameList(t, "the renamed tags", tm.reload(t, a).GetTags(), []string{"keep", "New"})
		sameList(t, "the merged tags", tm.reload(t, b).GetTags(), []string{"new"})
		cli.exits(5, "tag rename none other", "no link has the tag")

		cli.exits(1, fmt.Sprintf("edit %s missing %s/%s+ --add-tag both --disabled", a.GetCode(), host, b.GetCode()),
			a.GetCode()+` +updated\nmissing +failed: no link.*\n\S+`+b.GetCode()+` +updated`, "1 of 3 links failed")
		cli.exits(6, "edit "+a.GetShortUrl()+"?utm=1 --remove-tag keep --if-version 1")
		tm.awaitListed(t, "tags=both&state=LINK_STATE_DISABLED", a, b)
		lacks(t, "the list", cli.exits(0, "list --tag both --tag new --state disabled --domain "+host, b.GetCode()), a.GetCode())

		for _, unclear := range []string{"delete", "delete --where-tag=", "delete x --where-tag both", "edit a b --title t --if-version 1", "purge " + a.GetCode()} {
			cli.exits(2, unclear)
		}
		cli.exits(0, "delete --where-tag both --json", `"results"`, "LINK_STATE_DELETED")
		tm.awaitListed(t, "state=LINK_STATE_DELETED", a, b)
		cli.exits(0, "undelete --where-domain "+host, "1 link restored")
		tm.awaitListed(t, "state=LINK_STATE_DELETED", a)
		cli.exits(0, "purge --where-state deleted --yes", "1 link purged")
		lacks(t, "a purged link", cli.exits(0, "show "+a.GetCode(), `State +purged`), "Destination")
		equal(t, "the other link's state", tm.reload(t, b).GetState(), kurzv1.LinkState_LINK_STATE_DISABLED)
	})
}

func TestCLIErasesAnAccountAndAWorkspace(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm, admin := k.newTeam(t), shell{t, k, k.AdminKey}
		person := k.colleague(t, tm, "member")
		admin.exits(2, "account delete "+person.Email, "--yes")
		admin.exits(0, "account delete --yes "+person.Email, "Erased")
		admin.exits(5, "account delete --yes "+person.Email)

		admin.exits(1, "workspace delete --yes "+tm.id, "suspend")
		admin.exits(0, "workspace suspend "+tm.id)
		admin.exits(2, "workspace delete "+tm.id, "--yes")
		admin.exits(0, "workspace delete --yes --json "+tm.id, `"erasing": true`)
	})
}

func TestImportUpdatesLinks(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		cli, file := shell{t, k, tm.key.GetSecret()}, filepath.Join(t.TempDir(), "links.csv")
		l := tm.create(t, &newLink{Url: newURL(), Title: "Spring", Tags: []string{"sale"}, Domain: tm.newDomain(t)})
		tm.awaitListed(t, "", l, tm.plainLink(t))
		edited := strings.Replace(cli.exits(0, "export --no-clicks"), "Spring", "Summer", 1)
		rigtest.Check(t, os.WriteFile(file, []byte(edited), 0o600))

		cli.exits(0, "import --update --dry-run "+file, `Would update line \d \(`+l.GetCode()+`\):\n +title: Spring -> Summer\n`, "1 updated, 0 imported, 1 unchanged")
		equal(t, "the title after a dry run", tm.reload(t, l).GetTitle(), "Spring")
		cli.exits(0, "import --update "+file, "1 updated")
		cli.exits(0, "import --update "+file, "0 updated, 0 imported, 2 unchanged")
		eventually.Within(t, eventually.Timeout, func() error {
			if events := tm.get(t, "/v1/audit-events?type=link.updated"); !strings.Contains(events.Body, "Summer") {
				return fmt.Errorf("the edit has no event: %s", events)
			}
			return nil
		})

		body := fmt.Sprintf(`{"update": true, "links": [{"code": %q, "domain": %q, "tags": null, "forwardQuery": true}]}`, l.GetCode(), l.GetDomain())
		resp := tm.rest.Call(t, http.MethodPost, "/v1/links:import?workspace_id="+tm.id, body)
		equal(t, "the outcome", decode(t, resp, new(kurzv1.ImportLinksResponse)).GetResults()[0].GetOutcome(), kurzv1.ImportOutcome_IMPORT_OUTCOME_UPDATED)
		got := tm.reload(t, l)
		equal(t, "the link", fmt.Sprintln(got.GetTitle(), got.GetTags(), got.GetForwardQuery()), "Summer [] true\n")
	})
}
