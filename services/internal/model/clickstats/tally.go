package clickstats

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

const (
	tallyVersion = 1
	// shareOverhead is about what a line of a breakdown takes in an encoded tally, besides its name.
	shareOverhead = 6
)

// Tally adds up single clicks. Unlike Parts it never drops a name, so its breakdowns are exact and its size has no
// bound. The zero value is empty.
type Tally struct {
	minutes  minuteCounts
	visitors sketch
	shares   [dimensions][]Share
	// indexes finds a name in shares.
	indexes   [dimensions]map[string]int
	nameBytes int
}

// AddClick adds a click to all but the breakdowns. visitor comes from VisitorHash.
func (t *Tally) AddClick(m Minute, bot bool, visitor uint32) {
	if bot {
		t.minutes.add(m, Counts{Bots: 1})
		return
	}
	t.minutes.add(m, Counts{Clicks: 1})
	if visitor != 0 {
		t.visitors.add(visitor)
	}
}

// AddShare adds people's clicks to a line of a breakdown. It keeps no reference to name, which must not be empty.
func (t *Tally) AddShare(d Dimension, name []byte, clicks int64) {
	at, found := t.indexes[d][string(name)]
	if !found {
		if t.indexes[d] == nil {
			t.indexes[d] = map[string]int{}
		}
		share := Share{Name: string(name)}
		at = len(t.shares[d])
		t.shares[d], t.indexes[d][share.Name] = append(t.shares[d], share), at
		t.nameBytes += len(name) + shareOverhead
	}
	t.shares[d][at].Clicks += clicks
}

// NameBytes is about how much the breakdowns add to Encode's result.
func (t *Tally) NameBytes() int { return t.nameBytes }

// Report returns a report whose audience is all of t's clicks, and whose buckets are those in span. Do not use t
// afterwards.
func (t *Tally) Report(span Span) *Report {
	buckets := t.minutes.buckets()
	r := &Report{Covers: span, Audience: Audience{Counts: sum(buckets), visitors: t.visitors}}
	r.Buckets = slices.DeleteFunc(buckets, func(b Bucket) bool { return !span.holds(b.Start) })
	for d, shares := range t.shares {
		entries := make([]entry, len(shares))
		for i, share := range shares {
			entries[i] = entry{Share: share, weight: share.Clicks}
		}
		r.Audience.breakdowns[d].entries = entries
	}
	return r
}

// Encode returns t in an envelope: its buckets, its visitors, and then a list of names and clicks for each
// dimension.
func (t *Tally) Encode() []byte {
	payload := t.visitors.appendTo(appendBuckets(nil, t.minutes.buckets()...))
	for _, shares := range t.shares {
		payload = binary.AppendUvarint(payload, uint64(len(shares)))
		for _, share := range shares {
			payload = binary.AppendUvarint(appendString(payload, share.Name), uint64(share.Clicks))
		}
	}
	return envelope.Seal(tallyVersion, payload)
}

// AddEncoded adds what Encode returned for other clicks.
func (t *Tally) AddEncoded(encoded []byte) error {
	payload, err := envelope.Open(tallyVersion, encoded)
	if err != nil {
		return fmt.Errorf("tally of clicks: %w", err)
	}
	r := reader{rest: payload}
	for _, b := range r.buckets(nil) {
		t.minutes.add(b.Start, b.Counts)
	}
	t.visitors.mergeFrom(&r)
	for d := range dimensions {
		for n := r.size(); n > 0 && !r.damaged; n-- {
			t.AddShare(d, r.take(r.size()), r.number())
		}
	}
	return r.err()
}
