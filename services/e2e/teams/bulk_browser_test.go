package teams

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

func TestBulkChangesInABrowser(t *testing.T) {
	t.Parallel()
	// There are more links than the rate allows in one step, however fast the machine is.
	k := clientsOf(rigtest.Single(t, rig.SingleOptions{Args: []string{"--key-rate", "600"}}))
	tm, rows := k.newTeam(t), plainRows(625)
	member := k.colleague(t, tm, "member")
	for _, row := range rows {
		row.OwnerId = member.ID
	}
	resultsIn(t, k.admin.post(t, "/v1/links:batchCreate", &kurzv1.BatchCreateLinksRequest{Links: rows, WorkspaceId: tm.id}), len(rows))
	notTheirs := tm.plainLink(t)

	// stepStatus, unless 0, is the proxy's own answer to the steps that the script sends.
	var stepStatus atomic.Int64
	proxy := browsertest.NewSlowProxy(k.REST()[0])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := stepStatus.Load(); status != 0 && r.URL.Path == "/bulk" && r.Header.Get("Sec-Fetch-Mode") != "navigate" {
			w.WriteHeader(int(status))
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	b := peopleTab{browsertest.NewPage(t, server.URL), k, proxy}
	b.Do(chromedp.EmulateViewport(1280, 1400))
	b.Open("/")
	b.enterPassword(member.Email)

	b.Click("#select-page")
	b.Shows("#selected", "25 selected")
	b.Click("#select-page", "#links li:nth-child(2) .pick", "#links li:nth-child(3) .pick", "#bulk-tags summary")
	b.Fill("#change_tags", hostileName)
	b.submitTwice("[value=add-tags]")
	b.Shows(".toast", "Tagged 2 links")
	b.Shows("#links li:nth-child(3)", hostileName)
	b.Click("#select-all", "#links .pick")
	equal(t, "all, after a row was unticked", b.valueOf(`document.querySelector("#select-all").checked`), "false")

	b.Click("#select-all")
	b.Submit("[value=delete]")
	b.Shows("#job", "This is for 626 links")
	secondClick := `document.querySelector("#job .destroy").dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`
	equal(t, "whether the second click of a double click confirms", b.valueOf(secondClick), "false")
	stepStatus.Store(http.StatusTooManyRequests)
	b.Submit("#job .destroy")
	b.Click("button[data-stop]")
	b.Await("document.activeElement.textContent", "Continue")

	b.Load(chromedp.Reload())
	b.Shows("#job", "to the bin so far, of 626", notTheirs.GetCode())
	stepStatus.Store(http.StatusBadGateway)
	b.Click("button[data-resume]")
	b.Shows("#job .alert", "502")
	stepStatus.Store(0)
	b.Click("button[data-resume]")
	b.Shows("#job", "Moved 625 links to the bin.", "1 link could not be changed", notTheirs.GetCode())
	tm.awaitListed(t, "", notTheirs)
}
