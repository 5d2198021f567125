package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

const (
	importStatus = "#import [data-status]"
	// importState is a script whose value says whether the form is busy, and how many files it has.
	importState = `"bar " + !document.querySelector("progress").hidden + ", disabled " + document.querySelector("[value=import]").disabled +
		", files " + document.querySelector("#file").files.length`
)

// importTab is a tab on the import page, signed in to a new workspace through a proxy.
type importTab struct {
	historyTab

	uploads *atomic.Int32
	// gate holds up uploads while it is locked.
	gate *sync.RWMutex
}

func newImportTab(t *testing.T, k kurz) importTab {
	t.Helper()
	key, proxy := keyInNewWorkspace(t, k, allScopes), browsertest.NewSlowProxy(k.REST()[0])
	b := importTab{uploads: new(atomic.Int32), gate: new(sync.RWMutex)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.URL.Path == "/import" {
			b.uploads.Add(1)
			b.gate.RLock()
			defer b.gate.RUnlock()
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	b.historyTab = historyTab{consoleTab{browsertest.NewPage(t, server.URL)}, rigtest.NewREST(key.Secret, k.REST()...), proxy}
	b.Do(chromedp.EmulateViewport(1280, 900))
	b.Open("/import")
	b.Fill("#key", key.Secret)
	b.Submit("main button")
	return b
}

// holdUploads stops the proxy from reading uploads until resume is called.
func (b importTab) holdUploads() (resume func()) {
	b.gate.Lock()
	resume = sync.OnceFunc(b.gate.Unlock)
	b.T.Cleanup(resume)
	return resume
}

// chooseFile chooses a new file with this content, and returns its path.
func (b consoleTab) chooseFile(content string) string {
	b.T.Helper()
	path := filepath.Join(b.T.TempDir(), "links.csv")
	rigtest.Check(b.T, os.WriteFile(path, []byte(content), 0o600))
	b.Do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{path}))
	return path
}

// changeFile also moves the modification time on, which a coarse clock might not do.
func changeFile(t *testing.T, path, content string) {
	t.Helper()
	before, err := os.Stat(path)
	rigtest.Check(t, err)
	rigtest.Check(t, os.WriteFile(path, []byte(content), 0o600))
	rigtest.Check(t, os.Chtimes(path, time.Time{}, before.ModTime().Add(time.Minute)))
}

func urlRows(n int) string {
	var rows strings.Builder
	rows.WriteString("url\n")
	for i := range n {
		fmt.Fprintf(&rows, "https://example.com/%d\n", i)
	}
	return rows.String()
}

func TestConsoleImportAsksForAChangedFileAgain(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		b, code := newImportTab(t, k), unique("fixed")
		for _, mistake := range []struct{ content, shown string }{
			{"code,url\n" + code + ",javascript:x\n", "Refused1"},
			{"", "is empty"},
		} {
			path := b.chooseFile(mistake.content)
			b.Click("[value=dry-run]")
			b.Shows("main", mistake.shown)
			changeFile(t, path, "code,url\n"+code+",https://example.com/fixed\n")
			b.Click("[value=import]")
			b.Shows(importStatus, "links.csv was changed", "Choose it again")
			b.Await(importState, "bar false, disabled false, files 0")

			b.Do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{path}))
			b.Click("[value=import]")
			b.Shows("#import-report", "Import finished", "Refused0")
		}
		equal(t, "the link", b.api.Get(t, code).URL, "https://example.com/fixed")

		path := b.chooseFile(urlRows(1))
		b.Click("[value=dry-run]")
		b.Shows("#import-report", "To import1")
		rigtest.Check(t, os.Remove(path))
		b.Click("[value=import]")
		b.Shows(importStatus, "Choose it again")
	})
}

func TestConsoleImportShowsItsUploadAndTakesADoubleClickAsOne(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		b := newImportTab(t, k)
		// The file is larger than the sockets' buffers, so that its upload stalls partway.
		b.chooseFile("url,ignored\n" + strings.Repeat("https://example.com/large,"+strings.Repeat("x", 32<<10)+"\n", 750))
		resume := b.holdUploads()
		box, err := chromedp.Run(b.Ctx, chromedp.Evaluate[struct{ X, Y float64 }](`document.querySelector("[value=import]").getBoundingClientRect().toJSON()`))
		rigtest.Check(t, err)
		// The progress bar pushes the button down, but this point stays on it.
		b.Do(chromedp.MouseClickXY(box.X+10, box.Y+30), chromedp.MouseClickXY(box.X+10, box.Y+30, chromedp.ClickCount(2)))
		b.Shows(importStatus, "Uploading: ", "%")
		b.Await(importState, "bar true, disabled true")
		resume()
		b.Shows("#import-report", "Import finished")
		b.Await(importState, "bar false, disabled false, files 1")
		equal(t, "uploads", b.uploads.Load(), 1)
	})
}

func TestConsoleShowsTheProgressOfASlowImport(t *testing.T) {
	t.Parallel()
	k, _ := startSingle(t, rig.SingleOptions{Args: []string{"--key-rate=1200"}})
	b := newImportTab(t, k)
	// At this rate the import would take a quarter of an hour.
	b.chooseFile(urlRows(20_000))
	b.Click("[value=import]")
	b.Shows(importStatus, "Importing: ", ",000 rows done", "rate limit")
	b.Await(importState, "bar true, disabled true")
	b.Await(`document.querySelector("progress").position > 0`, "true")

	other := b.secondTab()
	other.ShowsSoon("/import", "Import links")
	other.Await(importState, "bar false, disabled false")
	other.chooseFile("url\n" + newURL() + "\n")
	other.Click("[value=dry-run]")
	other.Shows("#import-report", "To import1")
	b.Shows(importStatus, "rows done")

	// Leaving stops the import, and Back gives a form that is not stuck on it.
	b.Open("/reference")
	_, err := chromedp.Run(b.Ctx, chromedp.Evaluate[bool]("history.back(), true"))
	rigtest.Check(t, err)
	b.Await(importState, "bar false, disabled false")
	equal(t, "uploads from both tabs", b.uploads.Load(), 2)
}

func TestConsoleImportsWithAndWithoutScripts(t *testing.T) {
	withAndWithoutScripts(t, func(t *testing.T, _ kurz, b historyTab) {
		good, bad := unique("good"), unique("bad")
		file := "code,url,disabled\n" + good + ",https://example.com/good,true\n" + bad + ",javascript:x,false\n"
		for _, step := range []struct{ action, heading string }{{"dry-run", "nothing was written"}, {"import", "Import finished"}} {
			b.Open("/import")
			b.chooseFile(file)
			b.Click("[value=" + step.action + "]")
			b.Shows("#import-report", step.heading, "Refused1", bad, "disabled or archived (1)")
		}
		equal(t, "the link", b.api.Get(t, good).URL, "https://example.com/good")
	})
}

func TestConsoleImportPreviewsAndAppliesAnUpdate(t *testing.T) {
	t.Parallel()
	onSingle(t, func(t *testing.T, k kurz) {
		b := newImportTab(t, k)
		l := b.api.Create(t, rigtest.NewLink{URL: newURL(), Title: "Old"})
		b.chooseFile("code,title\n" + l.Code + ",<b>New</b>\n")
		b.Click("#update", "[value=dry-run]")
		b.Shows("#import-report", "To update1", "title: Old → <b>New</b>")
		b.Await(`"count visible " + document.querySelector("#refused").checkVisibility()`, "count visible true")
		equal(t, "the title after a dry run", b.api.Get(t, l.Code).Title, "Old")
		// The box is still ticked.
		b.Click("[value=import]")
		b.Shows("#import-report", "Import finished", "Updated1")
		equal(t, "the title", b.api.Get(t, l.Code).Title, "<b>New</b>")
	})
}
