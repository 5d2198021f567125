package analytics

import (
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// Filters narrows a view to some clicks. Each field is empty, or a name as its breakdown lists it.
type Filters struct{ Referrer, Country, Device, Browser, System, Variant, Region string }

// dimension is a property of clicks that has a breakdown and a filter.
type dimension struct {
	id clickstats.Dimension
	// label names the filter, and title the breakdown.
	parameter, label, title string

	filter func(*Filters) *string
	shares func(*kurzv1.Stats) []*kurzv1.Share
	value  func(*kurzv1.Click) string
}

// dimensions are in the order of their cards.
var dimensions = []dimension{
	{clickstats.Referrer, "referrer", "Referrer", "Referrers", func(f *Filters) *string { return &f.Referrer }, (*kurzv1.Stats).GetReferrers, (*kurzv1.Click).GetReferrer},
	{clickstats.Country, "country", "Country", "Countries", func(f *Filters) *string { return &f.Country }, (*kurzv1.Stats).GetCountries, (*kurzv1.Click).GetCountry},
	{clickstats.Device, "device", "Device", "Devices", func(f *Filters) *string { return &f.Device }, (*kurzv1.Stats).GetDevices, (*kurzv1.Click).GetDevice},
	{clickstats.Browser, "browser", "Browser", "Browsers", func(f *Filters) *string { return &f.Browser }, (*kurzv1.Stats).GetBrowsers, (*kurzv1.Click).GetBrowser},
	{clickstats.System, "system", "System", "Systems", func(f *Filters) *string { return &f.System }, (*kurzv1.Stats).GetSystems, (*kurzv1.Click).GetSystem},
	{clickstats.Variant, "variant", "Variant", "A/B variants", func(f *Filters) *string { return &f.Variant }, (*kurzv1.Stats).GetVariants, (*kurzv1.Click).GetVariant},
	{clickstats.Region, "region", "Region", "Serving regions", func(f *Filters) *string { return &f.Region }, (*kurzv1.Stats).GetRegions, (*kurzv1.Click).GetRegion},
}

func readFilters(r *web.Request) (f Filters) {
	for _, d := range dimensions {
		*d.filter(&f) = strings.TrimSpace(r.Query(d.parameter))
	}
	return f
}

// Any reports whether a filter is set.
func (f Filters) Any() bool { return f != Filters{} }

func (f Filters) match(click *kurzv1.Click) bool {
	for _, d := range dimensions {
		condition := clickquery.Condition{Dimension: d.id, Name: *d.filter(&f)}
		if condition.Name != "" && !condition.Matches(d.value(click)) {
			return false
		}
	}
	return true
}

func (v View) withFilter(d dimension, name string) View {
	*d.filter(&v.Filters) = name
	return v
}
