// Package apilink works out what the console and the CLI tell users about a link that the API returned.
package apilink

import (
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// StateName returns the link's state in lower-case words. The API has one state for a link that is past its
// expiry and for one that has no clicks left. The second is called "used up", as it is for visitors.
func StateName(l *kurzv1.Link) string {
	if l.GetState() == kurzv1.LinkState_LINK_STATE_EXPIRED && l.GetMaxClicks() > 0 && l.GetClicksUsed() >= l.GetMaxClicks() {
		return "used up"
	}
	return strings.ToLower(strings.TrimPrefix(l.GetState().String(), "LINK_STATE_"))
}
