package analytics

import (
	"net/url"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

// chooser is the menu that chooses a group of links. Each way of choosing has a form of its own, because the API
// takes only one at a time.
type chooser struct {
	Links Links
	// Rest is the part of the view that each form keeps.
	Rest url.Values
	// Campaigns are suggestions.
	Campaigns []string
	Domains   []web.Choice
}

func newChooser(r *web.Request, rep *Report) chooser {
	links := rep.View.Links
	return chooser{
		Links: links, Rest: rep.View.WithLinks(Links{}).Values(),
		Campaigns: rep.campaignNames(), Domains: web.Choose(links.Domain, r.DomainOptions()...),
	}
}

// campaignNames returns the campaigns that have clicks in the report, the busiest first.
func (rep *Report) campaignNames() (names []string) {
	if rep.Figures == nil {
		return nil
	}
	for _, s := range rep.Figures.Stats.GetCampaigns() {
		names = append(names, s.GetName())
	}
	return names
}
