package clickstats

// Dimension is something that clicks are broken down by. The numbers are a stored format.
type Dimension int

// The dimensions.
const (
	Referrer Dimension = iota
	Country
	Browser
	System
	Device
	Region
	Variant
	// Link is not in a link's own parts. Its names come from LinkName.
	Link
	// Campaign is the one that the link had at the time of the click. It is not in a campaign's own parts.
	Campaign

	dimensions
)

// Audience describes who made some clicks: how many visitors, and a breakdown for each dimension. Bots
// are only in Counts.
type Audience struct {
	Counts     Counts
	visitors   sketch
	breakdowns [dimensions]breakdown
}

// Visitors estimates how many different people clicked.
func (a *Audience) Visitors() int64 { return min(a.visitors.estimate(), a.Counts.Clicks) }

// Shares breaks the clicks down by d. It returns the named shares with the most clicks first, the
// clicks of names that were dropped for lack of room, and the clicks that had no name. The three add
// up to a.Counts.Clicks.
func (a *Audience) Shares(d Dimension) (named []Share, other, unnamed int64) {
	b := &a.breakdowns[d]
	unnamed = a.Counts.Clicks - b.other
	for _, e := range b.entries {
		named = append(named, e.Share)
		unnamed -= e.Clicks
	}
	SortShares(named)
	return named, b.other, unnamed
}

// Top returns the first n of the named shares that Shares would, without sorting the others. complete is
// false if the breakdown has dropped names.
func (a *Audience) Top(d Dimension, n int) (top []Share, complete bool) {
	b := &a.breakdowns[d]
	var last Share
	for _, e := range b.entries {
		if n > 0 && compareShares(e.Share, last) < 0 {
			if top = append(top, e.Share); len(top) == 2*n {
				SortShares(top)
				top, last = top[:n], top[n-1]
			}
		}
	}
	SortShares(top)
	return top[:min(len(top), n)], b.other == 0
}

// SetCampaign makes the breakdown by campaign say that all clicks had this one.
func (a *Audience) SetCampaign(name string) {
	b := &a.breakdowns[Campaign]
	b.reset()
	if a.Counts.Clicks > 0 {
		b.add([]byte(name), a.Counts.Clicks, a.Counts.Clicks, roomOf(Campaign))
	}
}

// add adds the audience of a part.
func (a *Audience) add(p *part) error { return a.addWithTopLinks(p, 0) }

// addWithTopLinks is add for a query with that value of Query.TopLinks.
func (a *Audience) addWithTopLinks(p *part, topLinks int) error {
	counts := sum(p.buckets)
	r := reader{rest: p.audience}
	a.mergeFrom(&r, counts, topLinks)
	switch campaigns := &a.breakdowns[Campaign]; {
	case counts.Clicks == 0:
	case p.tag.is(campaignTag):
		campaigns.add(p.tag[1:], counts.Clicks, counts.Clicks, roomOf(Campaign))
	case len(p.campaigns) > 0:
		r.rest = p.campaigns
		campaigns.mergeFrom(&r, roomOf(Campaign))
	}
	return r.err()
}

// merge adds o.
func (a *Audience) merge(o *Audience) {
	a.Counts = a.Counts.Plus(o.Counts)
	a.visitors.mergeFrom(&reader{rest: o.visitors.appendTo(nil)})
	for d := range dimensions {
		a.breakdowns[d].other += o.breakdowns[d].other
		for _, e := range o.breakdowns[d].entries {
			a.breakdowns[d].add([]byte(e.Name), e.Clicks, e.weight, roomOf(d))
		}
	}
}

// mergeFrom adds what appendTo wrote for an audience with these counts. Unless topLinks is 0, it may leave the
// end unread.
func (a *Audience) mergeFrom(r *reader, counts Counts, topLinks int) {
	a.Counts = a.Counts.Plus(counts)
	if counts.Clicks == 0 {
		return
	}
	a.visitors.mergeFrom(r)
	for d := range Link {
		a.breakdowns[d].mergeFrom(r, roomOf(d))
	}
	a.breakdowns[Link].mergeLinksFrom(r, counts.Clicks, topLinks)
}

// appendTo writes all but the counts and the campaigns.
func (a *Audience) appendTo(dst []byte) []byte {
	if a.Counts.Clicks == 0 {
		return dst
	}
	dst = a.visitors.appendTo(dst)
	for d := range Link + 1 {
		dst = a.breakdowns[d].appendTo(dst, roomOf(d))
	}
	return dst
}

// shrink trims each breakdown to its room divided by divisor.
func (a *Audience) shrink(divisor int) {
	for d := range dimensions {
		r := roomOf(d)
		r.units /= divisor
		a.breakdowns[d].trim(r)
	}
}

func (a *Audience) reset() {
	a.Counts = Counts{}
	a.visitors.reset()
	for i := range a.breakdowns {
		a.breakdowns[i].reset()
	}
}
