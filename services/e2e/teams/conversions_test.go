package teams

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

type newConversion = kurzv1.CreateConversionRequest

// clickID clicks a link that tracks conversions, and returns the id in its destination.
func (k *kurz) clickID(t *testing.T, l *kurzv1.Link, headers ...rigtest.Header) string {
	t.Helper()
	return clickIDIn(t, k.edge.Get(t, l.GetCode(), headers...))
}

func clickIDIn(t *testing.T, visit rigtest.Response) string {
	t.Helper()
	to, err := url.Parse(visit.Location())
	rigtest.Check(t, err)
	id := to.Query().Get("kurz_id")
	if id == "" {
		t.Fatalf("no click id in %s", visit)
	}
	remember(id)
	return id
}

func (a api) convert(t *testing.T, c *newConversion) rigtest.Response {
	t.Helper()
	return a.post(t, "/v1/conversions", c)
}

// conversionsAt returns the conversions, the converted clicks and the revenue in the stats at path.
func (a api) conversionsAt(t *testing.T, path string) string {
	t.Helper()
	return conversionsIn(decode(t, a.get(t, path), new(kurzv1.Stats)))
}

func conversionsIn(stats *kurzv1.Stats) string {
	parts := []string{fmt.Sprintf("%d of %d", stats.GetConversions(), stats.GetConvertedClicks())}
	for _, r := range stats.GetRevenue() {
		parts = append(parts, fmt.Sprintf("%d %s", r.GetAmount(), r.GetCurrency()))
	}
	return strings.Join(parts, ", ")
}

func TestAConversionCountsOnceForItsClick(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm, variant, order := k.newTeam(t), newURL(), unique("order")
		remember(order)
		shop := k.with(tm.newKey(t, "", conversionsWrite))
		split := tm.create(t, &newLink{
			Url: newURL(), TrackConversions: true, Campaign: "Spring", Tags: []string{"ads"}, Variants: []*kurzv1.Variant{{Url: variant, Weight: 1}},
		})
		other := tm.create(t, &newLink{Url: newURL(), TrackConversions: true})
		fromNews := k.clickID(t, split, rigtest.Header{Name: "Referer", Value: "https://News.example/story"},
			rigtest.Header{Name: "User-Agent", Value: "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"})
		sale := &newConversion{ClickId: fromNews, Name: "sale", ExternalId: order, Amount: 1999, Currency: "eur"}
		k.clickID(t, split)
		tm.edit(t, split, `{"campaign":"Summer"}`)

		var first *kurzv1.Conversion
		for _, resp := range race(t, 8, func() (rigtest.Response, error) {
			return shop.rest.Do(t.Context(), http.MethodPost, "/v1/conversions", toJSON(sale))
		}) {
			equal(t, "status", resp.Status, http.StatusCreated)
			if first == nil {
				first = decode(t, resp, new(kurzv1.Conversion))
			}
			equal(t, "the reply is the same", proto.Equal(decode(t, resp, new(kurzv1.Conversion)), first), true)
		}
		equal(t, "currency", first.GetCurrency(), "EUR")
		decode(t, shop.convert(t, &newConversion{ClickId: sale.GetClickId(), Name: "=sign-up", ExternalId: "user"}), new(kurzv1.Conversion))
		shell{t, k, k.AdminKey}.exits(0, fmt.Sprintf("conversion create %s --name sale --external-id 2 --amount 500 --currency JPY --workspace %s",
			k.clickID(t, other), tm.id), `500 JPY`)

		const ofSplit, ofBoth, none = "2 of 1, 1999 EUR", "3 of 2, 1999 EUR, 500 JPY", "0 of 0"
		soon := time.Now().UTC().Add(time.Hour)
		later := "from=" + soon.Format(time.RFC3339) + "&to=" + soon.Add(24*time.Hour).Format(time.RFC3339)
		for path, want := range map[string]string{
			route(split, "/stats"): ofSplit, "/v1/stats": ofBoth, "/v1/stats?all_time=true": ofBoth, "/v1/stats?domain=" + ownHost: ofBoth,
			"/v1/stats?campaign=Spring": ofSplit, "/v1/stats?campaign=Summer": none, "/v1/stats?tag=ads": ofSplit,
			"/v1/stats?codes=" + other.GetCode(): "1 of 1, 500 JPY", "/v1/stats?" + later: none,
		} {
			equal(t, path, tm.conversionsAt(t, path), want)
		}
		equal(t, "the period before", conversionsIn(decode(t, tm.get(t, "/v1/stats?compare_previous=true&"+later), new(kurzv1.Stats)).GetPrevious()), ofBoth)
		equal(t, "another workspace", k.newTeam(t).conversionsAt(t, "/v1/stats?campaign=Spring"), none)

		tm.awaitClicks(t, split, 2)
		region := decode(t, tm.get(t, route(split, "/stats")), new(kurzv1.Stats)).GetRegions()[0].GetName()
		for path, want := range map[string]string{
			"/v1/stats?tag=ads&referrer=news.example&browser=firefox&system=Linux&device=desktop": ofSplit,
			"/v1/stats?campaign=Spring&variant=" + url.QueryEscape(variant):                       ofSplit,
			"/v1/stats?country=unknown&region=" + region + "&domain=" + ownHost:                   ofBoth,
			"/v1/stats?referrer=direct&variant=unknown":                                           "1 of 1, 500 JPY",
			route(split, "/stats?referrer=direct"):                                                none,
		} {
			equal(t, path, tm.conversionsAt(t, path), want)
		}
		equal(t, "a filtered rate", decode(t, tm.get(t, "/v1/stats?referrer=news.example"), new(kurzv1.Stats)).GetConversionRate(), 1)
		contains(t, "the CSV", tm.get(t, route(split, "/stats.csv")).Body,
			"visitors,conversions,converted_clicks,conversion_rate,rate_low,rate_high,currency,amount\n", "\nconversions,,,,,2,1,0.500000,,,,\n",
			"\nrevenue,,,,,,,,,,EUR,1999\n", "\nname_conversions,'=sign-up,,,,1,", "\nvariant_conversions,"+variant+",,,,2,1,0.500000,0.094531,0.905469,,\n")
		shell{t, k, tm.key.GetSecret()}.exits(0, "stats "+split.GetCode(), `Conversions +2\n`, `Rate +50.00%`, `Revenue +19.99 EUR`, `9.45% to 90.55%`, "No winner yet")
		page := consoletest.WithKey(t, tm.key.GetSecret(), k.REST()...).Get(t, "/analytics?campaign=Spring")
		contains(t, "the console", consoletest.Text(page), "Conversion rate", "19.99 EUR")
	})
}

func TestABadConversionIsRefusedWithItsCause(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		l := tm.create(t, &newLink{Url: newURL(), TrackConversions: true})
		id := k.clickID(t, l)
		valid := &newConversion{ClickId: id, Name: "sale", ExternalId: "1", Amount: 1_000_000_000_000, Currency: "EUR"}
		with := func(change func(*newConversion)) rigtest.Response {
			c := proto.CloneOf(valid)
			change(c)
			return tm.convert(t, c)
		}
		for _, c := range []struct {
			field  string
			change func(*newConversion)
		}{
			{"click_id", func(c *newConversion) { c.ClickId = id[:len(id)-1] }},
			{"click_id", func(c *newConversion) { c.ClickId = "" }},
			{"name", func(c *newConversion) { c.Name = " " }},
			{"name", func(c *newConversion) { c.Name = "a\x1b[2J" }},
			{"name", func(c *newConversion) { c.Name = strings.Repeat("é", 65) }},
			{"external_id", func(c *newConversion) { c.ExternalId = "" }},
			{"amount", func(c *newConversion) { c.Amount = -1 }},
			{"amount", func(c *newConversion) { c.Amount++ }},
			{"currency", func(c *newConversion) { c.Currency = "" }},
			{"currency", func(c *newConversion) { c.Currency = "EURO" }},
		} {
			refused(t, with(c.change), http.StatusBadRequest, c.field)
		}
		refused(t, k.newTeam(t).convert(t, valid), http.StatusNotFound, "workspace")

		// A link in the bin still has its stats, and can come back.
		otherClick := k.clickID(t, l)
		tm.remove(t, l)
		decode(t, tm.convert(t, valid), new(kurzv1.Conversion))
		refused(t, with(func(c *newConversion) { c.Amount = 1 }), http.StatusConflict, "another amount")
		refused(t, with(func(c *newConversion) { c.ClickId = otherClick }), http.StatusConflict, "another click_id")
		equal(t, "stats", tm.conversionsAt(t, "/v1/stats"), "1 of 1, 1000000000000 EUR")

		linkIn(t, tm.rest.Call(t, http.MethodPost, route(l, ":purge"), ""))
		refused(t, tm.convert(t, valid), http.StatusBadRequest, "purged")
		eventually.Within(t, eventually.Timeout, func() error {
			if got := tm.conversionsAt(t, "/v1/stats"); got != "0 of 0" {
				return fmt.Errorf("after the purge: %s", got)
			}
			return nil
		})
	})
}

func TestAKeyWithoutTheScopeOfConversionsStillInvitesAdmins(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		older := k.with(k.newTeam(t).newKey(t, "", linksRead, linksWrite, statsRead, workspaceAdmin))
		decode(t, older.post(t, "/v1/invitations", &kurzv1.CreateInvitationRequest{Email: unique("boss") + "@example.com", Role: "admin"}), new(kurzv1.Invitation))
	})
}
