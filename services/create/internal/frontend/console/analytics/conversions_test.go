package analytics

import (
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

func TestConversionsAppearOnlyWhereThereAreAny(t *testing.T) {
	stats := sampleStats()
	page := func() string { return render(t, &Report{Figures: NewFigures(stats, web.Clock{Now: testNow})}) }
	if strings.Contains(page(), "onversion") {
		t.Error("stats without conversions mention them")
	}

	stats.Conversions, stats.ConversionRate = 3, 0.00004
	stats.Revenue = []*kurzv1.Revenue{{Currency: "JPY", Amount: 1500}, {Currency: "KWD", Amount: 1500}}
	stats.ConversionNames = []*kurzv1.NamedConversions{{Name: "<i>sale", Conversions: 3}}
	stats.Previous = &kurzv1.Stats{Conversions: 2, ConversionRate: 0.005, From: stats.GetFrom(), To: stats.GetTo()}
	stats.SplitTest = &kurzv1.SplitTest{Winner: "https://b.example/", Verdict: "It is decided.", Variants: []*kurzv1.VariantConversions{
		{Name: "https://a.example/", RateHigh: 0.1},
		{Name: "https://b.example/", ConversionRate: 0.3, RateLow: 0.2, RateHigh: 0.4},
	}}
	got := page()
	for _, want := range []string{
		"1,500 JPY", "1.500 KWD", "&lt;0.01%", "0.50% before", "Up 50% from 2", "None before", "&lt;i&gt;sale", "It is decided.",
		`b.example/</bdi> <span class="badge good">Winner`, "a.example/</bdi></td>", "20.0% to 40.0%", `x1="50.0%" x2="100.0%"`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}
