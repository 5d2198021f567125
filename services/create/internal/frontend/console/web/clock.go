package web

import (
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"time"
	_ "time/tzdata" // The binary must not need the system's zones.

	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	// zoneCookie holds the browser's time zone, or the one that the user last picked. The script sets it.
	zoneCookie = "kurz_zone"
	// BadDate is the error text for a date that ParseDay refuses.
	BadDate = "Enter a date such as 2030-01-31."

	fullLayout = "Jan 2, 2006, 15:04"
)

// zoneNames are UTC and the zones in the IANA database's zone.tab.
//
//go:embed zones.txt
var zoneNames string

// LoadZone returns the time zone with this IANA name. If there is none, it returns UTC and false.
func LoadZone(name string) (zone *time.Location, ok bool) {
	if name == "" || name == "Local" || len(name) > 64 {
		return time.UTC, false
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return time.UTC, false
	}
	return zone, true
}

// NewClock returns a clock in the zone that the request's query or cookie names, or else in UTC.
func NewClock(now time.Time, r *http.Request) Clock {
	zone, ok := LoadZone(r.URL.Query().Get("tz"))
	if cookie, err := r.Cookie(zoneCookie); !ok && err == nil {
		zone, _ = LoadZone(cookie.Value)
	}
	return Clock{now.In(zone)}
}

// Clock formats and parses times in the user's time zone, which is that of Now.
type Clock struct{ Now time.Time }

// Zone returns the zone's name.
func (c Clock) Zone() string { return c.Now.Location().String() }

// Zones returns the options of a zone picker.
func (c Clock) Zones() []Choice {
	var options []Choice
	for name := range strings.FieldsSeq(zoneNames) {
		options = append(options, Option(name, strings.ReplaceAll(name, "_", " ")))
	}
	return Choose(c.Zone(), options...)
}

// FormattedTime is a time in the formats that an HTML time element needs.
type FormattedTime struct{ Machine, Full, Short string }

// At formats stamp. It returns nil if stamp is nil.
func (c Clock) At(stamp *timestamppb.Timestamp) *FormattedTime {
	if stamp == nil {
		return nil
	}
	t := stamp.AsTime().In(c.Now.Location())
	m := &FormattedTime{Machine: t.Format(time.RFC3339), Full: t.Format(fullLayout + " MST")}
	switch age := c.Now.Sub(t); {
	case age.Abs() < time.Minute:
		m.Short = "just now"
	case age > 0 && age < time.Hour:
		m.Short = fmt.Sprintf("%d min ago", int(age.Minutes()))
	case age > 0 && age < 24*time.Hour:
		m.Short = fmt.Sprintf("%d h ago", int(age.Hours()))
	case t.Year() == c.Now.Year():
		m.Short = t.Format("Jan 2")
	default:
		m.Short = t.Format("Jan 2, 2006")
	}
	return m
}

// ParseDay parses the value of a date input, adds `later` days, and returns the start of that day.
func (c Clock) ParseDay(text string, later int) (t time.Time, ok bool) {
	date, err := time.Parse(time.DateOnly, text)
	return c.StartOfDay(date.Year(), date.Month(), date.Day()+later), err == nil
}

// StartOfDay returns the first instant of a day in the user's zone.
func (c Clock) StartOfDay(year int, month time.Month, day int) time.Time {
	t := time.Date(year, month, day, 0, 0, 0, 0, c.Now.Location())
	// If daylight saving time skips midnight, Date can return a time on the evening before.
	if t.Hour() > 12 {
		_, t = t.ZoneBounds()
	}
	return t
}
