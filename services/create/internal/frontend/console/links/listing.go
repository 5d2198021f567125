package links

import (
	"cmp"
	"slices"
	"strings"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

const (
	// searchTime is how long a search that has found nothing goes on, before the page offers to search further.
	searchTime = 6 * time.Second
	// fillTime is how long a search that has found something goes on filling its page.
	fillTime = time.Second
)

// listing is one page of a search of the list or of the bin, with the options of its forms.
type listing struct {
	web.Pager
	Layout *web.Layout
	Filter filter
	// Conditions are the filters in use, each with the address of the search without it.
	Conditions []labelledURL
	// Owners and NewOwners are empty in a workspace without people.
	States, Domains, Creators, Owners, NewOwners []web.Choice
	Links                                        []linkView
	// Named is the link whose short URL or code was searched for, if it is not among Links.
	Named *linkView
	// BulkURL is where the form for the selected links goes.
	BulkURL string
	Error   web.FormError
}

func newListing(r *web.Request, layout *web.Layout, f filter) listing {
	l := listing{Layout: layout, Filter: f, BulkURL: web.URL(bulkPath, f.values(r.Query("page")))}
	l.Error = l.search(r)
	l.States = web.Choose(f.State, web.Option("", "Any"), web.Option("active", "Active"), web.Option("scheduled", "Scheduled"),
		web.Option("expired", "Expired or used up"), web.Option("disabled", "Disabled"), web.Option("blocked", "Blocked"))
	domains := append([]web.Choice{web.Option("", "Any")}, r.DomainOptions()...)
	for _, row := range l.Links {
		domains = withOption(domains, row.GetDomain(), row.GetDomain())
	}
	l.Domains = web.Choose(f.Domain, domains...)
	l.fillPeople(r)
	l.Conditions = f.conditions(l.Creators)
	return l
}

// Filtered reports whether the search leaves out any links.
func (l listing) Filtered() bool { return l.Filter.Query != "" || len(l.Conditions) > 0 }

// IsSearch is false if a page without links means that there are none at all.
func (l listing) IsSearch() bool {
	return l.Filtered() || l.Pager != web.Pager{} || l.Error.Text != ""
}

func (l *listing) search(r *web.Request) web.FormError {
	req, formErr := l.Filter.request(r.Clock)
	if req == nil {
		return formErr
	}
	req.PageToken, req.WithClicks = r.Query("page"), r.May(auth.StatsRead) && !l.Filter.InBin()
	var named *kurzv1.Link
	if req.GetPageToken() != "" {
		l.First = l.Filter.URL()
	} else if req.GetQuery() != "" {
		// Most queries name no link. If the call fails for another reason, the list's call will say why.
		named, _ = r.API.Links.LookUpLink(r.Ctx, &kurzv1.LookUpLinkRequest{ShortUrl: req.GetQuery()})
	}
	for began := r.Site.Now(); ; {
		req.PageSize = int32(web.PageSize - len(l.Links))
		reply, err := r.API.Links.ListLinks(r.Ctx, req)
		if err != nil {
			l.Links = nil
			return web.FormErrorOf(err, "tags", "campaign", "domain")
		}
		for _, found := range reply.GetLinks() {
			l.Links = append(l.Links, viewOf(found, l.Layout))
		}
		req.PageToken = reply.GetNextPageToken()
		limit := searchTime
		if len(l.Links) > 0 || named != nil {
			limit = fillTime
		}
		pastedURL := named != nil && strings.Contains(req.GetQuery(), "/")
		if req.GetPageToken() == "" || len(l.Links) >= web.PageSize || pastedURL || r.Site.Now().Sub(began) >= limit {
			break
		}
	}
	if req.GetPageToken() != "" {
		l.Next = l.Filter.pageURL(req.GetPageToken())
	}
	if named != nil && !slices.ContainsFunc(l.Links, func(row linkView) bool { return row.Name == web.NameOf(named) }) {
		l.Named = new(viewOf(named, l.Layout))
	}
	return web.FormError{}
}

// fillPeople fills the menus of owners and creators. Former members are in the filter's if they own a link of the page.
func (l *listing) fillPeople(r *web.Request) {
	members := memberOptions(r)
	if r.MayChangeAnyLink() {
		l.NewOwners = newOwnerOptions(members)
	}
	people := withOption([]web.Choice{web.Option("", "Anyone")}, r.Caller.GetUserId(), "Me")
	for _, member := range members {
		if member.Value != r.Caller.GetUserId() {
			people = append(people, member)
		}
	}
	for _, row := range l.Links {
		people = withOption(people, row.GetOwnerId(), row.GetOwnerName())
	}
	if owners := web.Choose(l.Filter.Owner, people...); len(owners) > 1 {
		l.Owners = owners
	}
	creators := withOption(people, r.Caller.GetKeyId(), "This key")
	for _, k := range r.VisibleKeys() {
		creators = withOption(creators, k.GetId(), cmp.Or(k.GetName(), k.GetId()))
	}
	l.Creators = web.Choose(l.Filter.Creator, creators...)
}
