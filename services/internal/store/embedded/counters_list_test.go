package embedded

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
)

// The links are quiet or busy, and the spans leave few or many periods outside, so each way of counting is used.
func TestLinksAreCountedExactlyInAnySpan(t *testing.T) {
	const quarters = 20 * 96
	c, random := openOn(t, vfs.NewMem(), "data").counters, rand.New(rand.NewPCG(1, 1))
	type click struct {
		link     int
		campaign string
		bucket   clickstats.Bucket
	}
	var (
		refs   []link.Ref
		clicks []click
	)
	for i := range 3 * linksPerView {
		refs = append(refs, link.Ref{Code: fmt.Sprint(i)})
	}
	for round, n := range []int{8000, 300} {
		batch := &clickstats.Batch{}
		for range n {
			k := click{link: random.IntN(2), campaign: []string{"", "spring"}[random.IntN(2)]}
			if random.IntN(20) == 0 {
				k.link = random.IntN(len(refs))
			}
			k.bucket = clickstats.Bucket{Start: clickstats.Minute(15 * random.IntN(quarters)), Counts: clickstats.Counts{Clicks: 1, Bots: random.Int64N(2)}}
			storetest.AddCampaignClicks(batch, "", k.campaign, refs[k.link], k.bucket)
			clicks = append(clicks, k)
		}
		must(t, c.Apply(t.Context(), "s", fmt.Sprint(round), batch))
		if round == 0 {
			must(t, c.lockAndFlushJournal())
			must(t, c.Compact(t.Context(), store.Subject{Link: refs[0]}, 19*clickstats.Day+20*clickstats.Hour))
		}
	}
	for range 40 {
		margin := []int{8, 200, quarters / 2}[random.IntN(3)]
		q := clickstats.ListQuery{CountsOnly: true, Campaign: []string{"", "spring"}[random.IntN(2)]}
		q.From, q.To = clickstats.Minute(15*random.IntN(margin)), clickstats.Minute(15*(quarters-random.IntN(margin)))
		want := make([]clickstats.Counts, len(refs))
		for _, k := range clicks {
			if q.From <= k.bucket.Start && k.bucket.Start < q.To && (q.Campaign == "" || q.Campaign == k.campaign) {
				want[k.link] = want[k.link].Plus(k.bucket.Counts)
			}
		}
		list, err := c.ReadLinks(t.Context(), refs, q)
		if must(t, err); !slices.Equal(list.Counts, want) {
			t.Fatalf("%+v: got %v, want %v", q, list.Counts, want)
		}
	}
}

func TestOpeningRaisesTheFormatOfTheCounters(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "counters", formatFile)
	must(t, openOn(t, vfs.Default, dir).Close())
	must(t, os.WriteFile(path, []byte("1\n"), 0o600))
	must(t, openOn(t, vfs.Default, dir).Close())
	if text, err := os.ReadFile(path); err != nil || string(text) != "2\n" {
		t.Errorf("got %q, %v", text, err)
	}
}
