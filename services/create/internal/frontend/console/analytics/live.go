package analytics

import (
	"context"
	"net/http"
	"sync"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/create/internal/frontend/gateway"
)

const (
	// heartbeat is how often a feed sends the event "beat" and checks the session. The event keeps proxies from
	// closing a quiet feed, and lets the script notice one that has gone silent.
	heartbeat = 5 * time.Second
	// writeTimeout limits one event. It replaces the server's write timeout, which would end every feed.
	writeTimeout = 20 * time.Second
	// shownInParameter keeps a feed in its page's workspace, whatever another tab switches to.
	shownInParameter = "shown_in"
)

// liveClick is what the script shows of a click.
type liveClick struct {
	Time     string `json:"time"`
	Link     string `json:"link"`
	Href     string `json:"href"`
	Bot      bool   `json:"bot"`
	Referrer string `json:"referrer"`
	Country  string `json:"country"`
	Browser  string `json:"browser"`
	System   string `json:"system"`
}

// feed sends a view's clicks, and its figures whenever they change, as server-sent events.
type feed struct {
	r    *web.Request
	view View
	// events takes the text of each event.
	events chan string
	// clicked has a value if there was a click since the figures were last read.
	clicked chan struct{}
}

func liveURL(r *web.Request, view View) string {
	query := view.Values()
	query.Set(shownInParameter, r.Caller.GetWorkspaceId())
	return web.URL("/analytics/live", query)
}

// streamClicks runs the feed of the view in the address. When it ends, for any reason, the browser connects again.
func streamClicks(stopping context.Context, r *web.Request) error {
	if err := r.Visit(r.Query(shownInParameter)); err != nil {
		return err
	}
	view, problem := ReadView(r)
	if problem.Text != "" {
		return web.Errorf(problem.Status, "%s", problem.Text)
	}
	var running sync.WaitGroup
	defer running.Wait()
	var cancel context.CancelFunc
	r.Ctx, cancel = context.WithCancel(r.Ctx)
	defer cancel()
	defer context.AfterFunc(stopping, cancel)()

	watch := &kurzv1.WatchClicksRequest{}
	if view.Links.Code != "" {
		watch.Code, watch.Domain = view.Links.Code, view.Links.Domain
	}
	stream, err := r.API.Clicks.WatchClicks(r.Ctx, watch)
	if err == nil {
		err = gateway.AwaitSubscription(stream)
	}
	if err != nil {
		return err
	}
	// The API has now accepted the user, which the matcher's look-up does not check.
	matcher, err := newClickMatcher(r, view)
	if err != nil {
		return err
	}
	if r.HTTP.Method != http.MethodGet {
		r.SendEvent("") // A HEAD request gets only the headers.
		return nil
	}
	f := &feed{r: r, view: view, events: make(chan string), clicked: make(chan struct{}, 1)}
	running.Go(func() {
		defer cancel()
		f.passOnClicks(stream, matcher)
	})
	running.Go(f.refreshFigures)
	f.send()
	return nil
}

// send writes events until the feed or the session ends.
func (f *feed) send() {
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for event, open := f.beat(), true; open && f.write(event); {
		select {
		case event = <-f.events:
		case <-beats.C:
			event, open = f.beat(), f.r.HasSession()
		case <-f.r.Ctx.Done():
			return
		}
	}
}

func (f *feed) write(event string) (sent bool) {
	_ = http.NewResponseController(f.r.Writer).SetWriteDeadline(time.Now().Add(writeTimeout)) // A broken connection fails the write too.
	return f.r.SendEvent(event)
}

func (f *feed) queue(event string) {
	select {
	case f.events <- event:
	case <-f.r.Ctx.Done():
	}
}

func (f *feed) beat() string { return "event: beat\n" + web.Event(f.timeOfDay(f.r.Site.Now())) }

func (f *feed) timeOfDay(t time.Time) string {
	return t.In(f.r.Clock.Now.Location()).Format(time.TimeOnly)
}

// passOnClicks returns as soon as a click may have been lost.
func (f *feed) passOnClicks(stream kurzv1.ClickService_WatchClicksClient, matcher *clickMatcher) {
	for {
		click, err := stream.Recv()
		if err != nil || matcher.update() != nil {
			return
		}
		if !matcher.matches(click) {
			continue
		}
		name := web.NameOf(click)
		f.queue(web.Event(liveClick{
			Time: f.timeOfDay(click.GetTime().AsTime()),
			Link: name.String(), Href: f.view.WithLinks(Links{Code: name.Code, Domain: name.Domain}).URL(),
			Bot: click.GetBot(), Referrer: click.GetReferrer(),
			Country: click.GetCountry(), Browser: click.GetBrowser(), System: web.DisplayName(click.GetSystem()),
		}))
		select {
		case f.clicked <- struct{}{}:
		default:
		}
	}
}
