package clickstats

import (
	"encoding/binary"
	"sync"
)

// Parts is the stored form of some clicks. It is the same in every back end, and has no version of its
// own: the back end's format version covers it. Two Parts are added by concatenating them.
//
// A part holds its length, then its buckets, and then, unless all its clicks were by bots, a sketch of
// its visitors and a breakdown for each dimension. The buckets are stored as their number and, for
// each, the minutes since the one before, its clicks and its bots. Numbers are unsigned varints.
type Parts []byte

func appendPart(dst Parts, body []byte) Parts {
	return append(binary.AppendUvarint(dst, uint64(len(body))), body...)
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

// each calls visit with every part's buckets and its audience, which is still encoded. The buckets are
// in order, and valid only during the call.
func (p Parts) each(visit func(buckets []Bucket, audience []byte) error) error {
	buffer := bucketBuffers.Get().(*[]Bucket)
	defer bucketBuffers.Put(buffer)
	all := reader{rest: p}
	for len(all.rest) > 0 {
		part := reader{rest: all.take(all.size())}
		*buffer = part.buckets((*buffer)[:0])
		if part.damaged {
			return errDamaged
		}
		if err := visit(*buffer, part.rest); err != nil {
			return err
		}
	}
	return nil
}

var bucketBuffers = sync.Pool{New: func() any { return new([]Bucket) }}

// merge adds the encoded audience of a part with these counts.
func (a *Audience) merge(counts Counts, encoded []byte) error {
	a.Counts = a.Counts.Plus(counts)
	if counts.Clicks == 0 {
		return nil
	}
	r := reader{rest: encoded}
	a.visitors.mergeFrom(&r)
	for i := range a.breakdowns {
		a.breakdowns[i].mergeFrom(&r)
	}
	return r.err()
}

func (a *Audience) appendTo(dst []byte) []byte {
	if a.Counts.Clicks == 0 {
		return dst
	}
	dst = a.visitors.appendTo(dst)
	for i := range a.breakdowns {
		dst = a.breakdowns[i].appendTo(dst)
	}
	return dst
}

// Counts adds up all buckets.
func (p Parts) Counts() (total Counts, err error) {
	err = p.each(func(buckets []Bucket, _ []byte) error {
		total = total.Plus(sum(buckets))
		return nil
	})
	return total, err
}

// Check decodes all of p. It returns its counts, or the error that a query would get.
func (p Parts) Check() (Counts, error) {
	s := mergers.Get().(*merger)
	defer mergers.Put(s)
	s.audience.reset()
	err := p.each(func(buckets []Bucket, audience []byte) error { return s.audience.merge(sum(buckets), audience) })
	return s.audience.Counts, err
}

// merger is the working memory for adding up parts.
type merger struct {
	audience Audience
	buckets  []Bucket
	body     []byte
}

var mergers = sync.Pool{New: func() any { return new(merger) }}

// MergeIfLarger merges p into one part if it has over limit bytes, which bounds its size. Smaller
// Parts stay separate, so that a query's window can start or end between them. It may overwrite p.
func (p Parts) MergeIfLarger(limit int) (Parts, error) {
	if first := (reader{rest: p}); len(p) <= limit || first.size() == len(first.rest) {
		return p, nil
	}
	s := mergers.Get().(*merger)
	defer mergers.Put(s)
	s.audience.reset()
	s.buckets = s.buckets[:0]
	if err := p.each(func(buckets []Bucket, audience []byte) error {
		s.buckets = append(s.buckets, buckets...)
		return s.audience.merge(sum(buckets), audience)
	}); err != nil {
		return nil, err
	}
	s.body = s.audience.appendTo(appendBuckets(s.body[:0], sumByStart(s.buckets)...))
	return appendPart(p[:0], s.body), nil
}

// AppendByQuarter appends p with every click moved to the start of its quarter-hour.
func (p Parts) AppendByQuarter(dst Parts) (Parts, error) { return p.appendMoved(dst, Minute.Quarter) }

// AppendWithoutTime appends p with every click moved to minute 0, as a total keeps them.
func (p Parts) AppendWithoutTime(dst Parts) (Parts, error) {
	return p.appendMoved(dst, func(Minute) Minute { return 0 })
}

func (p Parts) appendMoved(dst Parts, move func(Minute) Minute) (Parts, error) {
	err := p.each(func(buckets []Bucket, audience []byte) error {
		for i := range buckets {
			buckets[i].Start = move(buckets[i].Start)
		}
		var buffer [64]byte
		header := appendBuckets(buffer[:0], sumByStart(buckets)...)
		dst = append(append(binary.AppendUvarint(dst, uint64(len(header)+len(audience))), header...), audience...)
		return nil
	})
	return dst, err
}
