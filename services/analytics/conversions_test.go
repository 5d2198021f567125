package analytics

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/conversions"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

func TestAClickIDExpires(t *testing.T) {
	root := secrets.Root("secret")
	s := &conversionServer{now: func() time.Time { return noon.AddDate(0, 0, maxClickAgeDays).Add(time.Minute) }}
	s.root.Store(&root)
	id := clickid.Key(root.For(clickid.KeyPurpose)).Seal(&clickid.Click{Minute: clickstats.MinuteOf(noon)})
	_, err := s.CreateConversion(t.Context(), &kurzv1.CreateConversionRequest{ClickId: id, Name: "sale", ExternalId: "1"})
	if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), "365 days") {
		t.Errorf("got %v", err)
	}
}

type unreadableDocuments struct{ store.Documents }

func (unreadableDocuments) Range(context.Context, string, string, int) (store.DocumentPage, error) {
	return store.DocumentPage{}, context.DeadlineExceeded
}

func TestStatsSayWhenTheyLackTheirConversions(t *testing.T) {
	down := conversions.New(store.Stores{Control: unreadableDocuments{}, State: unreadableDocuments{}}, discard)
	stats := &kurzv1.Stats{Clicks: 7}
	newConversionStats(down, discard).start(t.Context(), question{})(stats, false)
	if stats.GetClicks() != 7 || !stats.GetPartial() || !strings.Contains(stats.GetNotes()[0], "Conversions") {
		t.Errorf("got %v", stats)
	}
}

func TestStatsThatLackClicksNameNoWinner(t *testing.T) {
	const a, b = "https://a.example/", "https://b.example/"
	stored, ref := conversions.New(openStores(t), discard), link.Ref{Code: "split"}
	for n := range uint64(10) {
		c := conversions.Conversion{Link: clickstats.LinkName(ref), Serial: n, Name: "sale"}
		c.Digests[slices.Index(clickid.Dimensions[:], clickstats.Variant)] = clickid.Digest(clickstats.Variant, a)
		_, err := stored.Add(t.Context(), "ours", conversions.Record{Conversion: c, Key: fmt.Sprint(n)})
		check(t, err)
	}
	q := question{window: statsWindow{allTime: true}}
	q.links.Links = clickquery.Links{Kind: clickquery.OneLink, Workspace: "ours", Refs: []link.Ref{ref}}
	for lackClicks, winner := range map[bool]string{false: a, true: ""} {
		stats := &kurzv1.Stats{Clicks: 60, Variants: []*kurzv1.Share{{Name: a, Clicks: 30}, {Name: b, Clicks: 30}}}
		newConversionStats(stored, discard).start(t.Context(), q)(stats, lackClicks)
		if stats.GetConversions() != 10 || stats.GetSplitTest().GetWinner() != winner || stats.GetPartial() != lackClicks {
			t.Errorf("if clicks are lacking is %v: got %v", lackClicks, stats)
		}
	}
}

func TestRatesCountEachClickOnceAndLeaveOutImportedClicks(t *testing.T) {
	const a, b = "https://a.example/", "https://b.example/"
	sum := func(name, variant string, count, clicks int64) conversions.Sum {
		group := conversions.Group{Name: name, Variant: clickid.Digest(clickstats.Variant, variant)}
		return conversions.Sum{Group: group, Conversions: count, ConvertedClicks: clicks}
	}
	sums := []conversions.Sum{sum("sale", a, 500, 40), sum("other", a, 600, 20), sum("sale", b, 10, 10), sum("sale", "", 5, 5)}
	for n := range maxShares + 1 {
		sums = append(sums, sum(strings.Repeat("n", n+1), b, 1, 0))
	}
	stats := &kurzv1.Stats{Clicks: 1300, ImportedClicks: 1000, Variants: []*kurzv1.Share{{Name: "unknown", Clicks: 1150}, {Name: b, Clicks: 100}, {Name: a, Clicks: 50}}}
	renderConversions(stats, sums, true)
	test, names := stats.GetSplitTest(), stats.GetConversionNames()
	if stats.GetConversions() != 1216 || stats.GetConversionRate() != 0.25 || test.GetWinner() != a || len(test.GetVariants()) != 2 {
		t.Errorf("got %v", stats)
	}
	// More of its clicks have converted than have been counted so far.
	if v := test.GetVariants()[1]; v.GetConversionRate() != 1 || v.GetRateHigh() != 1 {
		t.Errorf("got %v", v)
	}
	if last := names[len(names)-1]; len(names) != maxShares+1 || names[0].GetName() != "sale" || last.GetName() != "other" || last.GetConversions() != 602 {
		t.Errorf("%d names, from %v to %v", len(names), names[0], last)
	}
	if renderConversions(stats, sums, false); stats.GetSplitTest().GetWinner() != "" {
		t.Error("a group of links has a winner")
	}
}
