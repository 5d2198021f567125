// Package consoletest uses the console as a browser without JavaScript would, and makes people to sign in as.
package consoletest

import (
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

// Password is that of everybody whom Join makes.
const Password = "correct horse battery staple"

var hiddenInput = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)

// Browser keeps cookies, follows no redirect, and takes the create instances in turn.
type Browser struct {
	// Headers are sent with every request.
	Headers []rigtest.Header

	site    *rigtest.REST
	mu      sync.Mutex
	cookies map[string]string
}

// New returns a browser that is not signed in.
func New(addrs ...string) *Browser {
	return &Browser{site: rigtest.NewREST("", addrs...), cookies: map[string]string{}}
}

// At returns a browser that sends a copy of b's cookies to other addresses.
func (b *Browser) At(addrs ...string) *Browser {
	b.mu.Lock()
	defer b.mu.Unlock()
	return &Browser{site: rigtest.NewREST("", addrs...), cookies: maps.Clone(b.cookies)}
}

func (b *Browser) send(t testing.TB, method, path, body string, headers ...rigtest.Header) rigtest.Response {
	t.Helper()
	b.mu.Lock()
	var pairs []string
	for name, value := range b.cookies {
		pairs = append(pairs, name+"="+value)
	}
	b.mu.Unlock()
	headers = append(headers, rigtest.Header{Name: "Accept", Value: "text/html"}, rigtest.Header{Name: "Cookie", Value: strings.Join(pairs, "; ")})
	resp := b.site.Call(t, method, path, body, append(headers, b.Headers...)...)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, cookie := range (&http.Response{Header: resp.Header}).Cookies() {
		b.cookies[cookie.Name] = cookie.Value
		if cookie.MaxAge < 0 {
			delete(b.cookies, cookie.Name)
		}
	}
	return resp
}

// Get requests a page.
func (b *Browser) Get(t testing.TB, path string) rigtest.Response {
	t.Helper()
	return b.send(t, http.MethodGet, path, "")
}

// Head returns the status and the headers of a response, which may be an endless stream.
func (b *Browser) Head(t testing.TB, path string) rigtest.Response {
	t.Helper()
	return b.send(t, http.MethodHead, path, "", rigtest.Header{Name: "Connection", Value: "close"})
}

// Upload sends a file to be imported, with the CSRF token of a form.
func (b *Browser) Upload(t testing.TB, path, token, file string) rigtest.Response {
	t.Helper()
	var body strings.Builder
	parts := multipart.NewWriter(&body)
	rigtest.Check(t, errors.Join(parts.WriteField("csrf", token), parts.WriteField("action", "import")))
	part, err := parts.CreateFormFile("file", "links.csv")
	rigtest.Check(t, err)
	_, err = io.WriteString(part, file)
	rigtest.Check(t, errors.Join(err, parts.Close()))
	return b.send(t, http.MethodPost, path, body.String(), rigtest.Header{Name: "Content-Type", Value: parts.FormDataContentType()})
}

// CSRFToken returns the token that forms carry in the browser's current workspace.
func (b *Browser) CSRFToken(t testing.TB) string {
	t.Helper()
	// Even the page that refuses a user has the form for signing out.
	return HiddenFields(b.Get(t, "/account")).Get("csrf")
}

// Post sends a form. Unless the form has a CSRF token, it gets that of the browser's current workspace.
func (b *Browser) Post(t testing.TB, path string, form url.Values) rigtest.Response {
	t.Helper()
	sent := url.Values{}
	maps.Copy(sent, form)
	if !sent.Has("csrf") {
		sent.Set("csrf", b.CSRFToken(t))
	}
	return b.send(t, http.MethodPost, path, sent.Encode(), rigtest.Header{Name: "Content-Type", Value: "application/x-www-form-urlencoded"})
}

// Submit is Post for a form that must succeed. It returns the page that follows.
func (b *Browser) Submit(t testing.TB, path string, form url.Values) rigtest.Response {
	t.Helper()
	resp := b.Post(t, path, form)
	if resp.Status != http.StatusSeeOther {
		t.Fatalf("POST %s gave %d: %s", path, resp.Status, Text(resp))
	}
	return b.Get(t, resp.Location())
}

// WithKey returns a browser that has signed in with a key.
func WithKey(t testing.TB, key string, addrs ...string) *Browser {
	t.Helper()
	b := New(addrs...)
	b.Submit(t, "/sign-in", url.Values{"key": {key}})
	return b
}

// HiddenFields returns the hidden inputs of all forms on a page, with the last value of each name.
func HiddenFields(page rigtest.Response) url.Values {
	fields := RepeatedFields(page)
	for name, values := range fields {
		fields[name] = values[len(values)-1:]
	}
	return fields
}

// RepeatedFields is HiddenFields with every value of each name.
func RepeatedFields(page rigtest.Response) url.Values {
	fields := url.Values{}
	for _, match := range hiddenInput.FindAllStringSubmatch(page.Body, -1) {
		fields.Add(match[1], html.UnescapeString(match[2]))
	}
	return fields
}

var (
	mainElement = regexp.MustCompile(`(?s)<main.*`)
	tag         = regexp.MustCompile(`<[^>]*>`)
	copyable    = regexp.MustCompile(`<code id="fresh">([^<]*)</code>`)
)

// Text returns a page's text after its menu, with no markup.
func Text(page rigtest.Response) string {
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(mainElement.FindString(page.Body), " "))), " ")
}

// Copyable returns the new key, invitation or short link that a page shows.
func Copyable(t testing.TB, page rigtest.Response) string {
	t.Helper()
	match := copyable.FindStringSubmatch(page.Body)
	if match == nil {
		t.Fatalf("the page has nothing to copy: %s", Text(page))
	}
	return html.UnescapeString(match[1])
}

// Invite creates an invitation with api's key, and returns the path and query of its URL.
func Invite(t testing.TB, api *rigtest.REST, workspace, email, role string) string {
	t.Helper()
	body := fmt.Sprintf(`{"workspace_id": %q, "email": %q, "role": %q}`, workspace, email, role)
	invitation := rigtest.Decode[struct{ URL string }](t, api.Call(t, http.MethodPost, "/v1/invitations", body), http.StatusCreated)
	link, err := url.Parse(invitation.URL)
	rigtest.Check(t, err)
	return link.RequestURI()
}

// Person is a member who is signed in.
type Person struct {
	*Browser

	ID, Name, Email string
}

// Join invites a new person with the admin key, and has them accept. The name must be unique in the deployment.
func Join(t testing.TB, d *rig.Deployment, workspace, name, role string) Person {
	t.Helper()
	admin := rigtest.NewREST(d.AdminKey, d.REST()...)
	p := Person{Browser: New(d.REST()...), Name: name, Email: strings.ToLower(strings.ReplaceAll(name, " ", ".")) + "@example.com"}
	p.Submit(t, Invite(t, admin, workspace, p.Email, role), url.Values{"name": {name}, "password": {Password}})
	type member struct {
		UserID string `json:"user_id"`
		Email  string `json:"email"`
	}
	list := admin.Call(t, http.MethodGet, "/v1/members?workspace_id="+workspace, "")
	for _, m := range rigtest.Decode[struct{ Members []member }](t, list, http.StatusOK).Members {
		if m.Email == p.Email {
			p.ID = m.UserID
			return p
		}
	}
	t.Fatalf("%s is not among the members: %s", p.Email, list)
	return p
}

// NewKey creates a personal key in the person's current workspace, and returns its secret.
func (p Person) NewKey(t testing.TB, scopes ...string) string {
	t.Helper()
	return Copyable(t, p.Submit(t, "/account/keys", url.Values{"name": {"laptop"}, "scopes": scopes}))
}
