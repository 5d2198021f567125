package links

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// found returns the domain and code of each link that matches, after reading all pages of that size.
func (f *fixture) found(filter Filter, size int) (names []string) {
	f.t.Helper()
	for token := ""; ; {
		page, next, err := f.List(f.t.Context(), owner, filter, size, token)
		if err != nil || len(page) > size {
			f.t.Fatalf("%+v: a page of %d has %d links, %v", filter, size, len(page), err)
		}
		for _, l := range page {
			names = append(names, strings.TrimPrefix(l.Domain+"/"+l.Code, "/"))
		}
		if token = next; token == "" {
			return names
		}
	}
}

func (f *fixture) wantFound(filter Filter, want ...string) {
	f.t.Helper()
	for _, size := range []int{1, 2, 50} {
		if got := f.found(filter, size); !slices.Equal(got, want) {
			f.t.Errorf("%+v in pages of %d: got %q, want %q", filter, size, got, want)
		}
	}
}

// createEach creates the links a second apart, so the last is listed first.
func (f *fixture) createEach(drafts ...Draft) {
	for _, d := range drafts {
		if d.URL == "" {
			d.URL = plain.URL
		}
		f.create(d, "")
		f.pass(time.Second)
	}
}

func (f *fixture) addDomain(host string) {
	if _, err := f.Domains.Add(f.t.Context(), domains.Domain{Name: host, Host: host, Workspace: owner.Workspace}); err != nil {
		f.t.Fatal(err)
	}
}

func TestFilterPicksByTextTagAndCreator(t *testing.T) {
	f := newFixture(t)
	f.createEach(Draft{Alias: "Sale", Settings: link.Settings{
		URL: "https://bücher.example/%E6%9D%B1%E4%BA%AC", Title: "Große Woche", Tags: []string{"Été"}, Metadata: map[string]string{"team": "growth"},
		Rules: []link.Rule{{URL: "https://apps.example/"}},
	}})
	for _, filter := range []Filter{
		{Query: "sal"},
		{Query: "woche  GROSSE"},
		{Query: "東京"},
		{Query: "%E6%9D"},
		{Query: "team=growth"},
		{Query: "apps.example"},
		{Query: "bücher"},
		{Query: "https://BU\u0308CHER.example/東京"},
		{Query: "xn--bcher"},
		{Tags: []string{"ÉTÉ", ""}},
		{CreatedBy: "k1", Query: "été"},
	} {
		f.wantFound(filter, "Sale")
	}
	for _, filter := range []Filter{
		{Query: "sale monat"}, {Query: ".*"}, {Tags: []string{"ét"}}, {Tags: []string{"été", "hiver"}}, {CreatedBy: "k2", Query: "sale"},
	} {
		f.wantFound(filter)
	}
}

func TestLinksThatAQueryNamesComeFirst(t *testing.T) {
	f := newFixture(t)
	f.addDomain("xn--bcher-kva.example")
	f.createEach(Draft{Alias: "café"}, Draft{Alias: "café", Domain: "bücher.example", Settings: link.Settings{Tags: []string{"own"}}},
		Draft{Alias: "menu", Settings: link.Settings{Title: "Was sho.example/café"}})
	f.must(f.Create(t.Context(), stranger, aliased("theirs"), ""))
	const branded = "xn--bcher-kva.example/café"

	f.wantFound(Filter{Query: "CAFÉ"}, "café", branded, "menu")
	f.wantFound(Filter{Query: "sho.example/café"}, "café", "menu")
	for _, pasted := range []string{"https://sho.example/caf%C3%A9", " <http://SHO.example:8080/café+?ref=mail>. "} {
		f.wantFound(Filter{Query: pasted}, "café")
	}
	for _, pasted := range []string{"https://" + branded, "bücher.example/café"} {
		f.wantFound(Filter{Query: pasted}, branded)
	}
	f.wantFound(Filter{Query: "café", Tags: []string{"own"}}, branded)
	f.wantFound(Filter{Query: "https://other.example/café"})
	f.wantFound(Filter{Query: "https://sho.example/theirs"})

	f.must(f.Delete(t.Context(), owner, Name{Code: "menu"}))
	f.wantFound(Filter{Query: "https://sho.example/menu"})
	f.wantFound(Filter{Query: "https://sho.example/menu", State: link.Deleted}, "menu")
}

func TestFilterPicksByStateAndDomain(t *testing.T) {
	f := newFixture(t)
	f.addDomain("go.example")
	f.createEach(
		Draft{Alias: "active"}, Draft{Alias: "branded", Domain: "go.example"}, Draft{Alias: "blocked"}, Draft{Alias: "deleted"},
		Draft{Alias: "disabled", Settings: link.Settings{Disabled: true}},
		Draft{Alias: "scheduled", Settings: link.Settings{StartsAt: noon.AddDate(1, 0, 0)}},
		Draft{Alias: "expired", Settings: link.Settings{ExpiresAt: noon.Add(time.Minute)}})
	f.must(f.SetBlocked(t.Context(), owner, Name{Code: "blocked"}, true, ""))
	f.must(f.Delete(t.Context(), owner, Name{Code: "deleted"}))
	f.pass(time.Hour)

	f.wantFound(Filter{State: link.Active}, "go.example/branded", "active")
	for state, code := range map[link.State]string{
		link.Blocked: "blocked", link.Deleted: "deleted", link.Disabled: "disabled", link.Scheduled: "scheduled", link.Expired: "expired",
	} {
		f.wantFound(Filter{State: state}, code)
	}
	f.wantFound(Filter{Domain: "GO.example"}, "go.example/branded")
	f.wantFound(Filter{Domain: "sho.example", State: link.Active}, "active")
	f.wantFound(Filter{Domain: "unknown.example"})
	_, _, err := f.List(t.Context(), owner, Filter{Domain: "https://go.example/"}, 0, "")
	wantField(t, err, "domain")

	if _, err := f.Domains.Edit(t.Context(), "go.example", func(d *domains.Domain) error { d.RetiredAt = noon; return nil }); err != nil {
		t.Fatal(err)
	}
	wantErr(t, f.Domains.AwaitPropagation(t.Context()), nil)
	f.wantFound(Filter{State: link.Disabled}, "disabled", "go.example/branded")
}
