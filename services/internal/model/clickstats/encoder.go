package clickstats

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
)

// Encoder turns points into parts. The zero value is ready to use. It is not safe for concurrent use.
type Encoder struct {
	// perLabel counts clicks by label, and is all zeros between uses. seen lists the labels that were
	// counted.
	perLabel  []uint32
	seen      []Label
	hashes    []byte
	breakdown breakdown
	part      part
	parts     Parts
	// alike and unlike divide the points of a minute that need several parts.
	alike, unlike []Point
}

// ByHour yields the start of each hour that has points, with one part for each of its minutes and
// tags. The parts are valid until the next iteration. ByHour sorts points.
func (e *Encoder) ByHour(points []Point, names *Names) iter.Seq2[Minute, Parts] {
	return func(yield func(Minute, Parts) bool) {
		for i := 1; i < len(points); i++ {
			if points[i].Minute < points[i-1].Minute {
				slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Minute, b.Minute) })
				break
			}
		}
		if len(e.perLabel) < names.Len() {
			e.perLabel = make([]uint32, 2*names.Len())
		}
		e.parts = e.parts[:0]
		for first, end := 0, 0; first < len(points); first = end {
			minute := points[first].Minute
			for end < len(points) && points[end].Minute == minute {
				end++
			}
			e.encodeMinute(points[first:end], names)
			if end == len(points) || points[end].Minute/60 != minute/60 {
				if !yield(Minute(minute).Floor(Hour), e.parts) {
					return
				}
				e.parts = e.parts[:0]
			}
		}
	}
}

// encodeMinute appends a part for each tag. It does not change points, which other readers may be using.
func (e *Encoder) encodeMinute(points []Point, names *Names) {
	for {
		first, same := points[0], 1
		for same < len(points) && first.sameTag(&points[same]) {
			same++
		}
		if same == len(points) {
			e.encodePart(points, names)
			return
		}
		e.alike, e.unlike = e.alike[:0], e.unlike[:0]
		for i := range points {
			if first.sameTag(&points[i]) {
				e.alike = append(e.alike, points[i])
			} else {
				e.unlike = append(e.unlike, points[i])
			}
		}
		e.encodePart(e.alike, names)
		points = e.unlike
	}
}

func (e *Encoder) encodePart(points []Point, names *Names) {
	var (
		counts Counts
		last   uint32
		named  [dimensions]Label
	)
	e.hashes = e.hashes[:0]
	for i := range points {
		p := &points[i]
		if p.Bot {
			counts.Bots++
			continue
		}
		counts.Clicks++
		if p.Visitor != last && p.Visitor != 0 {
			e.hashes = binary.LittleEndian.AppendUint32(e.hashes, p.Visitor)
			last = p.Visitor
		}
		for d, label := range &p.Labels {
			named[d] |= label
		}
	}
	p := &e.part
	p.buckets = append(p.buckets[:0], Bucket{Start: Minute(points[0].Minute), Counts: counts})
	p.tag, p.campaigns, p.audience = points[0].appendTag(p.tag[:0], names), p.campaigns[:0], p.audience[:0]
	if counts.Clicks > 0 {
		p.audience = e.appendVisitors(p.audience)
		for d := range Link + 1 {
			if named[d] == 0 {
				p.audience = append(p.audience, 0)
			} else {
				p.audience = e.count(points, d, names).appendTo(p.audience, roomOf(d))
			}
		}
		if named[Campaign] != 0 && !p.tag.is(campaignTag) {
			p.campaigns = e.count(points, Campaign, names).appendTo(p.campaigns, roomOf(Campaign))
		}
	}
	e.parts = p.appendTo(e.parts)
}

// appendVisitors writes the visitors as a sketch. A short list of hashes is written with its
// duplicates, which merging removes.
func (e *Encoder) appendVisitors(dst []byte) []byte {
	if len(e.hashes) <= denseBytes {
		return append(binary.AppendUvarint(dst, uint64(len(e.hashes)/4+1)), e.hashes...)
	}
	var s sketch
	for hash := range slices.Chunk(e.hashes, 4) {
		s.add(binary.LittleEndian.Uint32(hash))
	}
	return s.appendTo(dst)
}

// count returns a breakdown, which is valid until the next call.
func (e *Encoder) count(points []Point, d Dimension, names *Names) *breakdown {
	e.breakdown.entries, e.breakdown.other = e.breakdown.entries[:0], 0
	perLabel, seen := e.perLabel, e.seen[:0]
	for i := range points {
		if label := points[i].Labels[d]; label != 0 && !points[i].Bot {
			perLabel[label]++
			if perLabel[label] == 1 {
				seen = append(seen, label)
			}
		}
	}
	for _, label := range seen {
		clicks := int64(perLabel[label])
		e.breakdown.entries = append(e.breakdown.entries, entry{Share{names.Name(label), clicks}, clicks})
		perLabel[label] = 0
	}
	e.seen = seen
	return &e.breakdown
}
