package embedded

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A workspace's list is divided into blocks of about blockLinks links. Each block has a Bloom filter of the grams
// in its links' text, where a gram is any four consecutive bytes. A search skips the blocks that lack a gram of
// one of its words. Three bytes would not do, because a block's random codes have too many of all trigrams.
//
// A filter is stored in filterParts parts, and a gram's hash chooses its part. So a search reads mostly one
// part of each filter. A block is keyed by its first position, and reaches up to the next block. The newest
// links are in no block, and are always read.
const (
	gramBytes   = 4
	filterParts = 16

	blockLinks = 256
	// blockBytes ends a block of large links early.
	blockBytes = 256 << 10

	// A part is a power of two long. It is as short as it can be with at most a quarter of its bits set.
	minPartBytes = 8
	maxPartBytes = 16 << 10

	// maxProbes is how many of a query's grams are tested. More would hardly rule out more blocks.
	maxProbes = 64
)

// probe is the hash of a gram. It names a part, and two bits in it.
type probe uint64

func probesOf(text string) iter.Seq[probe] {
	const multiplier = 0x9e3779b97f4a7c15
	return func(yield func(probe) bool) {
		var gram uint32
		for i := range len(text) {
			gram = gram<<8 | uint32(text[i])
			h := uint64(gram) * multiplier
			if i >= gramBytes-1 && !yield(probe((h^h>>32)*multiplier)) {
				return
			}
		}
	}
}

func (p probe) part() byte { return byte(p >> 60) }

// bits returns the numbers of p's bits in a part of that size.
func (p probe) bits(partBytes int) (first, second uint) {
	mask := uint(partBytes*8 - 1)
	return uint(p>>20) & mask, uint(p>>40) & mask
}

func (p probe) mayBeIn(part []byte) bool {
	if bits.OnesCount(uint(len(part))) != 1 {
		return true
	}
	first, second := p.bits(len(part))
	return part[first/8]>>(first%8)&1 != 0 && part[second/8]>>(second%8)&1 != 0
}

// factText returns text that stands for a fact about a link, and that ordinary text does not contain.
func factText(fact string) string {
	return string(binary.BigEndian.AppendUint64(nil, xxhash.Sum64String(fact)))
}

func domainText(domain string) string { return factText("domain " + domain) }

// queryProbes returns the probes that every link that q asks for has.
func queryProbes(q *store.ListQuery) (probes []probe) {
	var texts []string
	if q.Domain != nil {
		texts = append(texts, domainText(*q.Domain))
	}
	if q.Trait != "" {
		texts = append(texts, factText(string(q.Trait)))
	}
	for _, text := range append(texts, q.Words...) {
		probes = slices.AppendSeq(probes, probesOf(text))
	}
	slices.Sort(probes)
	probes = slices.Compact(probes)
	return probes[:min(len(probes), maxProbes)]
}

// textFilter is a filter that is being built.
type textFilter struct {
	parts [filterParts][maxPartBytes]byte
	// textBytes is how much text has been added.
	textBytes int
}

func (f *textFilter) add(l *link.Link) {
	f.addText(l.SearchText())
	f.addText(domainText(l.Domain))
	for _, trait := range l.Traits() {
		f.addText(factText(string(trait)))
	}
}

func (f *textFilter) addText(text string) {
	f.textBytes += len(text)
	for p := range probesOf(text) {
		part := &f.parts[p.part()]
		first, second := p.bits(maxPartBytes)
		part[first/8] |= 1 << (first % 8)
		part[second/8] |= 1 << (second % 8)
	}
}

// addEverything makes the filter pass every search.
func (f *textFilter) addEverything() {
	for i := range f.parts {
		for j := range f.parts[i] {
			f.parts[i][j] = 0xff
		}
	}
}

// finishPart returns the stored form of a part. It halves the part in place, by merging its two halves.
func (f *textFilter) finishPart(n int) []byte {
	part := f.parts[n][:]
	for len(part) > minPartBytes {
		low, high := part[:len(part)/2], part[len(part)/2:]
		merged := func(i int) uint64 { return binary.LittleEndian.Uint64(low[i:]) | binary.LittleEndian.Uint64(high[i:]) }
		set := 0
		for i := 0; i < len(low); i += 8 {
			set += bits.OnesCount64(merged(i))
		}
		if set > len(low)*8/4 {
			break
		}
		for i := 0; i < len(low); i += 8 {
			binary.LittleEndian.PutUint64(low[i:], merged(i))
		}
		part = low
	}
	return part
}

// filterPart returns the key prefix of one part of all a workspace's filters.
func filterPart(workspace string, part byte) []byte {
	return append(workspacePrefix(filterPrefix, workspace), part)
}
