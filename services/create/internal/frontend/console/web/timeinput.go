package web

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// inputLayout is the format of a datetime-local input.
const inputLayout = "2006-01-02T15:04"

// TimeInput is a form's input for a time. It is typed in the zone that the form names beside it and sends in its
// field "zone". The zone cookie can't be used for that, because it may change while the form is open.
type TimeInput struct {
	Text, Zone string
	// At is nil if the input is empty or has a Problem.
	At      *timestamppb.Timestamp
	Problem string
	// stored means that At was not typed. The form then carries At itself, because Text has no seconds, and can
	// mean two times on the day when clocks go back.
	stored bool
}

// Input returns an input that shows a stored time. stamp may be nil.
func (c Clock) Input(stamp *timestamppb.Timestamp) TimeInput {
	if stamp == nil {
		return TimeInput{Zone: c.Zone()}
	}
	return TimeInput{Text: stamp.AsTime().In(c.Now.Location()).Format(inputLayout), Zone: c.Zone(), At: stamp, stored: true}
}

// FormClock returns a clock in the zone that the posted form named. If that zone is unknown, the clock is in UTC.
func (r *Request) FormClock() Clock {
	zone, _ := LoadZone(cmp.Or(r.Posted("zone"), r.Clock.Zone()))
	return Clock{r.Clock.Now.In(zone)}
}

// PostedTime reads a datetime-local input.
func (r *Request) PostedTime(name string) TimeInput {
	stored, err := time.Parse(time.RFC3339Nano, r.Posted(name+"_stored"))
	if err == nil && r.Trimmed(name) == r.Posted(name+"_shown") {
		return r.FormClock().Input(timestamppb.New(stored))
	}
	return r.typedTime(name, Clock.parseTime)
}

// PostedLastDay reads a date input as the last second of that day.
func (r *Request) PostedLastDay(name string) TimeInput {
	return r.typedTime(name, func(c Clock, text string) (time.Time, string) {
		next, ok := c.ParseDay(text, 1)
		if !ok {
			return next, BadDate
		}
		return next.Add(-time.Second), ""
	})
}

func (r *Request) typedTime(name string, parse func(Clock, string) (t time.Time, problem string)) TimeInput {
	clock := r.FormClock()
	in := TimeInput{Text: r.Trimmed(name), Zone: clock.Zone()}
	if in.Text == "" {
		return in
	}
	if named := cmp.Or(r.Posted("zone"), in.Zone); named != in.Zone {
		in.Problem = fmt.Sprintf("This server does not know the time zone %.64s. Enter the time in UTC.", named)
		return in
	}
	var t time.Time
	if t, in.Problem = parse(clock, in.Text); in.Problem == "" {
		in.At = timestamppb.New(t)
	}
	return in
}

// parseTime refuses a time that the zone's clocks skip. Of a time that they show twice, it returns the first.
func (c Clock) parseTime(text string) (t time.Time, problem string) {
	wall, err := time.Parse(inputLayout, text)
	if err != nil {
		wall, err = time.Parse(inputLayout+":05", text)
	}
	if err != nil {
		return t, "Enter a date and time such as 2030-01-31T18:00."
	}
	// time.Date does not say which offset it uses near a change of the clocks, so try the one before, then the one after.
	for _, shift := range []time.Duration{-24 * time.Hour, 0, 24 * time.Hour} {
		_, offset := wall.Add(shift).In(c.Now.Location()).Zone()
		t = wall.Add(-time.Duration(offset) * time.Second).In(c.Now.Location())
		if _, actual := t.Zone(); actual == offset {
			return t, ""
		}
	}
	return t, fmt.Sprintf("There is no %s in %s, because the clocks go forward then. Enter an earlier or a later time.", wall.Format(fullLayout), c.Zone())
}

// String returns the time for users to read.
func (in TimeInput) String() string {
	if in.At == nil {
		return in.Text
	}
	zone, _ := LoadZone(in.Zone)
	return in.At.AsTime().In(zone).Format(fullLayout + " MST")
}

// Instant returns the time in a form that is the same in every zone, or else the text that is no valid time.
func (in TimeInput) Instant() string {
	if in.At == nil {
		return in.Text
	}
	return in.At.AsTime().Format(time.RFC3339Nano)
}

// Field begins the pipeline for the template "time-field".
func (in TimeInput) Field(e FormError, name, label string) field { //nolint:revive // Only templates use the result.
	f := withKind("datetime-local", newField(e, name, label, in.Text))
	f.Zone = in.Zone
	if in.stored {
		f.Stored = in.Instant()
	}
	return f
}

var apiTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)`)

// InZoneOf rewrites the times that a service's error about an expiry quotes, so that they are in the clock's zone.
// Other errors are left alone, because they may quote the user's own text.
func (e FormError) InZoneOf(c Clock) FormError {
	if e.Field != "expires_at" {
		return e
	}
	e.Text = apiTime.ReplaceAllStringFunc(e.Text, func(text string) string {
		t, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return text
		}
		return t.In(c.Now.Location()).Format(fullLayout) + " (" + c.Zone() + ")"
	})
	return e
}
