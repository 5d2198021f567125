package analytics

import (
	"fmt"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/money"
)

// Conversions is what the template "conversions" shows.
type Conversions struct {
	Count   int64
	Rate    string
	Revenue []string
	// Before is nil unless the stats have the period before. Change then compares the counts.
	Before *Conversions
	Change string

	Names    []conversionName
	Variants []variantRate
	Verdict  string
	Decided  bool
}

type conversionName struct {
	Name    string
	Count   int64
	Revenue []string
}

type variantRate struct {
	Name              string
	Winner            bool
	Clicks, Converted int64
	Rate, Low, High   string
	// These place the interval and the rate on an axis that all variants share, as percentages of its width.
	LowX, RateX, HighX string
	Revenue            []string
}

// Conversions returns nil if there are none, since most links never have any.
func (f *Figures) Conversions() *Conversions {
	previous := f.Stats.GetPrevious()
	if f.Stats.GetConversions()+previous.GetConversions() == 0 {
		return nil
	}
	c := conversionTotals(f.Stats)
	if previous != nil {
		c.Before, c.Change = conversionTotals(previous), change(previous.GetConversions(), c.Count)
	}
	for _, n := range f.Stats.GetConversionNames() {
		c.Names = append(c.Names, conversionName{Name: n.GetName(), Count: n.GetConversions(), Revenue: amounts(n.GetRevenue())})
	}
	test := f.Stats.GetSplitTest()
	c.Variants, c.Verdict, c.Decided = variantRates(test), test.GetVerdict(), test.GetWinner() != ""
	return c
}

func conversionTotals(stats *kurzv1.Stats) *Conversions {
	return &Conversions{Count: stats.GetConversions(), Rate: rateText(stats.GetConversionRate()), Revenue: amounts(stats.GetRevenue())}
}

func variantRates(test *kurzv1.SplitTest) (rates []variantRate) {
	var axisEnd float64
	for _, v := range test.GetVariants() {
		axisEnd = max(axisEnd, v.GetRateHigh())
	}
	x := func(rate float64) string { return fmt.Sprintf("%.1f%%", 100*rate/axisEnd) }
	for _, v := range test.GetVariants() {
		rates = append(rates, variantRate{
			Name: v.GetName(), Winner: v.GetName() == test.GetWinner(), Clicks: v.GetClicks(), Converted: v.GetConvertedClicks(),
			Rate: rateText(v.GetConversionRate()), Low: rateText(v.GetRateLow()), High: rateText(v.GetRateHigh()),
			LowX: x(v.GetRateLow()), RateX: x(v.GetConversionRate()), HighX: x(v.GetRateHigh()), Revenue: amounts(v.GetRevenue()),
		})
	}
	return rates
}

// rateText gives a small rate a second decimal, and never rounds one that is above zero down to it.
func rateText(rate float64) string {
	switch {
	case rate == 0 || rate >= 0.01:
		return fmt.Sprintf("%.1f%%", 100*rate)
	case rate < 0.0001:
		return "<0.01%"
	default:
		return fmt.Sprintf("%.2f%%", 100*rate)
	}
}

func amounts(revenue []*kurzv1.Revenue) (texts []string) {
	for _, r := range revenue {
		texts = append(texts, money.Format(r.GetAmount(), r.GetCurrency()))
	}
	return texts
}
