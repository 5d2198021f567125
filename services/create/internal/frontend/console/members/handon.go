package members

import (
	"context"
	"net/url"
	"strconv"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

const (
	// handOnTime is how long one request goes on starting calls that hand on links.
	handOnTime = 5 * time.Second
	// repeatWindow is how long after a person has left a second request to leave counts as a double click.
	repeatWindow = time.Minute
)

// progress is how far the handing on of links has come, when it takes more than one request.
type progress struct {
	// Change is the query parameter of the form that began it.
	Change, Heir, PageToken string
	Moved                   int64
}

// progressInQuery returns nil unless this session made the page's URL. The page sends its form by itself, so a
// link from somebody else must not be able to fill that in.
func progressInQuery(r *web.Request) *progress {
	if r.CheckLinkToken(r.Query("token")) != nil {
		return nil
	}
	moved, _ := strconv.ParseInt(r.Query("moved"), 10, 64)
	return &progress{Change: r.Query("change"), Heir: r.Query("heir"), PageToken: r.Query("resume"), Moved: moved}
}

func (p progress) url(r *web.Request, memberID string) string {
	return web.URL(memberPath, url.Values{
		"id": {memberID}, "token": {r.LinkToken()}, "change": {p.Change}, "heir": {p.Heir}, "resume": {p.PageToken},
		"moved": {strconv.FormatInt(p.Moved, 10)},
	})
}

// advance hands on links for about handOnTime. It leaves PageToken empty if there are no more.
func (p *progress) advance(r *web.Request, from string) error {
	for began := r.Site.Now(); ; {
		reply, err := r.API.Links.HandOnLinks(r.Ctx, &kurzv1.HandOnLinksRequest{FromOwnerId: from, ToOwnerId: p.Heir, PageToken: p.PageToken})
		if err != nil {
			return err
		}
		p.Moved += reply.GetChanged()
		if p.PageToken = reply.GetNextPageToken(); p.PageToken == "" || r.Site.Now().Sub(began) > handOnTime {
			return nil
		}
	}
}

// handOn gives m's links to the posted heir, if there is one, and removes m if remove is set. Somebody else is
// removed first, so that they can add no further link. People who remove themselves still need their session
// for the handing on.
func handOn(r *web.Request, m *kurzv1.Member, remove bool) error {
	self := m.GetUserId() == r.Caller.GetUserId()
	removal := &kurzv1.RemoveMemberRequest{UserId: m.GetUserId()}
	p := progress{Change: r.Query("change"), Heir: r.Posted("heir"), PageToken: r.Posted("resume")}
	p.Moved, _ = strconv.ParseInt(r.Posted("moved"), 10, 64) // The first request has none.
	if remove && !self && p.PageToken == "" {
		if _, err := r.API.Members.RemoveMember(r.Ctx, removal); err != nil {
			return err
		}
	}
	if remove && !self && p.Heir == "" {
		return r.RedirectWithNotice(listPath, web.Notice{Text: "Removed " + m.GetName()})
	}
	if p.Heir != "" || !remove {
		if err := p.advance(r, m.GetUserId()); err != nil {
			return err
		}
	}
	result := "Handed on " + web.Plural(p.Moved, "link")
	if p.Moved == 0 {
		result = "No links are left to hand on" // The first request of a double click may have done them all.
	}
	switch {
	case p.PageToken != "":
		return r.Redirect(p.url(r, m.GetUserId()))
	case !remove:
		return r.RedirectWithNotice(listPath, web.Notice{Text: result})
	case !self:
		return r.RedirectWithNotice(listPath, web.Notice{Text: "Removed " + m.GetName() + ". " + result})
	}
	if _, err := r.API.Members.RemoveMember(r.Ctx, removal); err != nil {
		return err
	}
	return r.SignOut()
}

// hasJustLeft reports whether the request repeats one with which a person left the workspace that its query
// names. That ended their session.
func hasJustLeft(r *web.Request) bool {
	ctx, cancel := context.WithTimeout(r.HTTP.Context(), web.StoreTimeout)
	defer cancel()
	a, err := r.Site.Accounts.Get(ctx, r.Query("id"))
	return err == nil && r.Site.Now().Sub(a.In(r.Query("leave")).RemovedAt) < repeatWindow
}
