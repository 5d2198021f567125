package window

import (
	"fmt"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // Small images have no zone files.

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// zoneName excludes the other files in a system's folder of time zones, such as "localtime".
var zoneName = regexp.MustCompile(`^[A-Z][A-Za-z0-9_+-]*(/[A-Z][A-Za-z0-9_+-]*)*$`)

// zones caches the zones that have been loaded, so that a query does not read a file.
var zones = struct {
	sync.Mutex

	byName map[string]*time.Location
}{byName: map[string]*time.Location{"": time.UTC}}

// maxZones limits the cache, because a file system that ignores case loads each zone under many names.
// It is more than the number of real zones.
const maxZones = 2000

// LoadZone returns the IANA zone of that name, or UTC if it is empty.
func LoadZone(name string) (*time.Location, error) {
	if name == "utc" {
		// This is how Grafana spells it.
		return time.UTC, nil
	}
	zones.Lock()
	defer zones.Unlock()
	if zone, ok := zones.byName[name]; ok {
		return zone, nil
	}
	if name != "Local" && zoneName.MatchString(name) {
		if zone, err := time.LoadLocation(name); err == nil {
			if len(zones.byName) < maxZones {
				zones.byName[name] = zone
			}
			return zone, nil
		}
	}
	return nil, fmt.Errorf("time_zone: %q is not an IANA time zone; use a name such as Europe/Berlin or UTC", name)
}

// calendar cuts time into a zone's minutes, hours, days, weeks or months.
type calendar struct {
	zone   *time.Location
	length clickstats.Minute
}

// wall returns what the zone's clocks show at m.
func (c calendar) wall(m clickstats.Minute) clickstats.Minute {
	_, offset := m.Time().In(c.zone).Zone()
	return m + clickstats.Minute(offset/60)
}

// next returns the first start of a bucket after m.
//
// A day starts when the local date first becomes later than the one before. So a day whose midnight is
// skipped still starts, and a repeated midnight does not start a second day. An hour starts whenever
// the clocks show a full hour, and also when they jump into a different hour.
func (c calendar) next(m clickstats.Minute) clickstats.Minute {
	if c.length == 1 {
		return m + 1
	}
	if c.length > clickstats.Day {
		days := calendar{c.zone, clickstats.Day}
		for current := c.number(m); c.number(m) <= current; {
			m = days.next(m)
		}
		return m
	}
	for current := c.wall(m).Floor(c.length); ; {
		wall := c.wall(m)
		at := m + wall.Floor(c.length) + c.length - wall
		if _, end := m.Time().In(c.zone).ZoneBounds(); !end.IsZero() {
			if change := clickstats.MinuteOf(end.Add(time.Minute - time.Second)); change > m {
				at = min(at, change)
			}
		}
		m, wall = at, c.wall(at)
		if start := wall.Floor(c.length); start > current || c.length == clickstats.Hour && (start == wall || start != current) {
			return m
		}
	}
}

// number counts the weeks or the months up to the one that holds m.
func (c calendar) number(m clickstats.Minute) int {
	wall := c.wall(m)
	if c.length == week {
		// The epoch was three days after a Monday.
		return int((wall + 3*clickstats.Day).Floor(week) / week)
	}
	return 12*wall.Time().Year() + int(wall.Time().Month())
}

// floor returns the start of the bucket that holds m.
func (c calendar) floor(m clickstats.Minute) clickstats.Minute {
	// No bucket is three times its usual length.
	start := m - 3*c.length
	for next := c.next(start); next <= m; next = c.next(start) {
		start = next
	}
	return start
}

// starts returns the starts of the buckets that overlap span, or false if there are too many.
func (c calendar) starts(span clickstats.Span) (starts []clickstats.Minute, ok bool) {
	if span.From >= span.To {
		return nil, true
	}
	for m := c.floor(span.From); m < span.To; m = c.next(m) {
		if len(starts) == maxBuckets {
			return nil, false
		}
		starts = append(starts, m)
	}
	return starts, true
}
