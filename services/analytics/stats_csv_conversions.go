package analytics

import (
	"slices"
	"strconv"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// conversionHeader follows statsHeader only in a table with conversions, so that other tables keep their shape.
var conversionHeader = []string{"conversions", "converted_clicks", "conversion_rate", "rate_low", "rate_high", "currency", "amount"}

// headerOf returns the columns of the table for stats.
func headerOf(stats *kurzv1.Stats) []string {
	if stats.GetConversions()+stats.GetPrevious().GetConversions() == 0 {
		return statsHeader
	}
	return slices.Concat(statsHeader, conversionHeader)
}

func (t *statsTable) addConversions(stats *kurzv1.Stats) {
	if len(t.rows[0]) == len(statsHeader) {
		return
	}
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	rate := func(r float64) string { return strconv.FormatFloat(r, 'f', 6, 64) }
	// cells fill the columns of conversionHeader.
	add := func(kind, name string, cells ...string) {
		t.add(kind, name)
		copy(t.rows[len(t.rows)-1][len(statsHeader):], cells)
	}
	addRevenue := func(kind, name string, revenue []*kurzv1.Revenue) {
		for _, r := range revenue {
			add(kind, name, "", "", "", "", "", r.GetCurrency(), count(r.GetAmount()))
		}
	}
	add("conversions", "", count(stats.GetConversions()), count(stats.GetConvertedClicks()), rate(stats.GetConversionRate()))
	addRevenue("revenue", "", stats.GetRevenue())
	for _, n := range stats.GetConversionNames() {
		add("name_conversions", n.GetName(), count(n.GetConversions()))
		addRevenue("name_revenue", n.GetName(), n.GetRevenue())
	}
	test := stats.GetSplitTest()
	for _, v := range test.GetVariants() {
		add("variant_conversions", v.GetName(),
			count(v.GetConversions()), count(v.GetConvertedClicks()), rate(v.GetConversionRate()), rate(v.GetRateLow()), rate(v.GetRateHigh()))
		addRevenue("variant_revenue", v.GetName(), v.GetRevenue())
	}
	if test != nil {
		add("verdict", test.GetVerdict())
	}
	if test.GetWinner() != "" {
		add("winner", test.GetWinner())
	}
}
