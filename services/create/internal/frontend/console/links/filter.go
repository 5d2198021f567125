package links

import (
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

const (
	statePrefix  = "LINK_STATE_"
	stateDeleted = "deleted"
	// These three are the API's limits.
	maxTags, maxTagLength, maxCampaignLength = 100, 128, 128
	// maxRowTags is how many tags a row has room for.
	maxRowTags = 2
)

// filter is a search of the list or of the bin. All of it is in the page's address.
type filter struct {
	Query, Campaign string
	Tags            []string
	// State is a link's state as a lower-case word, such as "active".
	State                            string
	Domain, Owner, Creator, From, To string
}

func readFilter(r *web.Request) filter {
	f := filter{
		Query: strings.TrimSpace(r.Query("q")), State: strings.ToLower(strings.TrimPrefix(r.Query("state"), statePrefix)),
		Domain: r.Query("domain"), Owner: r.Query("owner"), Creator: r.Query("by"), From: r.Query("from"), To: r.Query("to"),
		Campaign: strings.TrimSpace(r.Query("campaign")),
	}
	// A link to a search repeats "tag", and the form sends "tags" as they were typed.
	tags := slices.Concat(r.HTTP.URL.Query()["tag"], splitTags(r.Query("tags")))
	// One tag too many is kept, so that the request is refused.
	for _, tag := range tags[:min(len(tags), maxTags+1)] {
		f = f.withTag(web.ValidText(tag))
	}
	return f
}

// values returns the query parameters of the search's page with this token.
func (f filter) values(token string) url.Values {
	return url.Values{
		"q": {f.Query}, "tag": f.Tags, "campaign": {f.Campaign}, "state": {f.State}, "domain": {f.Domain},
		"owner": {f.Owner}, "by": {f.Creator}, "from": {f.From}, "to": {f.To}, "page": {token},
	}
}

// InBin reports whether f searches the deleted links.
func (f filter) InBin() bool { return f.State == stateDeleted }

// Path is the page that shows the search.
func (f filter) Path() string {
	if f.InBin() {
		return binPath
	}
	return "/"
}

// URL is the address of the search's first page.
func (f filter) URL() string { return f.pageURL("") }

func (f filter) pageURL(token string) string {
	query := f.values(token)
	if f.InBin() {
		query.Del("state")
	}
	return web.URL(f.Path(), query)
}

// TagText is the tags as they are typed.
func (f filter) TagText() string { return JoinTags(f.Tags) }

func sameTag(a, b string) bool { return shortcode.Fold(a) == shortcode.Fold(b) }

func (f filter) withTag(tag string) filter {
	if tag != "" && !slices.ContainsFunc(f.Tags, func(has string) bool { return sameTag(has, tag) }) {
		f.Tags = append(slices.Clip(f.Tags), tag)
	}
	return f
}

// WithOwner is the address of the search, narrowed to one owner.
func (f filter) WithOwner(id string) string {
	f.Owner = id
	return f.URL()
}

// WithCampaign is the address of the search, narrowed to one campaign.
func (f filter) WithCampaign(name string) string {
	f.Campaign = name
	return f.URL()
}

// labelledURL is the text and the target of a hyperlink.
type labelledURL struct{ Label, URL string }

// rowTags are a link's tags as its row shows them.
type rowTags struct {
	// Shown each lead to the search with that tag added.
	Shown  []labelledURL
	Others []string
}

// TagsOf returns the tags of a row.
func (f filter) TagsOf(l linkView) rowTags {
	n := min(len(l.GetTags()), maxRowTags)
	row := rowTags{Others: l.GetTags()[n:]}
	for _, tag := range l.GetTags()[:n] {
		row.Shown = append(row.Shown, labelledURL{tag, f.withTag(tag).URL()})
	}
	return row
}

// conditions describes each filter in use other than the query, with the address of the search without it. It
// looks up the names of people and keys in names.
func (f filter) conditions(names []web.Choice) (all []labelledURL) {
	for i, tag := range f.Tags {
		rest := f
		rest.Tags = slices.Delete(slices.Clone(f.Tags), i, i+1)
		all = append(all, labelledURL{"Tag: " + tag, rest.URL()})
	}
	rest := f
	add := func(label string, field *string) {
		if *field != "" {
			*field = ""
			all = append(all, labelledURL{label, rest.URL()})
			rest = f
		}
	}
	add("Campaign: "+f.Campaign, &rest.Campaign)
	if !f.InBin() {
		add("State: "+f.State, &rest.State)
	}
	add("Domain: "+f.Domain, &rest.Domain)
	add("Owner: "+labelOf(names, f.Owner), &rest.Owner)
	add("Created by: "+labelOf(names, f.Creator), &rest.Creator)
	add("Created on or after "+f.From, &rest.From)
	add("Created on or before "+f.To, &rest.To)
	return all
}

// labelOf returns the label of the option with this value, or the value if there is no such option.
func labelOf(options []web.Choice, value string) string {
	if i := slices.IndexFunc(options, func(c web.Choice) bool { return c.Value == value }); i >= 0 {
		return options[i].Label
	}
	return value
}

// request returns the call that lists the matches.
func (f filter) request(clock web.Clock) (*kurzv1.ListLinksRequest, web.FormError) {
	state, known := kurzv1.LinkState_value[statePrefix+strings.ToUpper(f.State)]
	if !known && f.State != "" {
		return nil, web.Invalid("state", "Choose one of the states in the menu.")
	}
	req := &kurzv1.ListLinksRequest{
		Query: f.Query, Tags: f.Tags, Campaign: f.Campaign, State: kurzv1.LinkState(state), Domain: f.Domain, OwnerId: f.Owner, CreatedBy: f.Creator,
	}
	if from, ok := clock.ParseDay(f.From, 0); ok {
		req.CreatedAfter = timestamppb.New(from)
	} else if f.From != "" {
		return nil, web.Invalid("from", web.BadDate)
	}
	if to, ok := clock.ParseDay(f.To, 1); ok {
		req.CreatedBefore = timestamppb.New(to)
	} else if f.To != "" {
		return nil, web.Invalid("to", web.BadDate)
	}
	return req, web.FormError{}
}
