package embedded

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// A subject's points are encoded once there are this many, which limits the cost of reading the subject. A
// workspace or a group has a higher limit, because trimming its breakdown by link is expensive.
const (
	maxLinkPoints  = 256
	maxGroupPoints = 4096

	pointBytes = 48
	slabPoints = 4 * maxGroupPoints
)

// pendingSubject holds the pending clicks of one subject. Adding a click only appends a point.
type pendingSubject struct {
	ref    link.Ref
	points []clickstats.Point
	label  clickstats.Label
	// encoded holds the earlier points of a busy subject. It is nil for all other subjects.
	encoded *encodedPoints
}

type encodedPoints struct {
	counts clickstats.Counts
	hours  map[clickstats.Minute]*encodedHour
}

type encodedHour struct {
	parts clickstats.Parts
	// mergedSize is the size of parts after the last merge. The next merge waits until it has grown several
	// times.
	mergedSize int
}

var encoders = sync.Pool{New: func() any { return new(clickstats.Encoder) }}

func (pc *pendingClicks) addPoint(s *pendingSubject, p *clickstats.Point, limit int) {
	if capacity := cap(s.points); len(s.points) == capacity {
		if capacity >= limit {
			pc.encodePoints(s)
		} else {
			pc.grow(s)
		}
	}
	s.points = append(s.points, *p)
}

// grow doubles the capacity of s.points. The old slice is kept for the next subject that needs that size, and
// new slices are cut from a slab, so that counting produces no garbage.
func (pc *pendingClicks) grow(s *pendingSubject) {
	capacity := cap(s.points)
	size := max(2*capacity, 2)
	var grown []clickstats.Point
	if spare := &pc.spare[bits.Len(uint(size))]; len(*spare) > 0 {
		grown, *spare = (*spare)[len(*spare)-1], (*spare)[:len(*spare)-1]
	} else {
		if len(pc.slab) < size {
			pc.slab = make([]clickstats.Point, slabPoints)
			pc.bytes += slabPoints * pointBytes
		}
		grown, pc.slab = pc.slab[:0:size], pc.slab[size:]
	}
	if capacity > 0 {
		spare := &pc.spare[bits.Len(uint(capacity))]
		*spare = append(*spare, s.points[:0])
	}
	s.points = append(grown, s.points...)
}

// encodePoints encodes the points of s as parts by hour, and empties s.points.
func (pc *pendingClicks) encodePoints(s *pendingSubject) {
	counts := s.counts()
	if s.encoded == nil {
		s.encoded = &encodedPoints{hours: map[clickstats.Minute]*encodedHour{}}
	}
	s.encoded.counts = counts
	for start, parts := range pc.encoder.ByHour(s.points, &pc.names) {
		h := s.encoded.hours[start]
		if h == nil {
			h = &encodedHour{}
			s.encoded.hours[start] = h
		}
		pc.bytes -= cap(h.parts)
		h.parts = append(h.parts, parts...)
		// These parts were encoded just now, so they can't be damaged. If they were, the next read would
		// report it.
		merged, err := h.parts.MergeIfLarger(3*h.mergedSize + 4*maxUnmergedPeriodBytes)
		if err == nil && len(merged) < len(h.parts) {
			h.parts, h.mergedSize = merged, len(merged)
		}
		pc.bytes += cap(h.parts)
	}
	s.points = s.points[:0]
}

// counts returns the subject's pending counts. They are zero if s is nil.
func (s *pendingSubject) counts() (total clickstats.Counts) {
	if s == nil {
		return total
	}
	if s.encoded != nil {
		total = s.encoded.counts
	}
	for i := range s.points {
		if s.points[i].Bot {
			total.Bots++
		} else {
			total.Clicks++
		}
	}
	return total
}

// eachHour visits each hour of s once, in order, without changing s. The parts are valid only during the
// visit. If s is nil, it visits nothing.
func (pc *pendingClicks) eachHour(s *pendingSubject, visit func(hour clickstats.Minute, parts clickstats.Parts) error) error {
	if s == nil {
		return nil
	}
	e := encoders.Get().(*clickstats.Encoder)
	defer encoders.Put(e)
	points := s.points
	// The encoder sorts the points in place, and other readers may be using them. So copy them unless they
	// are sorted already.
	for i := 1; i < len(points); i++ {
		if points[i].Minute < points[i-1].Minute {
			points = slices.Clone(points)
			break
		}
	}
	var earlier []clickstats.Minute
	if s.encoded != nil {
		earlier = slices.Sorted(maps.Keys(s.encoded.hours))
	}
	visitEarlier := func(before clickstats.Minute) error {
		for ; len(earlier) > 0 && earlier[0] < before; earlier = earlier[1:] {
			if err := visit(earlier[0], s.encoded.hours[earlier[0]].parts); err != nil {
				return err
			}
		}
		return nil
	}
	for hour, parts := range e.ByHour(points, &pc.names) {
		if err := visitEarlier(hour); err != nil {
			return err
		}
		if len(earlier) > 0 && earlier[0] == hour {
			parts, earlier = slices.Concat(s.encoded.hours[hour].parts, parts), earlier[1:]
		}
		if err := visit(hour, parts); err != nil {
			return err
		}
	}
	return visitEarlier(math.MaxInt64)
}
