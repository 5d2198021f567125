// Package window cuts the time that a stats query asks about into buckets.
package window

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

const (
	maxBuckets    = 2000
	defaultLength = 30 * clickstats.Day
)

// The earliest and latest times that a reply can hold, whatever its zone.
var (
	firstMinute = clickstats.MinuteOf(time.Date(1, time.January, 3, 0, 0, 0, 0, time.UTC))
	lastMinute  = clickstats.MinuteOf(time.Date(9999, time.December, 31, 23, 59, 0, 0, time.UTC))
)

type interval struct {
	name   string
	length clickstats.Minute
}

// The length of a month is an average.
const (
	week  = 7 * clickstats.Day
	month = 365*clickstats.Day/12 + clickstats.Hour/2
)

var intervals = []interval{{"minute", 1}, {"hour", clickstats.Hour}, {"day", clickstats.Day}, {"week", week}, {"month", month}}

// Request is a window as a caller gave it. A zero To means now, a zero From 30 days
// earlier, an empty Interval days, and an empty Zone UTC.
type Request struct {
	From, To       time.Time
	Interval, Zone string
}

// Window is a span of whole minutes, and the buckets that overlap it.
type Window struct {
	clickstats.Span

	Interval string
	Zone     *time.Location

	// at is the index of Interval in intervals.
	at int
	// anyInterval is set if the caller left the interval open.
	anyInterval bool
	starts      []clickstats.Minute
}

func (w Window) calendar() calendar { return calendar{w.Zone, intervals[w.at].length} }

// New returns the window that holds [r.From, r.To). An error starts with the field at fault.
func New(r Request, now time.Time) (Window, error) {
	w := Window{Interval: cmp.Or(r.Interval, "day"), anyInterval: r.Interval == ""}
	w.at = slices.IndexFunc(intervals, func(i interval) bool { return i.name == w.Interval })
	if w.at < 0 {
		return w, errors.New("interval: must be minute, hour, day, week or month")
	}
	var err error
	if w.Zone, err = LoadZone(r.Zone); err != nil {
		return w, err
	}
	c := w.calendar()

	w.To = clickstats.MinuteOf(now) + 1
	if !r.To.IsZero() {
		w.To = minuteOf(r.To.Add(time.Minute - time.Nanosecond))
	}
	switch {
	case r.From.IsZero() && c.length > clickstats.Day:
		w.From = min(max(c.floor(w.To-defaultLength), 0), w.To)
	case r.From.IsZero():
		// The last bucket counts as one of the 30 days, however little of it has passed. Aiming at the
		// middle of the first bucket allows for daylight saving changes.
		w.From = min(max(c.floor(c.floor(w.To-1)+c.length-defaultLength+c.length/2), 0), w.To)
	case r.To.IsZero() && minuteOf(r.From) >= w.To:
		w.From, w.To = minuteOf(r.From), minuteOf(r.From)
	case !r.To.IsZero() && !r.From.Before(r.To):
		return w, errors.New("from: must be before to")
	default:
		w.From = minuteOf(r.From)
	}

	return w.cut()
}

func (w Window) cut() (Window, error) {
	var fits bool
	if w.starts, fits = w.calendar().starts(w.Span); !fits {
		return w, w.tooMany(w.calendar(), intervals[w.at+1:])
	}
	return w, nil
}

// Since returns w, starting with the bucket that holds first. If the caller left the interval open, it takes
// the first one that fits.
func (w Window) Since(first clickstats.Minute) (Window, error) {
	for {
		w.From = max(w.calendar().floor(first), 0)
		widened, err := w.cut()
		if err == nil || !w.anyInterval || w.at == len(intervals)-1 {
			return widened, err
		}
		w.at++
		w.Interval = intervals[w.at].name
	}
}

// Previous returns the period before w. If w starts with a whole bucket, that period has as many buckets, and
// is cut short like w's last one. So March is compared with February, and a morning with a morning. Otherwise
// it is as long as w, and ends where w starts.
func (w Window) Previous() (Window, error) {
	before := w
	before.Span = clickstats.Span{From: w.From - (w.To - w.From), To: w.From}
	if n := len(w.starts); n > 0 && w.starts[0] == w.From {
		c := w.calendar()
		before.From = w.From
		for range n {
			before.From = c.floor(before.From - 1)
		}
		if last := w.starts[n-1]; w.To < c.next(last) {
			before.To = min(c.floor(w.From-1)+w.To-last, w.From)
		}
	}
	before.From = min(max(before.From, firstMinute), before.To)
	return before.cut()
}

func minuteOf(t time.Time) clickstats.Minute {
	return min(max(clickstats.MinuteOf(t.Truncate(time.Minute)), firstMinute), lastMinute)
}

func (w Window) tooMany(c calendar, longer []interval) error {
	advice := "narrow it with from and to"
	if at := slices.IndexFunc(longer, func(i interval) bool {
		_, fits := calendar{w.Zone, i.length}.starts(w.Span)
		return fits
	}); at >= 0 {
		advice += ", or use interval=" + longer[at].name
	}
	n := max((c.floor(w.To-1)-c.floor(w.From)+c.length/2)/c.length+1, maxBuckets+1)
	return fmt.Errorf("interval: the window has %d buckets by the %s, over the limit of %d; %s", n, w.Interval, maxBuckets, advice)
}

// Series sums stored buckets, which are in order and all start in the window, into one for each interval.
func (w Window) Series(stored []clickstats.Bucket) (series []clickstats.Bucket, total clickstats.Counts) {
	series = make([]clickstats.Bucket, len(w.starts))
	for i, start := range w.starts {
		series[i].Start = start
	}
	at := 0
	for _, b := range stored {
		for at+1 < len(series) && series[at+1].Start <= b.Start {
			at++
		}
		series[at].Counts = series[at].Counts.Plus(b.Counts)
		total = total.Plus(b.Counts)
	}
	return series, total
}
