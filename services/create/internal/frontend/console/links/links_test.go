package links

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

func TestUTMKeepsTheRestOfTheDestination(t *testing.T) {
	for destination, want := range map[string]string{
		"a.example":                                 "a.example?utm_source=x+%26+y",
		"a.example/?z=%7e&b&utm_source=old#p?q":     "a.example/?z=%7e&b&utm_source=x+%26+y#p?q",
		"a.example/?utm_medium=m&utm_source_kind=k": "a.example/?utm_medium=m&utm_source_kind=k&utm_source=x+%26+y",
	} {
		if got := withParameter(destination, "utm_source", "x & y"); got != want {
			t.Errorf("%s became %s, want %s", destination, got, want)
		}
	}
}

func TestTagsSurviveTheForm(t *testing.T) {
	tags := []string{"plain", "a, b", `6" nails`, "日本"}
	if got := splitTags(JoinTags(tags)); !slices.Equal(got, tags) {
		t.Errorf("got %q, want %q", got, tags)
	}
}

func TestOddCodesKeepTheirPages(t *testing.T) {
	for _, code := range []string{"Grüße🎉", "a b", "50%", "a?b#c", "a/b", `a\b`, "a&domain=b"} {
		l := viewOf(&kurzv1.Link{Code: code, Domain: "go.example:8"}, nil)
		r := &web.Request{HTTP: httptest.NewRequest(http.MethodGet, l.Name.At("/link"), nil)}
		if r.LinkName() != l.Name {
			t.Errorf("the page of %q shows %v", code, r.LinkName())
		}
	}
}

func TestAConcurrentEditIsDescribedForUsers(t *testing.T) {
	mine, theirs := formOf(&kurzv1.Link{}, web.Clock{}), formOf(&kurzv1.Link{
		Title: "[draft]", ForwardQuery: true, Rules: []*kurzv1.Rule{{Url: "https://a.example/", Device: "mobile"}},
	}, web.Clock{})
	base := mine.fingerprints()
	want := web.Conflict{{Field: "Title", Theirs: "[draft]"}, {Field: "Passing on the query", Theirs: "yes"}, {Field: "Rules", Theirs: "https://a.example/ for device mobile"}}
	if got := mine.rebase(base, &theirs); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
