package teams

import (
	"bufio"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/kurz-links/kurz/services/e2e/internal/browsertest"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/standin"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

// crawl follows the links of every page, and reports each URL that does not have the base path exactly once.
// It opens a few pages of each path, because queries are endless.
const crawl = `(async () => {
  const queue = [location.href], opened = new Map(), problems = [];
  for (const url of queue) {
    const response = await fetch(url, { headers: { Accept: "text/html" } });
    if (response.status >= 500) problems.push(response.status + " " + url);
    if (!response.url.startsWith(location.origin + "/kurz/")) problems.push(url + " leads to " + response.url);
    if (!response.headers.get("Content-Type")?.startsWith("text/html")) continue;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const element of page.querySelectorAll("*")) for (const { name, value } of element.attributes) {
      const isLink = ["href", "src"].includes(name);
      if (["value", "placeholder", "aria-keyshortcuts"].includes(name) || !(isLink || name.endsWith("action") || value.startsWith("/"))) continue;
      const target = new URL(value, url), queries = opened.get(target.pathname) ?? new Set();
      if (target.origin !== location.origin) continue;
      if (target.pathname.split("/").lastIndexOf("kurz") !== 1) problems.push(url + " has " + name + "=" + value);
      else if (isLink && queries.size < 3 && !queries.has(target.search)) {
        opened.set(target.pathname, queries.add(target.search));
        queue.push(target.href);
      }
    }
  }
  window.crawled = "problems: [" + problems.join("\n") + "] paths: " + [...opened.keys()].join(" ") + " ";
})().catch((error) => (window.crawled = "failed: " + error)), ""`

// startNginx runs a shipped example on loopback, for k. changes are more pairs of old and new text.
func startNginx(t *testing.T, k *kurz, example, addr, certFile, keyFile string, changes ...string) *standin.Nginx {
	text, err := os.ReadFile("../../../deploy/nginx/" + example)
	rigtest.Check(t, err)
	at := k.Creates[0].Addrs
	sites := strings.NewReplacer(append(changes,
		"listen 443", "listen "+addr, "listen 80", "listen "+freeAddr(t), "listen [::]", "# ",
		"/etc/ssl/kurz/fullchain.pem", certFile, "/etc/ssl/kurz/privkey.pem", keyFile,
		"127.0.0.1:8080", k.Edges()[0], "127.0.0.1:8081", at.API, "127.0.0.1:8082", at.GRPC,
	)...).Replace(string(text))
	nginx, err := standin.StartNginx(t.Context(), sites)
	standintest.Check(t, err)
	t.Cleanup(func() { rigtest.Check(t, nginx.Close()) })
	return nginx
}

func TestNginxExampleServesLinksRESTAndGRPC(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		cert, certFile, keyFile := writeCertificate(t, ownHost, consoleHost)
		port, key := httpsPort{addr: freeAddr(t), roots: cert.Roots()}, "Authorization: Bearer "+k.AdminKey
		startNginx(t, k, "kurz.conf", port.addr, certFile, keyFile)

		const console = "https://" + consoleHost
		contains(t, "the console", port.get(t, console+"/").Body, "Sign in")
		body := `{"url": "` + newURL() + strings.Repeat("a", 8000) + `"` + strings.Repeat(" ", 2<<20) + "}"
		l := linkIn(t, port.call(t, http.MethodPost, console+"/v1/links", body, key))
		feed, err := port.open(t, http.MethodGet, console+"/v1/clicks?code="+l.GetCode(), "", key)
		rigtest.Check(t, err)
		defer feed.Body.Close()
		equal(t, "a long destination", port.get(t, l.GetShortUrl()).Location(), l.GetUrl())
		awaitLine(t, bufio.NewScanner(feed.Body), l.GetCode())

		servesGRPC(t, k, port.dial(t, consoleHost))
		between := port.call(t, http.MethodPost, console+"/kurz.peer.v1.PeerService/WatchChanges", "", "Content-Type: application/grpc")
		equal(t, "a call between services", between.Status, http.StatusNotFound)
	})
}

func TestConsoleWorksUnderAPathBehindNginx(t *testing.T) {
	t.Parallel()
	cert, certFile, keyFile := writeCertificate(t, "127.0.0.1")
	port := httpsPort{addr: freeAddr(t), roots: cert.Roots()}
	console := "https://" + port.addr + "/kurz"
	k := clientsOf(rigtest.Single(t, rig.SingleOptions{BaseURL: baseURL, Args: []string{
		"--console-url", console, "--trusted-proxies", "127.0.0.1", "--auth-header", "X-Forwarded-Email",
	}}))
	nginx := startNginx(t, k, "under-a-path.conf", port.addr, certFile, keyFile)

	b := browsertest.NewPage(t, console)
	_, err := chromedp.Call(b.Ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	rigtest.Check(t, err)
	b.Do(chromedp.Navigate(regexp.MustCompile(`https://\S+/sign-in/once\S+`).FindString(k.Creates[0].Log())))
	b.Await("location.href + '.'", console+"/.")
	b.Fill("#url", newURL())
	b.Submit("#shorten button.primary")
	code := k.admin.search(t, "")[0]
	b.Await("[...document.fonts].map((font) => font.status) + ' ' + document.cookie", "loaded", "kurz_zone=")

	invitation := consoletest.Invite(t, k.admin.rest, "default", "editor@example.com", "editor")
	contains(t, "an invitation", port.get(t, "https://"+port.addr+invitation).Body, "editor@example.com", `action="/kurz/`)
	contains(t, "a header from a client", port.get(t, console+"/", "X-Forwarded-Email: editor@example.com").Body, `action="/kurz/sign-in"`)
	shared := k.admin.share(t, &newReport{Code: code})
	contains(t, "a shared report", port.get(t, shared.GetUrl()).Body, `formaction="/kurz`+pageOf(shared)+`/stats.csv"`)
	contains(t, "the description", port.get(t, console+"/openapi.json").Body, `"basePath": "/kurz"`)
	contains(t, "the reference", port.get(t, console+"/reference").Body, "'"+console+"/v1/links'")

	// Without Sec-Fetch-Site only Origin tells, and it differs from the Host that nginx sends, which has no port.
	post := func(path, origin string, form url.Values) rigtest.Response {
		return port.call(t, http.MethodPost, console+path, form.Encode(),
			"Content-Type: application/x-www-form-urlencoded", "Origin: "+origin, "Referer: "+console+"/settings/keys?a=b")
	}
	signIn := url.Values{"key": {k.AdminKey}, "next": {"/analytics"}}
	equal(t, "a form from elsewhere", post("/sign-in", "https://other.example", signIn).Status, http.StatusForbidden)
	signedIn := post("/sign-in", "https://"+port.addr, signIn)
	equal(t, "after signing in", signedIn.Location(), "/kurz/analytics")
	contains(t, "the cookie", signedIn.Header.Get("Set-Cookie"), "Path=/kurz;", "Secure")
	equal(t, "the way back to a form", consoletest.HiddenFields(post("/settings/keys", "https://"+port.addr, nil)).Get("next"), "/settings/keys?a=b")

	useConsole := func() {
		b.Open("/link?code=" + code)
		b.Shows("[data-live-state]", "Listening")
		k.edge.Get(t, code)
		b.Await("document.querySelector('[data-live] a')?.href", console+"/link?")

		file := filepath.Join(t.TempDir(), "links.csv")
		rigtest.Check(t, os.WriteFile(file, []byte("url\n"+newURL()+"\n"+strings.Repeat("\n", 2<<20)), 0o600))
		b.Open("/import")
		b.Do(chromedp.SetUploadFiles(chromedp.CSS("#file"), []string{file}))
		b.Click("button[value=import]")
		b.Shows("#import-report", "Import finished")

		b.Open("")
		b.Await(crawl)
		b.Await("window.crawled", "paths: ")
		rigtest.Check(t, b.Has("window.crawled", "problems: []", "/kurz/link/edit ", "/kurz/settings/audit ", "/kurz/reference ", "/kurz/admin/people "))
	}
	useConsole()

	// The same must work if the proxy strips the path, and sends a Host of its own.
	rigtest.Check(t, nginx.Close())
	startNginx(t, k, "under-a-path.conf", port.addr, certFile, keyFile,
		"http://127.0.0.1:8081;", "http://"+k.REST()[0]+"/;", "proxy_set_header Host $host;", "")
	useConsole()
	b.Submit("[aria-label='Sign out']")
	b.Await("location.href", console+"/")
	b.Shows("main", "Sign in")
}
