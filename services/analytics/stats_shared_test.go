package analytics

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

func TestSharedStatsHoldNothingPrivate(t *testing.T) {
	const current, earlier = "https://private.example/a", "https://private.example/b"
	revenue, private := []*kurzv1.Revenue{{Currency: "EUR", Amount: 5}}, []*kurzv1.Share{{Name: "private", Clicks: 3}}
	all := &kurzv1.Stats{
		Clicks: 3, Conversions: 2, Revenue: revenue, ConversionNames: []*kurzv1.NamedConversions{{Name: "sale", Revenue: revenue}},
		Campaigns: private, Regions: private, MissingRegions: []string{"private"}, Notes: []string{"private"},
		Variants: []*kurzv1.Share{{Name: current, Clicks: 2}, {Name: earlier, Clicks: 1}},
		SplitTest: &kurzv1.SplitTest{
			Winner: current, Variants: []*kurzv1.VariantConversions{{Name: current, Revenue: revenue}, {Name: earlier, Revenue: revenue}},
		},
	}
	names := map[string]string{current: "Variant 1"}
	for _, c := range []struct {
		request          *peerv1.GetSharedStatsRequest
		revenue, variant int
	}{
		{&peerv1.GetSharedStatsRequest{}, 0, 0},
		{&peerv1.GetSharedStatsRequest{VariantNames: names}, 0, 3},
		{&peerv1.GetSharedStatsRequest{VariantNames: names, ShowRevenue: true}, 3, 3},
	} {
		shared := sharedPart(all, c.request)
		text := protojson.Format(shared)
		if strings.Contains(text, "private") || strings.Count(text, "EUR") != c.revenue || strings.Count(text, "Variant 1") != c.variant {
			t.Errorf("for %v: %s", c.request, text)
		}
		if !shared.GetPartial() || shared.GetConversions() != 2 {
			t.Errorf("for %v: partial is %v, with %d conversions", c.request, shared.GetPartial(), shared.GetConversions())
		}
	}
}
