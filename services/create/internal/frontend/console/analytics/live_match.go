package analytics

import (
	"context"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// clickMatcher picks a view's clicks from the feed of its link or its workspace.
type clickMatcher struct {
	r       *web.Request
	view    View
	hasLink func(ref link.Ref, campaign string) bool
	// expires is when to look up the links of a tag again.
	expires time.Time
}

func newClickMatcher(r *web.Request, view View) (*clickMatcher, error) {
	m := &clickMatcher{r: r, view: view}
	return m, m.chooseLinks()
}

// update follows the links that gain or lose the view's tag.
func (m *clickMatcher) update() error {
	if m.view.Links.Tag == "" || time.Now().Before(m.expires) {
		return nil
	}
	return m.chooseLinks()
}

func (m *clickMatcher) chooseLinks() error {
	var chosen clickquery.Links
	switch l := m.view.Links; {
	case l.Code != "", l.Label() == "":
		// The feed has no other clicks.
	case l.Campaign != "":
		chosen = clickquery.Links{Kind: clickquery.Campaign, Name: l.Campaign}
	default:
		ctx, cancel := context.WithTimeout(m.r.Ctx, web.StoreTimeout)
		defer cancel()
		began := time.Now()
		found, err := m.r.Site.ChooseLinks(ctx, &peerv1.ChooseLinksRequest{Workspace: m.r.Caller.GetWorkspaceId(), Tag: l.Tag, Domain: l.Domain, Codes: l.Codes})
		if err != nil {
			return err
		}
		m.expires = time.Now().Add(pauseAfter(time.Since(began)))
		chosen = clickquery.Links{Kind: clickquery.List, Name: found.GetDomain()}
		if l.Tag == "" && len(l.Codes) == 0 {
			chosen.Kind = clickquery.Domain
		}
		for _, each := range found.GetLinks() {
			chosen.Refs = append(chosen.Refs, link.Ref{Domain: each.GetDomain(), Code: each.GetCode()})
		}
	}
	m.hasLink = chosen.Matcher()
	return nil
}

func (m *clickMatcher) matches(click *kurzv1.Click) bool {
	return m.hasLink(link.Ref{Domain: click.GetDomain(), Code: click.GetCode()}, click.GetCampaign()) &&
		m.view.Filters.match(click) && m.view.Period.includes(click.GetTime().AsTime())
}
