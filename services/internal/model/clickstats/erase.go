package clickstats

import (
	"cmp"
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// NoClicks returns one part without any click, for a stored value that must not be empty.
func NoClicks() Parts { return new(part).appendTo(nil) }

// Subtract returns the parts of a workspace or a group without the clicks of a link. p must include exactly the
// clicks in own, with buckets of the same length, so the same clicks must not be subtracted twice.
//
// The link's visitors stay in the parts that also have other links' clicks, because a sketch does
// not say which other links they clicked. The result is p itself if nothing changes.
func (p Parts) Subtract(ref link.Ref, own Parts) (Parts, error) {
	return removal{name: LinkName(ref), domain: ref.Domain, included: true}.apply(p, own)
}

// Erase is Subtract for a caller that may repeat it, or does not know which of the clicks in own p
// includes. It subtracts people's clicks only where p's breakdown by link proves that they are all
// there. Elsewhere the clicks stay, and the names that may be the link's alone are counted as other.
// Bots always stay, because no breakdown has them.
func (p Parts) Erase(ref link.Ref, own Parts) (Parts, error) {
	return removal{name: LinkName(ref), domain: ref.Domain}.apply(p, own)
}

// Span returns the minutes from p's first bucket to its last. It is empty if p has none.
func (p Parts) Span() (span Span, err error) {
	err = p.each(func(part *part) error {
		for _, b := range part.buckets {
			if span == (Span{}) {
				span.From = b.Start
			}
			span = Span{min(span.From, b.Start), max(span.To, b.Start+1)}
		}
		return nil
	})
	return span, err
}

// ByCampaign divides a link's parts by the campaigns that it had. exact is false if some parts are listed under
// a campaign although they have other clicks too, because they have lost their tags.
func (p Parts) ByCampaign() (campaigns map[string]Parts, exact bool, err error) {
	campaigns, exact = map[string]Parts{}, true
	err = p.each(func(part *part) error {
		if part.tag.is(campaignTag) {
			name := string(part.tag[1:])
			campaigns[name] = part.appendTo(campaigns[name])
		}
		if len(part.campaigns) == 0 {
			return nil
		}
		var mixed breakdown
		r := reader{rest: part.campaigns}
		mixed.mergeFrom(&r, roomOf(Campaign))
		for _, e := range mixed.entries {
			campaigns[e.Name], exact = part.appendTo(campaigns[e.Name]), false
		}
		return r.err()
	})
	return campaigns, exact, err
}

// removal takes one link out of a workspace's parts. A campaign's or a domain's are treated alike.
type removal struct {
	// name is the link's LinkName.
	name, domain string
	// included says that the workspace's parts are known to include the link's.
	included bool
}

// splitPart is one part with at least one bucket.
type splitPart struct {
	part

	// own is set for a part of the link, and not of the workspace.
	own bool
}

func (p Parts) split(dst []splitPart, own bool) ([]splitPart, error) {
	err := p.each(func(next *part) error {
		if len(next.buckets) > 0 {
			s := splitPart{*next, own}
			s.buckets = slices.Clone(next.buckets)
			dst = append(dst, s)
		}
		return nil
	})
	return dst, err
}

// apply handles each group of parts that overlap in time by itself. That keeps the groups separate,
// so that a query's window can still start or end between them.
func (r removal) apply(workspace, own Parts) (Parts, error) {
	parts, err := workspace.split(nil, false)
	if err == nil {
		parts, err = own.split(parts, true)
	}
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(parts, func(a, b splitPart) int { return cmp.Compare(a.buckets[0].Start, b.buckets[0].Start) })

	var rest Parts
	anyChanged := false
	for len(parts) > 0 {
		n, end := 0, parts[0].buckets[0].Start
		for ; n < len(parts) && parts[n].buckets[0].Start <= end; n++ {
			end = max(end, parts[n].buckets[len(parts[n].buckets)-1].Start)
		}
		var changed bool
		if rest, changed, err = r.appendGroup(rest, parts[:n]); err != nil {
			return nil, err
		}
		parts, anyChanged = parts[n:], anyChanged || changed
	}
	if !anyChanged {
		return workspace, nil
	}
	return rest, nil
}

// appendGroup appends what remains of the workspace's parts in a group.
func (r removal) appendGroup(dst Parts, group []splitPart) (_ Parts, changed bool, err error) {
	var own, shared merger
	for _, part := range group {
		if part.own {
			if err := own.add(&part.part); err != nil {
				return nil, false, err
			}
		}
	}
	keptApart := r.domain == "" || slices.ContainsFunc(group, func(p splitPart) bool { return p.tag.names(domainTag, r.domain) })
	// shared is the sum of the parts that may have clicks of the link. It keeps their tag if they all have the same.
	var (
		otherVisitors sketch
		sharedTag     tag
	)
	for _, part := range group {
		if part.own {
			continue
		}
		var a Audience
		if err := a.add(&part.part); err != nil {
			return nil, false, err
		}
		named := a.breakdowns[Link].clicks(r.name)
		mayHaveBots := r.included && a.Counts.Bots > 0 && own.audience.Counts.Bots > 0
		otherDomain := part.tag.is(domainTag) && !part.tag.names(domainTag, r.domain) || part.tag.is(otherDomainsTag) && keptApart
		if named == 0 && (otherDomain || a.breakdowns[Link].other == 0 && !mayHaveBots) {
			dst = part.appendTo(dst)
			continue
		}
		if len(shared.buckets) == 0 {
			sharedTag = part.tag
		} else if !sharedTag.equal(part.tag) {
			sharedTag = nil
		}
		if err := shared.add(&part.part); err != nil {
			return nil, false, err
		}
		if named < a.Counts.Clicks {
			otherVisitors.mergeFrom(&reader{rest: part.audience})
		}
	}
	shared.buckets, own.buckets = sumByStart(shared.buckets), sumByStart(own.buckets)
	shared.audience.visitors = otherVisitors
	changed = r.removeFrom(&shared, &own)
	shared.buckets = slices.DeleteFunc(shared.buckets, func(b Bucket) bool { return b.Counts == Counts{} })
	if len(shared.buckets) > 0 {
		shared.audience.Counts = sum(shared.buckets)
		dst = shared.appendTo(dst, sharedTag)
	}
	return dst, changed, nil
}

// removeFrom changes the buckets and breakdowns of shared, and reports whether it did.
func (r removal) removeFrom(shared, own *merger) (changed bool) {
	if r.included {
		changed = subtractBots(shared.buckets, own.buckets)
	}
	breakdowns, ownClicks := &shared.audience.breakdowns, own.audience.Counts.Clicks
	named := breakdowns[Link].clicks(r.name)
	// A domain lacks the clicks from before domains were counted, so even included clicks must fit the breakdown.
	allThere := named == ownClicks || r.included && named < ownClicks && ownClicks <= named+breakdowns[Link].other
	switch {
	case named > 0 && named == shared.audience.Counts.Clicks:
		for i := range shared.buckets {
			shared.buckets[i].Counts.Clicks = 0
		}
		return true

	case ownClicks > 0 && allThere && subtractClicks(shared.buckets, own.buckets):
		own.audience.breakdowns[Link].add([]byte(r.name), ownClicks, ownClicks, roomOf(Link))
		for d := range dimensions {
			breakdowns[d].subtract(&own.audience.breakdowns[d])
		}
		return true
	}

	// Nothing is known about the clicks that only the workspace has counted.
	unknown := max(named-ownClicks, 0)
	for _, d := range []Dimension{Referrer, Variant, Campaign} {
		known := &own.audience.breakdowns[d]
		mayBeOwn := func(e entry) bool { return e.Clicks <= known.clicks(e.Name)+known.other+unknown }
		changed = breakdowns[d].moveToOther(mayBeOwn) || changed
	}
	return breakdowns[Link].moveToOther(func(e entry) bool { return e.Name == r.name }) || changed
}

// countsAt returns the counts of the bucket with that start, or nil. The buckets are in order.
func countsAt(buckets []Bucket, start Minute) *Counts {
	at, found := slices.BinarySearchFunc(buckets, start, func(b Bucket, start Minute) int { return cmp.Compare(b.Start, start) })
	if !found {
		return nil
	}
	return &buckets[at].Counts
}

// subtractClicks subtracts people's clicks. If a bucket has too few, it changes none and returns false.
func subtractClicks(from, own []Bucket) bool {
	own = slices.DeleteFunc(slices.Clone(own), func(b Bucket) bool { return b.Counts.Clicks == 0 })
	for _, b := range own {
		if counts := countsAt(from, b.Start); counts == nil || counts.Clicks < b.Counts.Clicks {
			return false
		}
	}
	for _, b := range own {
		countsAt(from, b.Start).Clicks -= b.Counts.Clicks
	}
	return true
}

func subtractBots(from, own []Bucket) (changed bool) {
	for _, b := range own {
		if counts := countsAt(from, b.Start); counts != nil && b.Counts.Bots > 0 {
			counts.Bots = max(counts.Bots-b.Counts.Bots, 0)
			changed = true
		}
	}
	return changed
}
