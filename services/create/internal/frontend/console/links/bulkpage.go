package links

import (
	"fmt"
	"math"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

const (
	// maxUnaskedDeletes is how many selected links are deleted without asking first.
	maxUnaskedDeletes = 10
	selectFirst       = "Select at least one link first"
	nothingLeft       = "No links were left to change"
)

type jobPage struct {
	web.Layout
	Job *job
	// Conditions describes the search. NewOwners is set only for handing on.
	Conditions []labelledURL
	NewOwners  []web.Choice
	// AtLeast is how many links were counted, if there are too many to count them all.
	AtLeast int64
	// NoMatch means that there is nothing to confirm. Merges means that a tag's new name may be in use.
	NoMatch, Merges bool
	// Continues makes the script send the form by itself, after WaitSeconds. It is set only in the answer to a
	// form, so that a link from somebody else starts nothing.
	Continues   bool
	WaitSeconds int
	Error       web.FormError
}

// showJob shows a job as its address describes it, and changes nothing.
func showJob(r *web.Request) error {
	j, err := readJob(r, r.HTTP.URL.Query())
	if err != nil {
		return err
	}
	p := &jobPage{Job: j}
	if j.Stage == stageRunning || j.Stage == stageFinished {
		return p.render(r)
	}
	if p.Error = j.checkInput(r); p.Error.Text != "" {
		return p.askForInput(r)
	}
	if p.Merges, err = j.merges(r); err != nil {
		return err
	}
	return p.askToConfirm(r)
}

// runJob takes a job's next step, unless the user must first correct or confirm it.
func runJob(r *web.Request) error {
	if r.Posted("do") == actionShowStats {
		return showStatsOfSelection(r)
	}
	j, err := readJob(r, r.HTTP.PostForm)
	if err != nil {
		return err
	}
	p, isFirstStep := &jobPage{Job: j}, j.Stage != stageRunning
	if isFirstStep && !j.All && len(j.pending) == 0 {
		return r.RedirectWithNotice(j.ReturnURL(), web.Notice{Text: selectFirst})
	}
	if isFirstStep {
		if p.Error = j.checkInput(r); p.Error.Text != "" {
			return p.askForInput(r)
		}
	}
	if isFirstStep && j.Stage != stageConfirmed {
		if p.Merges, err = j.merges(r); err != nil {
			return err
		}
		if p.Merges || j.Destroys() && (j.Name != actionDelete || j.All || j.Total > maxUnaskedDeletes) {
			return p.askToConfirm(r)
		}
	}
	err = j.advance(r)
	if isFirstStep && j.Stage == stageFinished && j.Refused == 0 {
		return r.RedirectWithNotice(j.ReturnURL(), web.Notice{Text: j.Result()})
	}
	if wait := waitFor(err); err == nil || wait > 0 {
		p.Continues, p.WaitSeconds = j.Stage == stageRunning, int(math.Ceil(wait.Seconds()))
	} else {
		p.Error = web.FormErrorOf(err)
	}
	return p.render(r)
}

func (p *jobPage) askForInput(r *web.Request) error {
	p.Job.Stage = stageNew
	return p.render(r)
}

func (p *jobPage) askToConfirm(r *web.Request) error {
	j := p.Job
	j.Stage, p.NoMatch = stageConfirmed, !j.All && j.Total == 0
	if j.All {
		j.asOf = r.Site.Now()
		n, complete, err := j.count(r)
		switch {
		case err != nil:
			return err
		case complete:
			j.Total, p.NoMatch = n, n == 0
		default:
			j.Total, p.AtLeast = 0, n
		}
	}
	// The first request of a double click may have renamed the tag, which makes the second look like a merge.
	if p.Merges && p.NoMatch {
		return r.RedirectWithNotice(j.ReturnURL(), web.Notice{Text: nothingLeft})
	}
	return p.render(r)
}

func (p *jobPage) render(r *web.Request) error {
	j := p.Job
	p.Layout = web.Layout{Title: j.Action.Button, Section: "links"}
	if p.Merges {
		p.Title = "Merge the tags"
	}
	var members []web.Choice
	if j.Filter.Owner != "" || j.Filter.Creator != "" || j.Action.Field == newOwnerField {
		members = memberOptions(r)
	}
	p.Conditions, p.NewOwners = j.Filter.conditions(members), newOwnerOptions(members)
	return r.Render(p.Error.HTTPStatus(), "bulk", p)
}

// NewOwner is the name of the person who gets the links.
func (p *jobPage) NewOwner() string { return labelOf(p.NewOwners, p.Job.Input) }

// merges reports whether the job renames a tag to one that is in use, or that a short search could not rule out.
func (j *job) merges(r *web.Request) (bool, error) {
	if j.Name != actionRenameTag || sameTag(j.Filter.Tags[0], j.Input) {
		return false, nil
	}
	req := &kurzv1.ListLinksRequest{Tags: []string{j.Input}, PageSize: 1}
	for began := r.Site.Now(); r.Site.Now().Sub(began) < searchTime; {
		reply, err := r.API.Links.ListLinks(r.Ctx, req)
		if req.PageToken = reply.GetNextPageToken(); err != nil || len(reply.GetLinks()) > 0 || req.GetPageToken() == "" {
			return len(reply.GetLinks()) > 0, err
		}
	}
	return true, nil
}

// Destroys reports whether the action takes something away that is hard or impossible to get back.
func (j *job) Destroys() bool {
	return j.Name == actionDelete || j.Name == actionPurge || j.Name == actionDropTag
}

// Selected returns the selected links that are still to be changed.
func (j *job) Selected() []web.LinkName {
	if j.All {
		return nil
	}
	return j.pending
}

// Handled counts the links that were changed or refused.
func (j *job) Handled() int64 { return j.Changed + j.Refused }

// Unnamed counts the refused links that are not among the Refusals.
func (j *job) Unnamed() int64 { return max(j.Refused-int64(len(j.Refusals)), 0) }

// Result says what the job has done so far.
func (j *job) Result() string {
	if j.Stage == stageFinished && j.Handled() == 0 {
		return nothingLeft // The first request of a double click may have done them all.
	}
	return fmt.Sprintf(j.Action.done, web.Plural(j.Changed, "link"))
}
