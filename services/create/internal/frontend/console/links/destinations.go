package links

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kurz-links/kurz/services/internal/model/apilink"
)

// Unused says why no visitor goes to the link's own URL. It is empty if some do.
func (l linkView) Unused() string { return apilink.Destinations(l.Link)[0].Unused }

// defaultURLs are where the visitors go who meet no rule's conditions. There is always at least one.
func (l linkView) defaultURLs() (urls []string) {
	for _, d := range apilink.Destinations(l.Link) {
		if d.Unused == "" && (d.Rule == nil || rowOfRule(d.Rule).conditions() == "") {
			urls = append(urls, shortenURL(d.URL))
		}
	}
	if len(urls) == 0 {
		return []string{shortenURL(l.GetUrl())}
	}
	return urls
}

func shortenURL(url string) string {
	plain := strings.TrimPrefix(strings.TrimPrefix(url, "https://"), "www.")
	return fmt.Sprintf("%.200s", strings.TrimSuffix(plain, "/"))
}

// Destination says in one line where visitors go, apart from those who meet a rule's conditions.
func (l linkView) Destination() string {
	urls := l.defaultURLs()
	if len(urls) == 1 {
		return urls[0]
	}
	return fmt.Sprintf("A/B split: %.400s", strings.Join(urls, ", "))
}

// route is a row of the table that says where visitors go.
type route struct{ Visitors, URL, Unused string }

// Routes lists the destinations in the order in which the edge tries them. It is empty for a link that has only one.
func (l linkView) Routes() (routes []route) {
	all := apilink.Destinations(l.Link)
	if len(all) == 1 {
		return nil
	}
	var weights float64
	for _, variant := range l.GetVariants() {
		weights += float64(variant.GetWeight())
	}
	for _, d := range slices.Concat(all[1:], all[:1]) {
		rest := "everybody"
		if len(routes) > 0 && len(l.GetRules()) > 0 {
			rest = "everybody else"
		}
		r := route{Visitors: "Destination: " + rest, URL: d.URL, Unused: d.Unused}
		switch {
		case d.Rule != nil:
			r.Visitors = "Rule: " + cmp.Or(rowOfRule(d.Rule).conditions(), rest)
		case d.Unused != "" && d.Variant != nil:
			r.Visitors = "Variant"
		case d.Unused != "":
			r.Visitors = "Destination"
		case d.Variant != nil:
			r.Visitors = fmt.Sprintf("Variant: %.3g%% of %s", 100*float64(d.Variant.GetWeight())/weights, rest)
		}
		routes = append(routes, r)
	}
	return routes
}
