package cdn

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type request struct{ line, authorization, body string }

// record starts a server that gives one answer, and returns its URL and what it is sent.
func record(t *testing.T, status int, answer string) (string, chan request) {
	t.Helper()
	requests := make(chan request, 20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r.Method + " " + r.URL.Path, r.Header.Get("Authorization"), string(body)}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestHTTPPostsEscapedURLs(t *testing.T) {
	for token, authorization := range map[string]string{"": "", "t0ken": "Bearer t0ken"} {
		url, requests := record(t, http.StatusAccepted, "")
		p, err := HTTP(url+"/purge", token)
		must(t, err)
		must(t, p.Purge(t.Context(), nil))
		must(t, p.Purge(t.Context(), []string{"https://s.example/a.b", "http://s.example:81/ü", "https://s.example/%C3%A4"}))
		want := request{"POST /purge", authorization, `{"urls":["https://s.example/a.b","http://s.example:81/%C3%BC","https://s.example/%C3%A4"]}`}
		if got := <-requests; got != want || len(requests) != 0 {
			t.Errorf("got %v and %d more", got, len(requests))
		}
	}
}

func TestHTTPFailsOnErrorsAndRedirects(t *testing.T) {
	for _, status := range []int{http.StatusTemporaryRedirect, http.StatusFound, http.StatusInternalServerError} {
		url, requests := record(t, status, "")
		p, err := HTTP(url, "")
		must(t, err)
		if err := p.Purge(t.Context(), []string{"https://s.example/a"}); err == nil || len(requests) != 1 {
			t.Errorf("%d: %v after %d requests", status, err, len(requests))
		}
	}
}

func TestHTTPKeepsItsEndpointOutOfErrors(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	p, err := HTTP(server.URL+"?key=secret", "")
	must(t, err)
	if err := p.Purge(t.Context(), []string{"https://s.example/a"}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestHTTPRefusesBadSettings(t *testing.T) {
	for endpoint, token := range map[string]string{"": "", "cdn.example/purge": "", "https://cdn.example": "a\n"} {
		if _, err := HTTP(endpoint, token); err == nil {
			t.Errorf("%q with token %q is accepted", endpoint, token)
		}
	}
}
