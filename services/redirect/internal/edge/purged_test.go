package edge

import (
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

func TestPurgedLinkAnswersGoneOnEveryPath(t *testing.T) {
	s := newSite(t)
	purge := func(l *link.Link) { l.Purge(link.TruncateTime(time.Now())) }
	s.add("plain", link.Settings{URL: one, Title: "A title"}, purge)
	s.add("locked", link.Settings{URL: one, PasswordHash: "hash", MaxClicks: 1}, purge)
	s.add("soon", link.Settings{URL: one, StartsAt: time.Now().Add(time.Hour)}, purge)

	for _, s.noFastPath = range []bool{false, true} {
		e := s.start(nil)
		// The second round finds the links in the cache.
		for range 2 {
			for _, request := range []string{
				"GET /plain", "HEAD /plain", "GET /plain+", "GET /plain.", "GET /pl%61in?a=b", "GET /locked", "POST /locked guess", "GET /locked+", "GET /soon",
			} {
				e.ask(request).is(410, "")
			}
		}
		e.wantClicks(0)
	}
}
