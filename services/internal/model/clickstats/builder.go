package clickstats

import "slices"

// Builder is the Collector that makes a Report.
type Builder struct {
	query  Query
	report Report
	// outside has the parts with clicks outside the span. Report decides which of them to include.
	outside []part
}

// NewBuilder starts the answer to q.
func NewBuilder(q Query) *Builder { return &Builder{query: q, report: Report{Covers: q.Span}} }

// AddTotal takes parts for the audience of all time, if the query asks for that.
func (b *Builder) AddTotal(p Parts) error {
	if !b.query.AllTime {
		return nil
	}
	return p.each(b.addAudience)
}

// AddPeriod takes the parts of an hour or a day. It needs every period that overlaps the span,
// and every hour of such a day.
func (b *Builder) AddPeriod(p Parts) error { return p.each(b.addPeriodPart) }

func (b *Builder) addAudience(p *part) error {
	return b.report.Audience.addWithTopLinks(p, b.query.TopLinks)
}

func (b *Builder) addPeriodPart(p *part) error {
	// Grow in large steps, because append's smaller ones would copy a month of buckets several times.
	if all := b.report.Buckets; cap(all)-len(all) < len(p.buckets) {
		b.report.Buckets = slices.Grow(all, 3*len(all)+len(p.buckets))
	}
	inside := true
	for _, bucket := range p.buckets {
		if b.query.holds(bucket.Start) {
			b.report.Buckets = append(b.report.Buckets, bucket)
		} else if bucket.Counts.Clicks > 0 {
			inside = false
		}
	}
	if b.query.AllTime {
		return nil
	}
	if inside {
		return b.addAudience(p)
	}
	b.outside = append(b.outside, p.clone())
	return nil
}

// Report returns the finished report. Do not use the Builder afterwards.
func (b *Builder) Report() (*Report, error) {
	r := &b.report
	r.Buckets = sumByStart(r.Buckets)
	// A part with a click in Covers is included whole and widens Covers, which may bring in other
	// parts.
	covered := func(b Bucket) bool { return b.Counts.Clicks > 0 && r.Covers.holds(b.Start) }
	for {
		at := slices.IndexFunc(b.outside, func(p part) bool { return slices.ContainsFunc(p.buckets, covered) })
		if at < 0 {
			return r, nil
		}
		p := b.outside[at]
		b.outside = slices.Delete(b.outside, at, at+1)
		r.Covers = r.Covers.union(p.clicked())
		if err := b.addAudience(&p); err != nil {
			return nil, err
		}
	}
}

// OnlyDomain returns a collector for a workspace's parts. It passes on to b those that the workspace keeps apart
// for one domain. Together with the domain's own counters, they are all of its clicks.
func (b *Builder) OnlyDomain(domain string) Collector { return domainFilter{b, domain} }

type domainFilter struct {
	builder *Builder
	domain  string
}

func (f domainFilter) AddTotal(parts Parts) error {
	if !f.builder.query.AllTime {
		return nil
	}
	return parts.each(func(p *part) error {
		if f.accepts(p) {
			return f.builder.addAudience(p)
		}
		if report := &f.builder.report; len(p.tag) == 0 && len(p.buckets) > 0 {
			report.IncompleteBefore = max(report.IncompleteBefore, 1)
		}
		return nil
	})
}

func (f domainFilter) AddPeriod(parts Parts) error {
	return parts.each(func(p *part) error {
		if f.accepts(p) {
			return f.builder.addPeriodPart(p)
		}
		if report := &f.builder.report; len(p.tag) == 0 {
			for _, b := range p.buckets {
				if f.builder.query.holds(b.Start) {
					report.IncompleteBefore = max(report.IncompleteBefore, b.Start+1)
				}
			}
		}
		return nil
	})
}

func (f domainFilter) accepts(p *part) bool { return p.tag.names(domainTag, f.domain) }
