package teams

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/consoletest"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

func TestClicksAreFilteredListedAndExported(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		l := tm.create(t, &newLink{Url: newURL(), Campaign: "=spring"})
		for _, referrer := range []string{"news", "blog", "news", "news"} {
			k.edge.Get(t, l.GetCode(), rigtest.Header{Name: "Referer", Value: "https://" + referrer + ".example/"})
		}
		eventually.Within(t, eventually.Timeout, func() error {
			if resp := tm.get(t, "/v1/stats"); resp.Status != http.StatusOK || decode(t, resp, new(kurzv1.Stats)).GetClicks() != 4 {
				return fmt.Errorf("the stats are %s", resp)
			}
			return nil
		})

		const filter = "?referrer=news.example"
		stats := decode(t, tm.get(t, "/v1/stats"+filter), new(kurzv1.Stats))
		equal(t, "filtered clicks", stats.GetClicks(), 3)
		equal(t, "notes", strings.Join(stats.GetNotes(), " "), "")
		equal(t, "has raw_clicks_from", stats.GetRawClicksFrom() != nil, true)

		first := decode(t, tm.get(t, "/v1/click-history"+filter+"&all_time=true&page_size=2"), new(kurzv1.ListClicksResponse))
		rest := decode(t, tm.get(t, "/v1/click-history"+filter+"&page_token="+first.GetNextPageToken()), new(kurzv1.ListClicksResponse))
		equal(t, "the pages", fmt.Sprintf("%d, %d, %q", len(first.GetClicks()), len(rest.GetClicks()), rest.GetNextPageToken()), `2, 1, ""`)
		equal(t, "a made-up token", tm.get(t, "/v1/click-history?page_token=AAAA").Status, http.StatusBadRequest)
		equal(t, "an unknown parameter", tm.get(t, "/v1/click-history.csv?colour=red").Status, http.StatusBadRequest)

		file := tm.get(t, "/v1/click-history.csv"+filter).Body
		equal(t, "rows of the CSV", strings.Count(file, ",'=spring\n"), 3)
		viewer := consoletest.Join(t, k.Deployment, tm.id, unique("viewer"), "viewer")
		equal(t, "the console's CSV", viewer.Get(t, "/analytics/clicks/csv"+filter).Body, file)
		equal(t, "rows of the console's page", strings.Count(viewer.Get(t, "/analytics/clicks"+filter).Body, ">news.example</td>"), 3)
	})
}
