package teams

import (
	"fmt"
	"net/http"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

func TestWhatDependsOnTheVisitorIsNeverCacheable(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		noStore := func(what string, resp rigtest.Response) {
			t.Helper()
			equal(t, fmt.Sprint("Cache-Control of ", resp.Status, " for ", what), resp.Header.Get("Cache-Control"), "private, no-store")
		}
		for what, request := range map[string]*newLink{
			"a password": {Password: password},
			"a limit":    {MaxClicks: 1},
			"rules":      {Rules: []*kurzv1.Rule{{Url: newURL(), System: "ios"}}},
			"variants":   {Variants: []*kurzv1.Variant{{Url: newURL(), Weight: 1}, {Url: newURL(), Weight: 1}}},
		} {
			request.Url, request.RedirectStatus = newURL(), http.StatusMovedPermanently
			l := k.admin.create(t, request)
			noStore(what, k.edge.Head(t, l.GetCode()))
			noStore(what, k.edge.Get(t, l.GetCode()+"+"))
			for _, visitor := range []rigtest.Header{previewers[0], prefetch, iPhone, windows} {
				noStore(what, k.edge.Get(t, l.GetCode(), visitor))
			}
			if l.GetHasPassword() {
				noStore(what, guess(t, k.Edges()[0], l, "wrong", from("192.0.2.30")))
				noStore(what, guess(t, k.Edges()[0], l, password, from("192.0.2.30")))
			}
		}
		forwarding := k.admin.create(t, &newLink{Url: newURL(), ForwardQuery: true})
		noStore("a forwarded query", k.edge.Get(t, forwarding.GetCode()+"?who=me"))
		noStore("an unknown code", k.edge.Get(t, unique("unknown")))
	})
}

func TestCDNMayKeepAPlainRedirectUntilItIsPurged(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		l := tm.plainLink(t)
		equal(t, "Cache-Control", k.edge.Get(t, l.GetCode()).Header.Get("Cache-Control"), "public, max-age=0, s-maxage=30, stale-if-error=0")

		tm.edit(t, l, toURL(newURL()))
		k.awaitSeen(t, &k.purged, l.GetShortUrl())
		k.admin.takedown(t, l, ":block", "spam")
		k.awaitSeen(t, &k.purged, l.GetShortUrl())

		branded := tm.create(t, &newLink{Url: newURL(), Domain: tm.newDomain(t)})
		tm.remove(t, branded)
		k.awaitSeen(t, &k.purged, branded.GetShortUrl())
	})
}
