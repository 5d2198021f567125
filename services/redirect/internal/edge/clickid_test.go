package edge

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
)

const firefox = "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"

var (
	testKey    = clickid.Key("key")
	idInTarget = regexp.MustCompile(`kurz_id=([\w-]{90,})`)
)

func withClickIDs(o *Options) {
	o.ClickIDKey, o.Region, o.CDNMaxAge = func() clickid.Key { return testKey }, "north", maxAge
}

// isTracked is like is, for a location in which ID stands for a valid click id. It returns that id's click.
func (a answer) isTracked(status int, location string) clickid.Click {
	a.t.Helper()
	match := idInTarget.FindStringSubmatch(a.Header.Get("Location"))
	if match == nil {
		a.t.Fatalf("%s: no id in %q", a.asked, a.Header.Get("Location"))
	}
	a.is(status, strings.Replace(location, "ID", match[1], 1))
	c, err := testKey.Open(match[1])
	check(a.t, err)
	return c
}

func TestATrackedLinkAddsOneNewIDToEveryKindOfDestination(t *testing.T) {
	const shop = "https://shop.example/"
	s := newSite(t)
	for code, settings := range map[string]link.Settings{
		"permanent": {URL: shop, RedirectStatus: 301},
		"own":       {URL: shop + "?a=%2f&kurz_id=mine&kurz%5Fid=2&b&#top?kurz_id=x"},
		"forward":   {URL: shop + "#top", ForwardQuery: true},
		"rule":      {URL: one, Rules: []link.Rule{{URL: shop + "?", Language: "de"}}},
		"locked":    {URL: shop, PasswordHash: hashOf(t, "open"), MaxClicks: 5},
	} {
		settings.TrackConversions = true
		s.add(code, settings)
	}
	s.add("untracked", link.Settings{URL: shop, ForwardQuery: true})
	e := s.start(withClickIDs)

	first := e.ask("GET /permanent").isTracked(301, shop+"?kurz_id=ID")
	if second := e.ask("GET /permanent").isTracked(301, shop+"?kurz_id=ID"); first.Serial == second.Serial {
		t.Error("two clicks have one id")
	}
	e.ask("GET /own").isTracked(302, shop+"?a=%2f&b&kurz_id=ID#top?kurz_id=x")
	e.ask("GET /forward?kurz_id=theirs&x=1&%6Burz_id").isTracked(302, shop+"?x=1&kurz_id=ID#top")
	e.ask("GET /rule", "Accept-Language: de").isTracked(302, shop+"?kurz_id=ID")
	e.ask("POST /locked open").isTracked(303, shop+"?kurz_id=ID")
	e.ask("GET /untracked?kurz_id=theirs").is(302, shop+"?kurz_id=theirs")

	// None of these is a click of a person.
	e.ask("HEAD /forward?kurz_id=theirs").is(302, shop+"#top")
	e.ask("GET /permanent", prefetched).is(301, shop)
	e.ask("GET /permanent", bot).is(301, shop)

	keyless := s.start(func(o *Options) { o.ClickIDKey = func() clickid.Key { return nil } })
	keyless.ask("GET /forward?kurz_id=theirs").is(302, shop+"#top")
}

func TestAnIDHoldsWhatItsClickIsCountedUnder(t *testing.T) {
	long := "https://shop.example/" + strings.Repeat("x", 400)
	s := newSite(t)
	s.add("a", link.Settings{URL: one, Campaign: "Spring", TrackConversions: true, Variants: []link.Variant{{URL: long, Weight: 1}}})
	e := s.start(withClickIDs)
	got := e.ask("GET /a", firefox, "Referer: https://News.example:8443/x", "CF-IPCountry: DE").isTracked(302, long+"?kurz_id=ID")

	c := e.wantClicks(1)[0]
	agent := useragent.New().Describe(c.Agent)
	want := clickid.Click{Minute: got.Minute, Link: c.Link, Campaign: clickid.CampaignDigest("Spring"), Serial: got.Serial}
	for i, value := range []string{"news.example", "DE", "Firefox", agent.System, "desktop", "north", c.Variant} {
		want.Digests[i] = clickid.Digest(clickid.Dimensions[i], value)
	}
	if got != want || int64(got.Minute) != c.At/60_000 {
		t.Errorf("the id holds %+v, want %+v at %d", got, want, c.At/60_000)
	}
}

// submit posts the form of page as a browser does, which names that page as the Referer.
func (e *testEdge) submit(path string, page answer, password string) answer {
	e.t.Helper()
	form := url.Values{"password": {password}}
	for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(page.body, -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	return e.send(http.MethodPost, path, form.Encode(), "Content-Type: application/x-www-form-urlencoded", "Referer: https://behind-a-proxy.example"+path)
}

func TestTheEdgesOwnPagesPassOnTheReferrer(t *testing.T) {
	const news, host = "Referer: https://news.example/story?<b>", "Host: sho.example"
	s := newSite(t)
	s.add("locked", link.Settings{URL: one, ForwardQuery: true, PasswordHash: hashOf(t, "open")})
	s.add("plain", link.Settings{URL: one, ForwardQuery: true})
	e := s.start(nil)
	next := func(preview answer) string {
		return html.UnescapeString(regexp.MustCompile(`<a href="([^"]*)"`).FindStringSubmatch(preview.body)[1])
	}

	wrong := e.submit("/locked", e.ask("GET /locked", news).hides("story"), "shut").is(403, "")
	e.submit("/locked", wrong, "open").is(303, one)
	e.ask("GET "+next(e.ask("GET /plain+", news)), host, "Referer: http://sho.example/plain+").is(302, one)
	path := next(e.ask("GET /locked+", news))
	e.submit(path, e.ask("GET "+path, host, "Referer: http://sho.example/locked+"), "open").is(303, one)
	e.ask("POST /locked open", news).is(303, one)
	e.ask("GET /plain", host, "Referer: http://sho.example/blog").is(302, one)

	e.submit("/locked", e.ask("GET /locked"), "open").is(303, one)
	e.ask("POST /locked open", host, "Referer: https://SHO.example/locked").is(303, one)
	e.ask("GET "+next(e.ask("GET /plain+")), host, "Referer: http://sho.example/plain%2B?x").is(302, one)

	want := []string{"news.example", "news.example", "news.example", "news.example", "sho.example", "", "", ""}
	for i, c := range e.wantClicks(len(want)) {
		if c.Referrer != want[i] {
			t.Errorf("click %d has the referrer %q, want %q", i, c.Referrer, want[i])
		}
	}
}

func TestOnlyTheEdgesOwnPagesCanPassOnAReferrer(t *testing.T) {
	const planted = "?kurz_from=https%3A%2F%2Fplanted.example"
	s := newSite(t)
	s.add("plain", link.Settings{URL: one, ForwardQuery: true})
	s.add("locked", link.Settings{URL: one, PasswordHash: hashOf(t, "open")})
	e := s.start(nil)

	e.ask("GET /plain"+planted).is(302, one)
	e.ask("GET /plain"+planted+"&x=1", "Referer: https://forum.example/c++", "Sec-Fetch-Site: cross-site").is(302, one+"?x=1")
	e.ask("GET /plain+" + planted).hides("planted")
	e.ask("GET /locked" + planted).hides("planted")
	e.ask("GET /plain"+planted, "Sec-Fetch-Site: same-origin").is(302, one)

	want := []string{"", "forum.example", "planted.example"}
	for i, c := range e.wantClicks(len(want)) {
		if c.Referrer != want[i] {
			t.Errorf("click %d has the referrer %q, want %q", i, c.Referrer, want[i])
		}
	}
}
