package analytics

import (
	"cmp"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

const (
	// shownShares is how many rows of a breakdown are visible until the user expands it.
	shownShares = 6
	// defaultTopLinks is how many the API returns unless it is asked for more.
	defaultTopLinks = 25
)

type breakdown struct {
	ID, Title, Hint string
	Top, Rest       []share
	// Expanded shows Rest from the start.
	Expanded bool
	// More is the address of the same view with MoreCount rows. It is empty if there are no more.
	More      string
	MoreCount int
}

type share struct {
	// Href is empty if the row leads nowhere.
	Name, Href string
	// Tooltip has a name that may be too long for its row.
	Tooltip string
	// Country is an ISO code, which the script turns into a name.
	Country        string
	Clicks         int64
	Width, Percent string
}

// breakdownsOf returns the cards of stats. If view is not nil, each row leads to a narrower view.
func breakdownsOf(stats *kurzv1.Stats, view *View) (cards []breakdown) {
	if len(stats.GetTopLinks()) > 0 {
		cards = append(cards, topLinksOf(stats, view))
	}
	if len(stats.GetCampaigns()) > 0 {
		card := newBreakdown("campaigns", "Campaigns", stats, sharesOf(stats.GetCampaigns(), view, func(name string) string {
			return view.WithLinks(Links{Campaign: name}).URL()
		}))
		card.Hint = "A click counts for the campaign that its link had at the time."
		cards = append(cards, card)
	}
	for _, d := range dimensions {
		shares := sharesOf(d.shares(stats), view, func(name string) string {
			if name == clickquery.Other {
				return "" // It is a sum of many names.
			}
			return view.withFilter(d, name).URL()
		})
		// Most links have no variants, and a shared report has no regions.
		if (d.id == clickstats.Variant || d.id == clickstats.Region) && len(shares) == 0 {
			continue
		}
		for i, s := range shares {
			if d.id == clickstats.Country && len(s.Name) == 2 {
				shares[i].Country = s.Name
			}
			shares[i].Name = web.DisplayName(s.Name)
		}
		cards = append(cards, newBreakdown("by-"+d.parameter, d.title, stats, shares))
	}
	return cards
}

func topLinksOf(stats *kurzv1.Stats, view *View) breakdown {
	shares := make([]share, len(stats.GetTopLinks()))
	for i, l := range stats.GetTopLinks() {
		shares[i] = share{Name: web.NameOf(l).String(), Clicks: l.GetClicks()}
		if view != nil {
			shares[i].Href = view.WithLinks(Links{Code: l.GetCode(), Domain: l.GetDomain()}).URL()
		}
	}
	card := newBreakdown("top-links", "Top links", stats, shares)
	if view == nil {
		return card
	}
	card.Expanded = view.TopLinks > 0
	if limit := cmp.Or(view.TopLinks, defaultTopLinks); len(shares) >= limit && limit < maxTopLinks {
		more := *view
		more.TopLinks = maxTopLinks
		if limit < 100 {
			more.TopLinks = 100
		}
		card.More, card.MoreCount = more.URL()+"#"+card.ID, more.TopLinks
	}
	return card
}

// sharesOf calls href only if view is not nil.
func sharesOf(lines []*kurzv1.Share, view *View, href func(name string) string) []share {
	shares := make([]share, len(lines))
	for i, line := range lines {
		shares[i] = share{Name: line.GetName(), Tooltip: line.GetName(), Clicks: line.GetClicks()}
		if view != nil {
			shares[i].Href = href(line.GetName())
		}
	}
	return shares
}

func newBreakdown(id, title string, stats *kurzv1.Stats, shares []share) breakdown {
	most, sum := int64(1), int64(0)
	for _, s := range shares {
		most, sum = max(most, s.Clicks), sum+s.Clicks
	}
	// The top links and the campaigns account for only some of the clicks.
	total := max(sum, stats.GetClicks(), 1)
	for i, s := range shares {
		shares[i].Width, shares[i].Percent = percent(float64(s.Clicks)/float64(most)), wholePercent(s.Clicks, total)
	}
	cut := min(len(shares), shownShares)
	return breakdown{ID: id, Title: title, Top: shares[:cut], Rest: shares[cut:]}
}
