package clickstats

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

const (
	// maxUnits is the room of a stored breakdown. The one by link has maxLinkUnits, so that a query can ask
	// for 1,000 top links.
	maxUnits     = 256
	maxLinkUnits = 1100
	// maxEntries bounds a breakdown while parts are merged into it.
	maxEntries = 8192
)

// room limits a stored breakdown. A name takes one unit for every unitBytes of its length, rounded up.
type room struct{ units, unitBytes int }

func roomOf(d Dimension) room {
	if d == Link {
		return room{units: maxLinkUnits, unitBytes: 128}
	}
	return room{units: maxUnits, unitBytes: 64}
}

// Share is one line of a breakdown.
type Share struct {
	Name   string
	Clicks int64
}

// SortShares puts the most clicks first, and equals by name.
func SortShares(shares []Share) { slices.SortFunc(shares, compareShares) }

func compareShares(a, b Share) int {
	if a.Clicks != b.Clicks {
		return cmp.Compare(b.Clicks, a.Clicks)
	}
	return strings.Compare(a.Name, b.Name)
}

// entry counts the clicks that a name got while it was in the breakdown. So its count may be too low,
// but never too high.
type entry struct {
	Share

	// weight is the name's Misra-Gries counter: its clicks, minus what each trim subtracted from all
	// entries.
	weight int64
}

// breakdown counts clicks by name. Clicks with no name are not in it.
type breakdown struct {
	entries []entry
	// other is the clicks of the names that trim dropped.
	other int64
	// index finds entries by name, once there are too many for a linear search.
	index nameIndex
}

func (b *breakdown) reset() {
	b.entries, b.other = b.entries[:0], 0
	b.index.reset()
}

func (b *breakdown) add(name []byte, clicks, weight int64, limit room) {
	at, found := b.find(name)
	if !found {
		if len(b.entries) >= maxEntries {
			b.trim(limit)
		}
		at = len(b.entries)
		b.entries = append(b.entries, entry{Share: Share{Name: string(name)}})
	}
	b.entries[at].Clicks += clicks
	b.entries[at].weight += weight
}

func (b *breakdown) find(name []byte) (int, bool) {
	if len(b.entries) <= 8 {
		for i := range b.entries {
			if b.entries[i].Name == string(name) {
				return i, true
			}
		}
		return 0, false
	}
	return b.index.find(b.entries, name)
}

// clicks returns the count of a name, which is 0 if b does not have it.
func (b *breakdown) clicks(name string) int64 {
	if at, found := b.find([]byte(name)); found {
		return b.entries[at].Clicks
	}
	return 0
}

// total returns the clicks that had a name, whether or not it was dropped.
func (b *breakdown) total() int64 {
	total := b.other
	for _, e := range b.entries {
		total += e.Clicks
	}
	return total
}

// subtract removes the clicks of o, which b includes. The clicks whose names o has dropped could be
// those of any name, so every name loses that many. A count is then still never too high, and a name
// that only o's clicks had is gone.
func (b *breakdown) subtract(o *breakdown) {
	remaining := b.total() - o.total()
	for i := range b.entries {
		e := &b.entries[i]
		e.Clicks = max(e.Clicks-o.clicks(e.Name)-o.other, 0)
		e.weight = min(e.weight, e.Clicks)
	}
	b.moveToOther(func(e entry) bool { return e.Clicks == 0 })
	b.other = max(b.other+remaining-b.total(), 0)
}

// moveToOther drops the names that match, and reports whether there were any.
func (b *breakdown) moveToOther(matches func(entry) bool) bool {
	before, total := len(b.entries), b.total()
	b.entries = slices.DeleteFunc(b.entries, matches)
	b.other += total - b.total()
	b.index.reset()
	return len(b.entries) < before
}

// fitting returns how many of the first entries fit in the given units, and how many units they use.
func (r room) fitting(entries []entry, units int) (n, used int) {
	for ; n < len(entries); n++ {
		size := 1
		if length := len(entries[n].Name); length > r.unitBytes {
			size += (length - 1) / r.unitBytes
		}
		if used+size > units {
			break
		}
		used += size
	}
	return n, used
}

// trim drops names until the rest fit. Half of the room goes to the highest weights, so that a name
// with a large share gets in even if its clicks come late and few at a time. The rest goes to the most
// clicks, so that a later flood of names can't push out one that was big.
func (b *breakdown) trim(limit room) {
	if n, _ := limit.fitting(b.entries, limit.units); n == len(b.entries) {
		return
	}
	b.index.reset()
	// Most names in a long tail have one click. If enough others have a higher weight, those names can
	// be dropped without sorting them.
	several, heavier := 0, 0
	for i, e := range b.entries {
		if e.Clicks > 1 {
			b.entries[several], b.entries[i] = e, b.entries[several]
			several++
		}
		if e.weight > 1 {
			heavier++
		}
	}
	if heavier > limit.units {
		b.keep(several)
	}

	slices.SortFunc(b.entries, func(x, y entry) int { return cmp.Compare(y.weight, x.weight) })
	heavy, used := limit.fitting(b.entries, limit.units/2)
	rest := b.entries[heavy:]
	cut := rest[0].weight
	slices.SortFunc(rest, mostClicksFirst)
	big, _ := limit.fitting(rest, limit.units-used)
	b.keep(heavy + big)
	for i := range b.entries {
		b.entries[i].weight = max(b.entries[i].weight-cut, 0)
	}
}

func mostClicksFirst(x, y entry) int { return cmp.Compare(y.Clicks, x.Clicks) }

// keep drops all but the first n entries, and adds their clicks to other.
func (b *breakdown) keep(n int) {
	for _, e := range b.entries[n:] {
		b.other += e.Clicks
	}
	b.entries = b.entries[:n]
}

// appendTo trims b, and writes twice the number of entries and then each name and its clicks. If names
// were dropped, that first number is one higher, other follows it, and each entry ends with its
// weight. Over maxUnits entries are written with the most clicks first.
func (b *breakdown) appendTo(dst []byte, limit room) []byte {
	b.trim(limit)
	if len(b.entries) > maxUnits {
		slices.SortFunc(b.entries, mostClicksFirst)
		b.index.reset()
	}
	if b.other == 0 {
		dst = binary.AppendUvarint(dst, uint64(2*len(b.entries)))
	} else {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(2*len(b.entries)+1)), uint64(b.other))
	}
	for i := range b.entries {
		e := &b.entries[i]
		dst = binary.AppendUvarint(appendString(dst, e.Name), uint64(e.Clicks))
		if b.other != 0 {
			dst = binary.AppendUvarint(dst, uint64(e.weight))
		}
	}
	return dst
}

// storedBreakdown is a breakdown that is being read. Its entries follow in the reader.
type storedBreakdown struct {
	entries int
	trimmed bool
	other   int64
}

func (r *reader) breakdown() storedBreakdown {
	header := r.size()
	s := storedBreakdown{entries: header / 2, trimmed: header%2 == 1}
	if s.trimmed {
		s.other = r.number()
	}
	return s
}

func (s storedBreakdown) next(r *reader) (name []byte, clicks, weight int64) {
	name, clicks = r.take(r.size()), r.number()
	if s.trimmed {
		return name, clicks, r.number()
	}
	return name, clicks, clicks
}

func (b *breakdown) mergeFrom(r *reader, limit room) {
	stored := r.breakdown()
	b.other += stored.other
	for n := stored.entries; n > 0 && !r.damaged; n-- {
		name, clicks, weight := stored.next(r)
		b.add(name, clicks, weight, limit)
	}
}

// mergeLinksFrom is mergeFrom for the breakdown by link of that many clicks. Once b is large or can't be complete,
// a query for a few top links only takes the start of a long breakdown, and adds the other links to other.
func (b *breakdown) mergeLinksFrom(r *reader, clicks int64, topLinks int) {
	ahead := *r
	stored, head := ahead.breakdown(), max(topLinks, maxUnits)
	mayBeComplete := b.other == 0 && !stored.trimmed && len(b.entries)+stored.entries <= 2*maxLinkUnits
	if topLinks == 0 || stored.entries <= head || mayBeComplete {
		b.mergeFrom(r, roomOf(Link))
		return
	}
	*r = ahead
	// Links with no more clicks than the first that is left out are no better candidates than that one.
	var cutoff int64
	for range head + 1 {
		_, cutoff, _ = stored.next(&ahead)
	}
	for i := 0; i < head && !r.damaged; i++ {
		name, own, weight := stored.next(r)
		if i >= topLinks && own <= cutoff {
			break
		}
		b.add(name, own, weight, roomOf(Link))
		clicks -= own
	}
	b.other += clicks
}
