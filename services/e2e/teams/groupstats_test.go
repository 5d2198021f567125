package teams

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

func (k *kurz) visit(t *testing.T, l *kurzv1.Link, times int, headers ...rigtest.Header) {
	t.Helper()
	for range times {
		if resp := k.edge.Get(t, l.GetCode(), append(headers, on(l.GetDomain()))...); resp.Status != http.StatusFound {
			t.Fatalf("%s: got %s", l.GetShortUrl(), resp)
		}
	}
}

// awaitEveryEdge waits until each edge redirects to l's destination, and causes no click.
func (k *kurz) awaitEveryEdge(t *testing.T, l *kurzv1.Link) {
	t.Helper()
	eventually.True(t, "every edge has "+l.GetShortUrl(), func() bool {
		return !slices.ContainsFunc(k.everyEdge(t, l.GetCode(), on(l.GetDomain()), prefetch), func(resp rigtest.Response) bool {
			return resp.Location() != l.GetUrl()
		})
	})
}

func (a api) groupStats(t *testing.T, query string) *kurzv1.Stats {
	t.Helper()
	return decode(t, a.get(t, "/v1/stats?"+query), new(kurzv1.Stats))
}

// awaitGroupClicks returns the stats once they have that many clicks.
func (a api) awaitGroupClicks(t *testing.T, query string, want int64) (stats *kurzv1.Stats) {
	t.Helper()
	eventually.Within(t, eventually.Timeout, func() error {
		if stats = a.groupStats(t, query); stats.GetClicks() != want {
			return fmt.Errorf("%s has %d clicks, want %d", query, stats.GetClicks(), want)
		}
		return nil
	})
	return stats
}

func linesOf(shares []*kurzv1.Share) (lines []string) {
	for _, s := range shares {
		lines = append(lines, fmt.Sprint(s.GetName(), "=", s.GetClicks()))
	}
	return lines
}

func TestLinksAreChosenForStatsInEveryWay(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm, other := k.newTeam(t), k.newTeam(t)
		host := tm.newDomain(t)
		mail := tm.create(t, &newLink{Url: newURL(), Campaign: " spring ", Tags: []string{"Mail"}})
		poster := tm.create(t, &newLink{Url: newURL(), Campaign: "spring", Domain: host})
		autumn := tm.create(t, &newLink{Url: newURL(), Campaign: "autumn"})
		theirs := other.create(t, &newLink{Url: newURL(), Campaign: "spring", Tags: []string{"mail"}})
		k.awaitEveryEdge(t, poster)
		k.visit(t, mail, 1, iPhone)
		k.visit(t, poster, 2, windows)
		k.visit(t, autumn, 4, iPhone)
		k.visit(t, theirs, 8, iPhone)
		tm.edit(t, autumn, `{"tags":["mail"]}`)
		tm.awaitListed(t, "campaign=spring", mail, poster)

		sameList(t, "the campaigns", linesOf(tm.awaitGroupClicks(t, "", 7).GetCampaigns()), []string{"autumn=4", "spring=3"})
		for query, want := range map[string]int64{
			"campaign=spring": 3, "campaign=Spring": 0, "tag=MAIL": 5, "tag=unused": 0,
			"domain=" + strings.ToUpper(host): 2, "domain=" + ownHost: 5, "domain=unknown.example": 0,
			"codes=" + poster.GetCode() + "&domain=" + host:                                                            2,
			"codes=" + mail.GetCode() + "&codes=" + mail.GetCode() + "&codes=" + url.QueryEscape(poster.GetShortUrl()): 3,
		} {
			stats := tm.awaitGroupClicks(t, query, want)
			var top, systems int64
			for _, l := range stats.GetTopLinks() {
				top += l.GetClicks()
			}
			for _, s := range stats.GetSystems() {
				systems += s.GetClicks()
			}
			equal(t, "the top links' and the systems' clicks for "+query, [2]int64{top, systems}, [2]int64{want, want})
			contains(t, "the CSV for "+query, tm.get(t, "/v1/stats.csv?"+query).Body, fmt.Sprintf("total,,%d,", want))
		}

		compared := tm.groupStats(t, "compare_campaigns=spring&compare_campaigns=none&compare_previous=true&interval=week")
		equal(t, "the compared campaigns' clicks", fmt.Sprint(compared.GetComparedCampaigns()[0].GetClicks(), compared.GetComparedCampaigns()[1].GetClicks()), "3 0")
		equal(t, "the buckets of the period before", len(compared.GetPrevious().GetSeries()), len(compared.GetSeries()))
		soon := time.Now().Add(time.Hour).Truncate(time.Minute).Add(time.Second)
		later := url.Values{"from": {soon.Format(time.RFC3339)}, "to": {soon.AddDate(0, 0, 2).Format(time.RFC3339)}, "interval": {"hour"}}
		next := tm.groupStats(t, "campaign=spring&compare_previous=true&"+later.Encode())
		equal(t, "clicks in a later period, and before it", [2]int64{next.GetClicks(), next.GetPrevious().GetClicks()}, [2]int64{0, 3})

		refused(t, tm.get(t, "/v1/stats?codes="+theirs.GetCode()), http.StatusNotFound, theirs.GetCode())
		refused(t, tm.get(t, "/v1/stats?campaign=spring&tag=mail"), http.StatusBadRequest, "tag", "campaign")
		refused(t, tm.get(t, "/v1/stats?top_links_limit=1001"), http.StatusBadRequest, "top_links_limit")
		refused(t, tm.get(t, "/v1/stats?country=Germany"), http.StatusBadRequest, "country", "DE")
		refused(t, tm.try(t, &newLink{Url: newURL(), Campaign: strings.Repeat("é", 129)}), http.StatusBadRequest, "campaign", "128")

		cli := shell{t, k, tm.key.GetSecret()}
		cli.exits(0, "stats --campaign spring --top 1 --compare-previous", `Clicks +3 \(0 before\)`, `LINK +CLICKS\n\S+/`+poster.GetCode()+` +2\n$`)
		cli.exits(0, "stats --tag mail --all-time --compare-campaign autumn", `Clicks +5`, `Campaigns +autumn 4, spring 1`, `autumn +4 +│.*█`)
		cli.exits(0, "stats --csv --link "+autumn.GetCode(), `campaign,autumn,4`)
		cli.exits(2, "stats --campaign spring "+mail.GetCode())
	})
}

func TestClickStaysWithTheCampaignThatItsLinkHad(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		l := tm.create(t, &newLink{Url: newURL(), Campaign: "spring"})
		k.visit(t, l, 1)
		l = tm.edit(t, l, fmt.Sprintf(`{"campaign":"summer","url":%q}`, newURL()))
		k.awaitEveryEdge(t, l)
		k.visit(t, l, 2)
		tm.awaitGroupClicks(t, "campaign=summer", 2)
		tm.awaitGroupClicks(t, "campaign=spring", 1)
		tm.awaitListed(t, "campaign=spring")
	})
}
