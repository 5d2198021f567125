package links

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/analytics"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

const (
	// actionShowStats is a button of the selection's form that changes nothing, and so is no job.
	actionShowStats = "stats"
	// maxAddressBytes is half of the headers that the server takes.
	maxAddressBytes = 32 << 10
	tooManyForStats = "Those are too many links to name in an address. Give them a tag, and open the tag's analytics."
)

// showStatsOfSelection leads to the analytics of the selected links.
func showStatsOfSelection(r *web.Request) error {
	if !r.May(auth.StatsRead) {
		return r.MissingScope(auth.StatsRead)
	}
	f := readFilter(r)
	goBack := func(why string) error { return r.RedirectWithNotice(f.pageURL(r.Query("page")), web.Notice{Text: why}) }
	var names []web.LinkName
	for _, name := range r.HTTP.PostForm["link"] {
		names = append(names, parseLinkName(name))
	}
	if r.Posted("all") != "" {
		if group, ok := f.asGroup(); ok {
			return r.Redirect(group.URL())
		}
		var err error
		if names, err = f.firstMatches(r, maxSelected+1); err != nil {
			return err
		}
	}
	if len(names) == 0 {
		return goBack(selectFirst)
	}
	address := listOf(names).URL()
	if len(names) > maxSelected || len(address) > maxAddressBytes {
		return goBack(tooManyForStats)
	}
	return r.Redirect(address)
}

// asGroup returns the group of analytics that f searches for, if there is one. It has no limit on its size.
func (f filter) asGroup() (group analytics.Links, ok bool) {
	group = analytics.Links{Campaign: f.Campaign, Domain: f.Domain}
	if len(f.Tags) > 0 {
		group.Tag = f.Tags[0]
	}
	conditions := len(f.conditions(nil))
	return group, f.Query == "" && (conditions == 0 || conditions == 1 && group.Label() != "")
}

// firstMatches returns all matches, or else at least limit of them.
func (f filter) firstMatches(r *web.Request, limit int) (names []web.LinkName, err error) {
	search := &job{Filter: f}
	for began, token := r.Site.Now(), ""; r.Site.Now().Sub(began) < searchTime; {
		var page []web.LinkName
		page, token, err = search.list(r, token, countPageSize)
		if names = append(names, page...); err != nil || token == "" || len(names) >= limit {
			return names, err
		}
	}
	return nil, web.Errorf(http.StatusGatewayTimeout, "Finding all the links that match took too long. Narrow the search, or tick the links that you want.")
}

// listOf keeps the address short by naming the domain only once, if all the links have the same.
func listOf(names []web.LinkName) (list analytics.Links) {
	if !slices.ContainsFunc(names, func(name web.LinkName) bool { return name.Domain != names[0].Domain }) {
		list.Domain = names[0].Domain
	}
	for _, name := range names {
		code := name.Code
		if list.Domain == "" {
			code = "https://" + name.Domain + "/" + url.PathEscape(name.Code)
		}
		list.Codes = append(list.Codes, code)
	}
	return list
}
