package console

import (
	"context"
	"encoding/json"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/gateway"
	"github.com/kurz-links/kurz/services/internal/api/admission"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
)

// anyKey accepts every key.
type anyKey struct{}

func (anyKey) Authenticate(context.Context, string) (auth.Caller, error) {
	return auth.Caller{KeyID: "key"}, nil
}

// fakeAPI treats "the key" as the admin key, passes imports to importLinks, and answers all other
// calls with empty results.
type fakeAPI struct {
	grpc.ClientConnInterface
	importLinks func(*kurzv1.ImportLinksRequest, *kurzv1.ImportLinksResponse) error
}

func (a fakeAPI) Invoke(ctx context.Context, _ string, request, reply any, _ ...grpc.CallOption) error {
	switch reply := reply.(type) {
	case *kurzv1.Caller:
		sent, _ := metadata.FromOutgoingContext(ctx)
		reply.Admin = slices.Contains(sent.Get(rpc.BinaryKeyMetadata), "Bearer the key")
	case *kurzv1.ImportLinksResponse:
		return a.importLinks(request.(*kurzv1.ImportLinksRequest), reply)
	}
	return nil
}

func openDocuments(t *testing.T) store.Documents {
	t.Helper()
	db, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db.Stores().Control
}

func newConsole(t *testing.T, o Options) (*Console, http.Handler) {
	t.Helper()
	o.Log = slog.New(slog.DiscardHandler)
	c, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return c, c.Handler(gateway.NewBodies(anyKey{}, admission.NewBudget()))
}

// user is a browser.
type user struct {
	site         http.Handler
	cookie, csrf string
}

func signIn(t *testing.T, o Options) user {
	t.Helper()
	c, site := newConsole(t, o)
	u := user{site: site}
	u.cookie = u.get(c.FirstRunLink("the key")).Header().Get("Set-Cookie")
	_, rest, _ := strings.Cut(u.get("/import").Body.String(), `name="csrf" value="`)
	u.csrf, _, _ = strings.Cut(rest, `"`)
	return u
}

func (u user) get(path string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	r.Header.Set("Cookie", u.cookie)
	u.site.ServeHTTP(w, r)
	return w
}

func (u user) post(path string, form url.Values) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodPost, path, strings.NewReader(form.Encode())), httptest.NewRecorder()
	r.Header.Set("Cookie", u.cookie)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	u.site.ServeHTTP(w, r)
	return w
}

var hiddenInput = regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`)

func hiddenFields(markup string) url.Values {
	form := url.Values{}
	for _, field := range hiddenInput.FindAllStringSubmatch(markup, -1) {
		form.Add(field[1], html.UnescapeString(field[2]))
	}
	return form
}

// upload returns the request that imports file, with the time zone Asia/Kolkata.
func (u user) upload(ctx context.Context, file string) *http.Request {
	part := func(disposition, content string) string {
		return "--b\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n"
	}
	body := part(`name="csrf"`, u.csrf) + part(`name="action"`, "import") + part(`name="time-zone"`, "Asia/Kolkata") +
		part(`name="file"; filename="a.csv"`, file) + "--b--\r\n"
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/import", strings.NewReader(body))
	r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	r.Header.Set("Cookie", u.cookie)
	return r
}

func TestInvitationsAndSessionsExpire(t *testing.T) {
	now := time.Now()
	c, site := newConsole(t, Options{API: fakeAPI{}, Control: openDocuments(t), Now: func() time.Time { return now }})
	u := user{site: site}
	openAfter := func(wait time.Duration) *httptest.ResponseRecorder {
		path := c.FirstRunLink("the key")
		now = now.Add(wait)
		return u.get(path)
	}
	if late := openAfter(FirstRunLifetime); late.Code != http.StatusUnauthorized || late.Header().Get("Set-Cookie") != "" {
		t.Errorf("an expired link gave %d and %v", late.Code, late.Header())
	}

	u.cookie = openAfter(FirstRunLifetime - time.Second).Header().Get("Set-Cookie")
	now = now.Add(14*24*time.Hour - time.Second)
	if page := u.get("/settings/keys"); page.Code != http.StatusOK {
		t.Errorf("in its last second, a session with the admin key gets %d", page.Code)
	}
	now = now.Add(time.Second)
	if page := u.get("/settings/keys"); page.Code != http.StatusUnauthorized {
		t.Errorf("after its lifetime, a session gets %d", page.Code)
	}
}

func TestAnImportSendsItsProgressWhileItRuns(t *testing.T) {
	w := httptest.NewRecorder()
	var sentBeforeCall []string
	api := fakeAPI{importLinks: func(req *kurzv1.ImportLinksRequest, reply *kurzv1.ImportLinksResponse) error {
		sentBeforeCall = append(sentBeforeCall, w.Body.String())
		if len(sentBeforeCall) == 2 {
			return rpc.Exhausted("too fast", time.Millisecond)
		}
		for range req.GetLinks() {
			reply.Results = append(reply.Results, &kurzv1.ImportResult{Outcome: kurzv1.ImportOutcome_IMPORT_OUTCOME_IMPORTED})
		}
		return nil
	}}
	u := signIn(t, Options{API: api, Control: openDocuments(t), Now: time.Now})
	r := u.upload(t.Context(), "url\n"+strings.Repeat("https://a.example/\n", 1500))
	r.Header.Set("Accept", "text/event-stream")
	u.site.ServeHTTP(w, r)

	// The reader is ahead of the calls by an amount that varies, and so does the percentage.
	const advanced, waiting = `data: {"rows":1000,"percent":\d+}\n\n`, `data: {"rows":1000,"percent":\d+,"waiting":true}\n\n`
	matches := func(sent, pattern string) bool { return regexp.MustCompile("^" + pattern + "$").MatchString(sent) }
	if want := []string{"", advanced, advanced + waiting}; !slices.EqualFunc(sentBeforeCall, want, matches) || !w.Flushed {
		t.Errorf("before each call the browser had %q, want %q", sentBeforeCall, want)
	}
	events := strings.Split(w.Body.String(), "\n\n")
	var last struct{ Page string }
	err := json.Unmarshal([]byte(strings.TrimPrefix(events[len(events)-2], "data: ")), &last)
	if err != nil || !strings.Contains(last.Page, `id="imported">1,500<`) {
		t.Errorf("the last event has no report: %v, %.300s", err, last.Page)
	}
}
