package analytics

import (
	"time"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/base/clock"
)

const (
	minPause = time.Second
	// maxQuietTime is how old figures get without a click. They change then too, as the range moves on.
	maxQuietTime = time.Minute
)

// pauseAfter returns how long to wait before repeating a call, so that an open page keeps the server busy for a
// tenth of the time at most.
func pauseAfter(took time.Duration) time.Duration { return max(minPause, 9*took) }

// refreshFigures sends the event "figures" whenever they have changed, and "stale" if they can't be read. They are
// read from the API and never added up from the feed's clicks, so they are always what a reload would give.
//
// A click can reach the feed before it is counted. So after one, and at the start, they are read several times, at
// growing distances.
func (f *feed) refreshFigures() {
	var sent string
	var quietTime time.Duration
	for pause := minPause; clock.Sleep(f.r.Ctx, pause) == nil; {
		select {
		case <-f.clicked:
			quietTime = 0
		case <-time.After(quietTime):
		case <-f.r.Ctx.Done():
			return
		}
		began := time.Now()
		event := f.figuresEvent()
		pause, quietTime = pauseAfter(time.Since(began)), min(max(3*quietTime, minPause), maxQuietTime)
		if event != sent {
			f.queue(event)
			sent = event
		}
	}
}

func (f *feed) figuresEvent() string {
	// A range such as the last hour has moved since the feed began.
	r := *f.r
	r.Clock.Now = r.Site.Now().In(r.Clock.Now.Location())
	view, problem := ReadView(&r)
	if rep := newReport(&r, view, problem); rep.Figures != nil {
		if markup, err := r.Site.Part("analytics", "figures", rep.Figures); err == nil {
			return "event: figures\n" + web.Event(string(markup))
		}
	}
	return "event: stale\n" + web.Event("")
}
