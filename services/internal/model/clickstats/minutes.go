package clickstats

import (
	"maps"
	"slices"
)

// minuteCounts adds up counts by the minute, in any order. It takes 23 KB for each day that has any. The zero value
// is empty.
type minuteCounts struct {
	// days is indexed by the start of the day.
	days map[Minute]*[Day]Counts

	// lastDay spares a look-up for most additions.
	lastDay      *[Day]Counts
	lastDayStart Minute
}

func (c *minuteCounts) add(m Minute, counts Counts) {
	if c.lastDay == nil || m < c.lastDayStart || m >= c.lastDayStart+Day {
		if c.days == nil {
			c.days = map[Minute]*[Day]Counts{}
		}
		c.lastDayStart = m.Floor(Day)
		if c.lastDay = c.days[c.lastDayStart]; c.lastDay == nil {
			c.lastDay = new([Day]Counts)
			c.days[c.lastDayStart] = c.lastDay
		}
	}
	total := &c.lastDay[m-c.lastDayStart]
	*total = total.Plus(counts)
}

// buckets returns the minutes that have counts, in order.
func (c *minuteCounts) buckets() (buckets []Bucket) {
	for _, start := range slices.Sorted(maps.Keys(c.days)) {
		for m, counts := range c.days[start] {
			if counts != (Counts{}) {
				buckets = append(buckets, Bucket{Start: start + Minute(m), Counts: counts})
			}
		}
	}
	return buckets
}
