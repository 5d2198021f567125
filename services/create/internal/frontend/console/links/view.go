package links

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/model/apilink"
)

// linkView is a link as lists and pages show it.
type linkView struct {
	*kurzv1.Link
	Name web.LinkName
	// Layout gives the shared templates what they need for the link's forms.
	Layout *web.Layout
}

// Initial is the letter shown instead of the destination's icon, which would have to be loaded from another
// origin.
func (l linkView) Initial() string {
	return strings.ToUpper(fmt.Sprintf("%.1s", strings.TrimPrefix(l.defaultURLs()[0], "http://")))
}

// Tint is one of six colours, the same for all links to a host.
func (l linkView) Tint() (tint int) {
	host, _, _ := strings.Cut(strings.TrimPrefix(l.defaultURLs()[0], "http://"), "/")
	for _, r := range host {
		tint += int(r)
	}
	return tint % 6
}

// Status returns the link's state in words, such as "Active".
func (l linkView) Status() string {
	name := apilink.StateName(l.Link)
	return strings.ToUpper(name[:1]) + name[1:]
}

// StatusClass is the CSS class of the state's badge.
func (l linkView) StatusClass() string {
	return strings.ReplaceAll(apilink.StateName(l.Link), " ", "-")
}

// ShowsStatus is false for an active link, and for one that is disabled only because its domain is retired.
func (l linkView) ShowsStatus() bool {
	if l.GetState() == kurzv1.LinkState_LINK_STATE_DISABLED {
		return l.GetDisabled()
	}
	return l.GetState() != kurzv1.LinkState_LINK_STATE_ACTIVE
}

// ClickCount is empty while the clicks are not known.
func (l linkView) ClickCount() string {
	switch {
	case l.Clicks == nil:
		return ""
	case l.GetClicks() == 1:
		return "1 click"
	default:
		return humanize.Comma(l.GetClicks()) + " clicks"
	}
}

func viewOf(l *kurzv1.Link, f *web.Layout) linkView { return linkView{l, web.NameOf(l), f} }
