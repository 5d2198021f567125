package links

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	binPath = "/bin"
	day     = 24 * time.Hour
)

type binPage struct {
	web.Layout
	List listing
}

func showBin(r *web.Request) error {
	p, f := &binPage{Layout: web.Layout{Title: "Bin", Section: "links"}}, readFilter(r)
	f.State = stateDeleted
	p.List = newListing(r, &p.Layout, f)
	return r.Render(p.List.Error.HTTPStatus(), "bin", p)
}

// RestoreBy is the last moment at which a deleted link can be restored.
func (l linkView) RestoreBy() *web.FormattedTime {
	return l.Layout.Clock.At(timestamppb.New(l.GetDeletedAt().AsTime().Add(link.RestoreWindow)))
}

// TimeToRestore says how much longer a deleted link can be restored. It is empty if that is not possible.
func (l linkView) TimeToRestore() string {
	switch left := l.GetDeletedAt().AsTime().Add(link.RestoreWindow).Sub(l.Layout.Clock.Now); {
	case l.GetPurgedAt() != nil || left <= 0:
		return ""
	case left < time.Hour:
		return "under an hour"
	case left < 2*day:
		return web.Plural(int64(left/time.Hour), "hour")
	default:
		return web.Plural(int64(left.Round(day)/day), "day")
	}
}
