package clickstats

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

// partsVersion is the version that a part's header carries. Version 1 has no headers.
const partsVersion = 2

// part is one element of Parts. All but its buckets is still encoded.
type part struct {
	// buckets are in order.
	buckets []Bucket
	tag     tag
	// campaigns is the breakdown by campaign. It is empty if no click had one, or if the tag names it.
	campaigns []byte
	// audience is the sketch and the other breakdowns.
	audience []byte
}

func (p *part) clone() part {
	return part{slices.Clone(p.buckets), slices.Clone(p.tag), slices.Clone(p.campaigns), slices.Clone(p.audience)}
}

// clicked returns the minutes from the first in which a person clicked to the last.
func (p *part) clicked() (span Span) {
	for _, b := range p.buckets {
		if b.Counts.Clicks > 0 {
			if span.To == 0 {
				span.From = b.Start
			}
			span.To = b.Start + 1
		}
	}
	return span
}

// appendTo appends p, after a header if it needs one.
func (p *part) appendTo(dst Parts) Parts {
	var buffer [128]byte
	if len(p.tag) > 0 || len(p.campaigns) > 0 {
		header := binary.AppendUvarint(append(buffer[:0], 0, partsVersion), uint64(len(p.tag)))
		dst = binary.AppendUvarint(dst, uint64(len(header)+len(p.tag)+len(p.campaigns)))
		dst = append(append(append(dst, header...), p.tag...), p.campaigns...)
	}
	buckets := appendBuckets(buffer[:0], p.buckets...)
	return append(append(binary.AppendUvarint(dst, uint64(len(buckets)+len(p.audience))), buckets...), p.audience...)
}

func appendBuckets(dst []byte, buckets ...Bucket) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(buckets)))
	var last Minute
	for _, b := range buckets {
		dst = binary.AppendUvarint(dst, uint64(b.Start-last))
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(b.Counts.Clicks)), uint64(b.Counts.Bots))
		last = b.Start
	}
	return dst
}

func (r *reader) buckets(dst []Bucket) []Bucket {
	var start Minute
	for n := r.size(); n > 0 && !r.damaged; n-- {
		start += Minute(r.number())
		dst = append(dst, Bucket{Start: start, Counts: Counts{Clicks: r.number(), Bots: r.number()}})
	}
	return dst
}

// version reads a version, which can't be 1, because data of that version does not state it.
func (r *reader) version(newest int64) error {
	switch found := r.number(); {
	case found > newest:
		return fmt.Errorf("click counts: %w (found version %d, this build reads up to %d)", envelope.ErrNewer, found, newest)
	case found < 2:
		return errDamaged
	default:
		return nil
	}
}

// next decodes the next part into p, and reuses the memory of p's buckets.
func (r *reader) next(p *part) error {
	body := reader{rest: r.take(r.size())}
	p.tag, p.campaigns = nil, nil
	if len(body.rest) > 1 && body.rest[0] == 0 {
		header := reader{rest: body.rest[1:]}
		if err := header.version(partsVersion); err != nil {
			return err
		}
		p.tag = header.take(header.size())
		p.campaigns = header.rest
		body = reader{rest: r.take(r.size()), damaged: header.damaged}
	}
	p.buckets = body.buckets(p.buckets[:0])
	p.audience = body.rest
	if len(p.buckets) == 0 && len(p.audience) > 0 {
		return errDamaged
	}
	return body.err()
}

// each calls visit with every part, which is valid only during the call.
func (p Parts) each(visit func(*part) error) error {
	current := partBuffers.Get().(*part)
	defer func() {
		*current = part{buckets: current.buckets}
		partBuffers.Put(current)
	}()
	for all := (reader{rest: p}); len(all.rest) > 0; {
		if err := all.next(current); err != nil {
			return err
		}
		if err := visit(current); err != nil {
			return err
		}
	}
	return nil
}

var partBuffers = sync.Pool{New: func() any { return new(part) }}
