package analytics

import (
	"cmp"
	"net/url"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

// maxBuckets is the most that the stats API returns.
const maxBuckets = 2000

// Period is the time range that the user picked.
type Period struct {
	Range string
	// From and To are a custom range's days, both included.
	From, To string
	// Interval is the length of a bucket that the user picked, or empty.
	Interval string

	// start and end are nil for all time.
	start, end *timestamppb.Timestamp
	// bucket is the interval to ask for. It is empty if the API is to choose.
	bucket string
}

// intervals has the least length of each, apart from changes of the clocks.
var intervals = []struct {
	name, label string
	length      time.Duration
}{
	{"minute", "By minute", time.Minute},
	{"hour", "By hour", time.Hour},
	{"day", "By day", 24 * time.Hour},
	{"week", "By week", 7 * 24 * time.Hour},
	{"month", "By month", 28 * 24 * time.Hour},
}

// IsAllTime reports whether the period has no bounds.
func (p Period) IsAllTime() bool { return p.Range == "all" }

// Intervals are the picker's options: those that do not give too many buckets.
func (p Period) Intervals() []web.Choice { return web.Choose(p.Interval, p.intervalOptions()...) }

func (p Period) intervalOptions() []web.Choice {
	options := []web.Choice{web.Option("", "Auto interval")}
	for _, i := range intervals {
		// readPeriod has made sure that days fit.
		if i.length >= 24*time.Hour || p.start != nil && p.end.AsTime().Sub(p.start.AsTime()) < maxBuckets*i.length {
			options = append(options, web.Option(i.name, i.label))
		}
	}
	return options
}

// includes reports whether a click that is made at t belongs to the period. Only a custom range has a fixed end.
func (p Period) includes(t time.Time) bool {
	return p.Range != "custom" || !t.Before(p.start.AsTime()) && t.Before(p.end.AsTime())
}

// Ranges are the picker's options.
func (p Period) Ranges() []web.Choice {
	return web.Choose(p.Range, web.Option("1h", "Last hour"), web.Option("24h", "Last 24 hours"), web.Option("7d", "Last 7 days"), web.Option("30d", "Last 30 days"),
		web.Option("90d", "Last 90 days"), web.Option("1y", "Last 12 months"), web.Option("all", "All time"), web.Option("custom", "Custom range"))
}

func (p Period) values() url.Values {
	if p.Range != "custom" {
		return url.Values{"range": {p.Range}, "interval": {p.Interval}}
	}
	return url.Values{"range": {p.Range}, "interval": {p.Interval}, "from": {p.From}, "to": {p.To}}
}

// readPeriod drops an interval that is too short for the range. That happens when the user picks a longer range.
func readPeriod(r *web.Request) (Period, web.FormError) {
	p, problem := readRange(r)
	picked := r.Query("interval")
	if picked != "" && slices.ContainsFunc(p.intervalOptions(), func(c web.Choice) bool { return c.Value == picked }) {
		p.Interval, p.bucket = picked, picked
	}
	return p, problem
}

func readRange(r *web.Request) (Period, web.FormError) {
	now := r.Clock.Now
	lastDays := func(n int) time.Time { return r.Clock.StartOfDay(now.Year(), now.Month(), now.Day()-n+1) }
	p := Period{
		Range: r.Query("range"), bucket: "day",
		From: cmp.Or(r.Query("from"), lastDays(30).Format(time.DateOnly)), To: cmp.Or(r.Query("to"), now.Format(time.DateOnly)),
	}
	switch {
	case p.Range != "":
	case r.Query("all_time") == "true":
		p.Range = "all"
	case r.Query("from") != "" || r.Query("to") != "":
		p.Range = "custom"
	}
	var start time.Time
	end := now.Truncate(time.Minute).Add(time.Minute)
	switch p.Range {
	case "all":
		p.bucket = ""
		return p, web.FormError{}
	case "1h":
		start = end.Add(-time.Hour)
		p.bucket = "minute"
	case "24h":
		// Truncate would round to a UTC hour, and some zones are not a whole number of hours from UTC.
		start = end.Add(-time.Duration(now.Minute()+1)*time.Minute - 23*time.Hour)
		p.bucket = "hour"
	case "7d":
		start = lastDays(7)
	case "90d":
		start = lastDays(90)
	case "1y":
		start = lastDays(365)
	case "custom":
		var ok bool
		if start, ok = r.Clock.ParseDay(p.From, 0); !ok || start.Year() < 1970 {
			return p, web.Invalid("from", web.BadDate)
		}
		if end, ok = r.Clock.ParseDay(p.To, 1); !ok || end.Year() > 9998 {
			return p, web.Invalid("to", web.BadDate)
		}
		if !end.After(start) {
			return p, web.Invalid("to", "The last day must not come before the first.")
		}
		if last, _ := r.Clock.ParseDay(p.From, maxBuckets); end.After(last) {
			return p, web.Invalid("from", "A range can have up to 2,000 days. Pick a shorter one, or All time.")
		}
		if end.Sub(start) < 4*24*time.Hour {
			p.bucket = "hour"
		}
	default:
		p.Range = "30d"
		start = lastDays(30)
	}
	p.start, p.end = timestamppb.New(start), timestamppb.New(end)
	return p, web.FormError{}
}
