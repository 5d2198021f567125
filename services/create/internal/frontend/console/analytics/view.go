package analytics

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

// These are the API's limits.
const (
	maxTopLinks          = 1000
	maxComparedCampaigns = 8
)

// View is everything that decides what a report shows. It is read from the address and written back to it, under the
// names of the API's parameters, so that a reload, Back and a second tab show the same.
type View struct {
	Links   Links
	Filters Filters
	Period  Period
	// Zone is the name of a time zone.
	Zone string

	ComparePrevious  bool
	CompareCampaigns []string
	// TopLinks is how many to ask for. Zero means the API's default.
	TopLinks int
}

// Links chooses the links of a view. The zero value means the whole workspace.
type Links struct {
	// Code chooses one link.
	Code          string
	Campaign, Tag string
	Codes         []string
	// Domain says where Code or Codes are. Without them it chooses the domain's links.
	Domain string
}

// ReadView returns the view that the address names. After an error, the view still has all that could be read, so
// that the controls can be shown.
func ReadView(r *web.Request) (View, web.FormError) {
	v := View{
		Links: Links{
			Code: r.Query("code"), Domain: r.Query("domain"), Codes: queryLines(r, "codes"),
			Campaign: strings.TrimSpace(r.Query("campaign")), Tag: strings.TrimSpace(r.Query("tag")),
		},
		Filters: readFilters(r), Zone: r.Clock.Zone(), CompareCampaigns: queryLines(r, "compare_campaigns"),
	}
	var problem web.FormError
	v.Period, problem = readPeriod(r)
	// All time has no period before it.
	v.ComparePrevious = r.Query("compare_previous") == "true" && !v.Period.IsAllTime()
	if limit, err := strconv.Atoi(r.Query("top_links_limit")); err == nil {
		v.TopLinks = min(max(limit, 0), maxTopLinks)
	}
	if v.Links.Code != "" {
		v = v.WithLinks(Links{Code: v.Links.Code, Domain: v.Links.Domain})
	}
	if len(v.CompareCampaigns) > maxComparedCampaigns {
		problem = web.Invalid("compare_campaigns", "A chart can compare up to 8 campaigns. Remove some.")
	}
	return v, problem
}

// queryLines returns each line of a repeated parameter once. A text area sends several lines in one value.
func queryLines(r *web.Request, name string) (lines []string) {
	seen := map[string]bool{"": true}
	for line := range strings.Lines(web.ValidText(strings.Join(r.HTTP.URL.Query()[name], "\n"))) {
		if line = strings.TrimSpace(line); !seen[line] {
			seen[line] = true
			lines = append(lines, line)
		}
	}
	return lines
}

// WithLinks returns the same view of other links.
func (v View) WithLinks(links Links) View {
	v.Links = links
	if links.Code != "" {
		v.CompareCampaigns, v.TopLinks = nil, 0
	}
	return v
}

func (l Links) values() url.Values {
	return url.Values{"code": {l.Code}, "domain": {l.Domain}, "campaign": {l.Campaign}, "tag": {l.Tag}, "codes": l.Codes}
}

// URL returns the address of the report on these links, in the user's default period and zone.
func (l Links) URL() string { return View{Links: l}.URL() }

// Values returns the view as query parameters. Some are empty, and web.URL leaves those out.
func (v View) Values() url.Values {
	query := v.Links.values()
	maps.Copy(query, v.Period.values())
	for _, d := range dimensions {
		query.Set(d.parameter, *d.filter(&v.Filters))
	}
	query.Set("tz", v.Zone)
	query["compare_campaigns"] = v.CompareCampaigns
	if v.ComparePrevious {
		query.Set("compare_previous", "true")
	}
	if v.TopLinks > 0 {
		query.Set("top_links_limit", strconv.Itoa(v.TopLinks))
	}
	return query
}

// At returns the address of the page at path with this view.
func (v View) At(path string) string { return web.URL(path, v.Values()) }

// Path returns the page that has the view's report.
func (v View) Path() string {
	if v.Links.Code != "" {
		return "/link"
	}
	return "/analytics"
}

// URL returns the address of the view's report.
func (v View) URL() string { return v.At(v.Path()) }

// Hidden returns the view for the template "hidden-view", without the parameters that the form has fields for.
func (v View) Hidden(except ...string) url.Values {
	query := v.Values()
	for _, name := range except {
		query.Del(name)
	}
	return query
}

// Chip is a part of a view that the user can remove.
type Chip struct {
	Label string
	// URL is the address of the view without it.
	URL string
}

// Chips returns the view's choice of links and its filters, for the template "chips" on the page at path.
func (v View) Chips(path string) (chips []Chip) {
	if v.Links.Code == "" || path != v.Path() {
		if label := v.Links.Label(); label != "" {
			chips = append(chips, Chip{label, v.WithLinks(Links{}).At(path)})
		}
	}
	for _, d := range dimensions {
		if name := *d.filter(&v.Filters); name != "" {
			chips = append(chips, Chip{d.label + ": " + web.DisplayName(name), v.withFilter(d, "").At(path)})
		}
	}
	return chips
}

// comparisonChips returns a chip for each thing that the chart is compared with.
func (v View) comparisonChips() (chips []Chip) {
	if v.ComparePrevious {
		without := v
		without.ComparePrevious = false
		chips = append(chips, Chip{"Compared with the period before", without.URL()})
	}
	for i, name := range v.CompareCampaigns {
		without := v
		without.CompareCampaigns = slices.Delete(slices.Clone(v.CompareCampaigns), i, i+1)
		chips = append(chips, Chip{"Compared with " + name, without.URL()})
	}
	return chips
}

// Label names the choice. It is empty for the whole workspace.
func (l Links) Label() string {
	switch {
	case l.Code != "":
		return "Link: " + web.LinkName{Code: l.Code, Domain: l.Domain}.String()
	case l.Campaign != "":
		return "Campaign: " + l.Campaign
	case l.Tag != "":
		return "Tag: " + l.Tag
	case len(l.Codes) > 0:
		return web.Plural(int64(len(l.Codes)), "chosen link")
	case l.Domain != "":
		return "Domain: " + l.Domain
	default:
		return ""
	}
}
