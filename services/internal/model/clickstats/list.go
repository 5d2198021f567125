package clickstats

import "math"

// Collector takes the stored parts that answer a query, in any order. It keeps no reference to them.
type Collector interface {
	// AddPeriod takes the parts of an hour or a day.
	AddPeriod(Parts) error
	// AddTotal takes parts that count for all time.
	AddTotal(Parts) error
}

// ListQuery asks about several links at once.
type ListQuery struct {
	Query

	// CountsOnly asks for no report, which saves decoding the visitors and breakdowns.
	CountsOnly bool
	// Campaign limits the counts to the clicks that the links got in this campaign. It needs CountsOnly.
	Campaign string
}

// ListReport is one store's answer to a ListQuery.
type ListReport struct {
	// Report is the sum of the links' reports. Its audience has every click in the query's span, and those
	// outside it that share a part with one of them. So it has only some of the other clicks in Covers.
	Report *Report
	// Counts has each link's counts in the span or, if the query asked for that, in all time.
	Counts []Counts
}

// Merge adds o, which answers the same query for other clicks on the same links.
func (r *ListReport) Merge(o ListReport) {
	r.Report.Merge(o.Report)
	for i, counts := range o.Counts {
		r.Counts[i] = r.Counts[i].Plus(counts)
	}
}

// ListBuilder makes a ListReport of the stored parts of links. It is not safe for concurrent use.
type ListBuilder struct {
	query   ListQuery
	report  Report
	counts  []Counts
	minutes minuteCounts
}

// NewListBuilder starts the answer to q for that many links.
func NewListBuilder(q ListQuery, links int) *ListBuilder {
	return &ListBuilder{query: q, report: Report{Covers: q.Span}, counts: make([]Counts, links)}
}

// Link returns the collector for the link with index i.
func (b *ListBuilder) Link(i int) Collector { return listedLink{b, &b.counts[i]} }

// AddDifference is for a query with CountsOnly. It adds to the counts of link i those of a total, less the clicks
// of outside that are not in the span. outside must have all such clicks of the total.
func (b *ListBuilder) AddDifference(i int, total, outside Parts) error {
	var all, notInSpan Counts
	if err := total.each(func(p *part) error { return listedLink{b, &all}.add(p, sum(p.buckets)) }); err != nil {
		return err
	}
	err := outside.each(func(p *part) error {
		var counts Counts
		for _, bucket := range p.buckets {
			if !b.query.holds(bucket.Start) {
				counts = counts.Plus(bucket.Counts)
			}
		}
		return listedLink{b, &notInSpan}.add(p, counts)
	})
	b.counts[i] = b.counts[i].Plus(Counts{Clicks: all.Clicks - notInSpan.Clicks, Bots: all.Bots - notInSpan.Bots})
	return err
}

// Report returns the finished report. Do not use the ListBuilder afterwards.
func (b *ListBuilder) Report() ListReport {
	b.report.Buckets = b.minutes.buckets()
	return ListReport{Report: &b.report, Counts: b.counts}
}

type listedLink struct {
	*ListBuilder

	total *Counts
}

func (l listedLink) AddTotal(parts Parts) error {
	if !l.query.AllTime {
		return nil
	}
	return parts.each(func(p *part) error { return l.add(p, sum(p.buckets)) })
}

func (l listedLink) AddPeriod(parts Parts) error {
	return parts.each(func(p *part) error {
		var inside Counts
		for _, b := range p.buckets {
			if l.query.holds(b.Start) {
				inside = inside.Plus(b.Counts)
				if !l.query.CountsOnly {
					l.minutes.add(b.Start, b.Counts)
				}
			}
		}
		if l.query.AllTime {
			return nil
		}
		if inside.Clicks > 0 {
			l.report.Covers = l.report.Covers.union(p.clicked())
		}
		return l.add(p, inside)
	})
}

// add takes a part, of which the query asks for the counts in wanted.
func (l listedLink) add(p *part, wanted Counts) (err error) {
	if l.query.Campaign != "" {
		if wanted, err = p.campaignShare(l.query.Campaign, wanted); err != nil {
			return err
		}
	}
	*l.total = l.total.Plus(wanted)
	if l.query.CountsOnly || wanted.Clicks == 0 && !l.query.AllTime {
		return nil
	}
	return l.report.Audience.add(p)
}

// campaignShare returns how many of some counts of a link's part were in a campaign. That is an estimate only
// if the part has lost its tag, and the counts are not all of it.
func (p *part) campaignShare(campaign string, of Counts) (Counts, error) {
	if p.tag.names(campaignTag, campaign) {
		return of, nil
	}
	if len(p.campaigns) == 0 || of.Clicks == 0 {
		return Counts{}, nil
	}
	var campaigns breakdown
	r := reader{rest: p.campaigns}
	campaigns.mergeFrom(&r, roomOf(Campaign))
	share := float64(of.Clicks) / float64(sum(p.buckets).Clicks)
	return Counts{Clicks: int64(math.Round(share * float64(campaigns.clicks(campaign))))}, r.err()
}
