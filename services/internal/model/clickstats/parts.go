package clickstats

import (
	"slices"
	"sync"
)

// Parts is the stored form of some clicks. It is the same in every back end. Two Parts are added by
// concatenating them.
//
// A part holds its length, then its buckets, and then, unless all its clicks were by bots, a sketch of
// its visitors and a breakdown for each dimension up to Link. The buckets are stored as their number and,
// for each, the minutes since the one before, its clicks and its bots. Numbers are unsigned varints.
//
// A header comes before a part that has a tag or campaigns. It holds its length, a zero, the version, the
// tag with its length, and the breakdown by campaign, if any. A release that only knows version 1 takes a
// header for a part without buckets, and so reads the same clicks.
type Parts []byte

const (
	// maxTags is how many tags merged parts keep apart. The parts of any further ones lose their tag.
	maxTags = 6
	// maxMergedBytes bounds merged parts, so that two of them fit in a DynamoDB item.
	maxMergedBytes = 180 << 10
)

// Counts adds up all buckets.
func (p Parts) Counts() (total Counts, err error) {
	err = p.each(func(part *part) error {
		total = total.Plus(sum(part.buckets))
		return nil
	})
	return total, err
}

// LargestPart returns the size in bytes of p's largest part.
func (p Parts) LargestPart() (size int) {
	for r := (reader{rest: p}); len(r.rest) > 0; {
		size = max(size, len(r.take(r.size())))
	}
	return size
}

// Check decodes all of p. It returns its counts, or the error that a query would get.
func (p Parts) Check() (Counts, error) {
	m := mergers.Get().(*merger)
	defer mergers.Put(m)
	m.reset()
	err := p.each(m.audience.add)
	return m.audience.Counts, err
}

// merger is the working memory for adding up parts.
type merger struct {
	audience Audience
	buckets  []Bucket
	encoded  part
	out      Parts
}

var mergers = sync.Pool{New: func() any { return new(merger) }}

func (m *merger) reset() {
	m.audience.reset()
	m.buckets = m.buckets[:0]
}

func (m *merger) add(p *part) error {
	m.buckets = append(m.buckets, p.buckets...)
	return m.audience.add(p)
}

// appendTo appends the sum as one part with the tag t.
func (m *merger) appendTo(dst Parts, t tag) Parts {
	p := &m.encoded
	m.buckets = sumByStart(m.buckets)
	p.buckets, p.tag, p.campaigns = m.buckets, t, p.campaigns[:0]
	p.audience = m.audience.appendTo(p.audience[:0])
	if campaigns := &m.audience.breakdowns[Campaign]; m.audience.Counts.Clicks > 0 && campaigns.total() > 0 && !t.is(campaignTag) {
		p.campaigns = campaigns.appendTo(p.campaigns, roomOf(Campaign))
	}
	return p.appendTo(dst)
}

// MergeIfLarger merges p into one part for each tag if it has over limit bytes, which bounds its size.
// Smaller Parts stay separate, so that a query's window can start or end between them. It may overwrite p.
func (p Parts) MergeIfLarger(limit int) (Parts, error) {
	if len(p) <= limit {
		return p, nil
	}
	tags, count, err := p.tags()
	if err != nil {
		return nil, err
	}
	if count == len(tags) && len(p) <= maxMergedBytes {
		return p, nil
	}
	m := mergers.Get().(*merger)
	defer mergers.Put(m)
	// Breakdowns get less room until the result fits, which only very many long names make necessary.
	for divisor := 1; divisor <= maxUnits; divisor *= 2 {
		m.out = m.out[:0]
		for _, t := range tags {
			m.reset()
			if err := p.each(func(part *part) error {
				if part.tag.equal(t) || len(t) == 0 && !slices.ContainsFunc(tags, part.tag.equal) {
					return m.add(part)
				}
				return nil
			}); err != nil {
				return nil, err
			}
			m.audience.shrink(divisor)
			m.out = m.appendTo(m.out, t)
		}
		if len(m.out) <= maxMergedBytes {
			break
		}
	}
	return append(p[:0], m.out...), nil
}

// tags returns the tags that merging p keeps, and the number of p's parts. If there are more than maxTags,
// the empty tag stands for the rest.
func (p Parts) tags() (tags []tag, count int, err error) {
	err = p.each(func(part *part) error {
		count++
		t := part.tag
		if len(tags) >= maxTags && !slices.ContainsFunc(tags, t.equal) {
			t = nil
		}
		if !slices.ContainsFunc(tags, t.equal) {
			tags = append(tags, t)
		}
		return nil
	})
	return tags, count, err
}

// AppendByQuarter appends p with every click moved to the start of its quarter-hour.
func (p Parts) AppendByQuarter(dst Parts) (Parts, error) { return p.appendMoved(dst, Minute.Quarter) }

// AppendWithoutTime appends p with every click moved to minute 0, as a total keeps them.
func (p Parts) AppendWithoutTime(dst Parts) (Parts, error) {
	return p.appendMoved(dst, func(Minute) Minute { return 0 })
}

func (p Parts) appendMoved(dst Parts, move func(Minute) Minute) (Parts, error) {
	err := p.each(func(part *part) error {
		for i := range part.buckets {
			part.buckets[i].Start = move(part.buckets[i].Start)
		}
		part.buckets = sumByStart(part.buckets)
		dst = part.appendTo(dst)
		return nil
	})
	return dst, err
}
