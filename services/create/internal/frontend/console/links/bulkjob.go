package links

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

const (
	bulkPath = "/bulk"
	// maxSelected limits the links that a form may name. A page has far fewer.
	maxSelected = 1000
	// maxRefusals is how many refused links are named. They travel in the form, which has a size limit.
	maxRefusals = 500
)

// stage is how far a job has come.
type stage string

const (
	stageNew       stage = ""
	stageConfirmed stage = "confirmed"
	stageRunning   stage = "running"
	stageFinished  stage = "finished"
)

// job is one action on many links. The server stores none of it: each request does a part of the work, and
// answers with a form that holds the rest. So any instance can take the next step, and a job ends when the
// browser stops sending. Every action can safely be repeated.
type job struct {
	Name   string
	Action action
	// Input is the value of the action's Field.
	Input string
	// All means that the job is for all links that match Filter. Otherwise it is for the selected links, and
	// Filter is only the search to return to.
	All    bool
	Filter filter
	// shownPage is the token of the page on which the links were selected.
	shownPage string
	Stage     stage
	// asOf, unless zero, is when the user was told how many links match. Links that were created later, or for
	// the bin deleted later, are left alone.
	asOf time.Time

	// pending are the links to change next: the rest of the selection, or of the page that pageToken listed.
	pending []web.LinkName
	// nextToken lists the page after that one. It marks a position and not a number of rows, so no link is
	// skipped when the earlier ones stop matching.
	pageToken, nextToken string
	lastPage             bool

	// Total is 0 if it is not known.
	Total, Changed, Refused int64
	Refusals                []refusal
}

// refusal is a link that a job could not change.
type refusal struct {
	Name   web.LinkName
	Reason string
}

func parseLinkName(text string) web.LinkName {
	domain, code, _ := strings.Cut(web.ValidText(text), "/")
	return web.LinkName{Code: code, Domain: domain}
}

// readJob reads the search from the request's query, and the rest from fields.
func readJob(r *web.Request, fields url.Values) (*job, error) {
	a, known := actions[fields.Get("do")]
	switch {
	case !known:
		return nil, web.Errorf(http.StatusBadRequest, "Select links in the list, and choose what to do with them.")
	case !r.May(a.scope):
		return nil, r.MissingScope(a.scope)
	case a.Field == newOwnerField && !r.MayChangeAnyLink():
		return nil, web.Errorf(http.StatusForbidden, "As a member you can't change who owns a link. Ask an editor.")
	case len(fields["link"]) > maxSelected:
		return nil, web.Errorf(http.StatusBadRequest, "Select at most %d links, or all that match a search.", maxSelected)
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(fields.Get(name), 10, 64) // A new job has no numbers.
		return max(n, 0)
	}
	j := &job{
		Name: fields.Get("do"), Action: a, All: fields.Get("all") != "" || a.onTag, Filter: readFilter(r), Stage: stage(fields.Get("stage")),
		pageToken: web.ValidText(fields.Get("page_token")), nextToken: web.ValidText(fields.Get("next_token")), lastPage: fields.Get("last_page") != "",
		Total: number("total"), Changed: number("changed"), Refused: number("refused"),
	}
	if a.Field != "" {
		j.Input = strings.TrimSpace(web.ValidText(fields.Get(a.Field)))
	}
	if a.onBin {
		j.Filter.State = stateDeleted
	}
	if a.onTag && len(j.Filter.Tags) != 1 {
		return nil, web.Errorf(http.StatusBadRequest, "The address must name one tag.")
	}
	if nanos := number("as_of"); nanos > 0 {
		j.asOf = time.Unix(0, nanos)
	}
	// The list's form sends the ticked rows even if "all" is ticked too.
	if !j.All || j.Stage == stageRunning {
		for _, name := range fields["link"] {
			j.pending = append(j.pending, parseLinkName(name))
		}
	}
	if !j.All {
		j.shownPage = r.Query("page")
		j.Total = j.Changed + j.Refused + int64(len(j.pending))
	}
	// These are never read from an address, in which somebody else could put any text.
	names, reasons := r.HTTP.PostForm["refused_link"], r.HTTP.PostForm["refused_reason"]
	for i := range min(len(names), len(reasons), maxRefusals) {
		j.Refusals = append(j.Refusals, refusal{parseLinkName(names[i]), reasons[i]})
	}
	return j, nil
}

// Fields returns what readJob needs to go on, except for the refusals, which the page adds to the form itself.
func (j *job) Fields() url.Values {
	fields := url.Values{}
	set := func(name, value string, wanted bool) {
		if wanted && value != "" {
			fields.Set(name, value)
		}
	}
	set("do", j.Name, true)
	set("stage", string(j.Stage), true)
	set("all", "on", j.All)
	set(j.Action.Field, j.Input, true)
	set("page_token", j.pageToken, true)
	set("next_token", j.nextToken, true)
	set("last_page", "on", j.lastPage)
	set("as_of", strconv.FormatInt(j.asOf.UnixNano(), 10), !j.asOf.IsZero())
	for name, n := range map[string]int64{"total": j.Total, "changed": j.Changed, "refused": j.Refused} {
		set(name, strconv.FormatInt(n, 10), n > 0)
	}
	for _, name := range j.pending {
		fields.Add("link", name.String())
	}
	return fields
}

// FormURL is where the job's form goes.
func (j *job) FormURL() string { return web.URL(bulkPath, j.Filter.values(j.shownPage)) }

// ResumeURL is a page from which the job can be continued, in this workspace whatever another tab switches to.
func (j *job) ResumeURL(workspace string) string {
	short := *j
	if j.All && len(j.pending) > 0 {
		// A page of links is too long for an address, so it is listed again.
		short.pending, short.nextToken, short.lastPage = nil, j.pageToken, false
	}
	query := j.Filter.values(j.shownPage)
	maps.Copy(query, short.Fields())
	query.Set(web.WorkspaceParameter, workspace)
	return web.URL(bulkPath, query)
}

// ReturnURL is the page on which the job began.
func (j *job) ReturnURL() string {
	if j.Action.onTag {
		return tagsPath
	}
	return j.Filter.pageURL(j.shownPage)
}
