package clickstats

import (
	"encoding/binary"
	"fmt"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

const (
	// reportVersion is that of a report's envelope, which a region with an earlier release must accept.
	reportVersion = 1
	// trailerVersion is that of the fields at the end of a report, which the first release does not read.
	trailerVersion = 2
)

// Span is the minutes in [From, To).
type Span struct{ From, To Minute }

func (s Span) holds(m Minute) bool { return s.From <= m && m < s.To }

func (s Span) union(o Span) Span { return Span{min(s.From, o.From), max(s.To, o.To)} }

// Query asks for the buckets in a span, and for the audience of that span or of all time.
type Query struct {
	Span

	AllTime bool
	// TopLinks, unless it is 0, says that only so many of the most clicked links are of interest. A large
	// breakdown by link may then count more of its small links as other, which is much faster.
	TopLinks int
}

// Report is one store's answer to a query. The reports of several regions can be merged.
type Report struct {
	// Buckets are the non-empty buckets in the query's span, in order, with no start repeated.
	Buckets []Bucket
	// Audience covers all time if the query asked for that. Otherwise it covers exactly the clicks in
	// Covers, and its count of bots means nothing. Covers is the query's span, widened where an end of
	// it falls inside a part, because a part's audience can't be split.
	Audience Audience
	Covers   Span
	// IncompleteBefore is 0 except in a domain's report that may lack clicks, because the workspace has some
	// whose domain was not recorded. It is the minute after the last of those that the query's span has, and
	// 1 if they are all outside it.
	IncompleteBefore Minute
}

// Counts returns the exact counts that q, which r answers, asks for: those in its span, or of all time.
func (r *Report) Counts(q Query) Counts {
	if q.AllTime {
		return r.Audience.Counts
	}
	return sum(r.Buckets)
}

// Merge adds o, which answers the same query for other clicks. At each end, Covers becomes the wider
// of the two. In the minutes that this adds, the audience lacks the clicks of the narrower report.
func (r *Report) Merge(o *Report) {
	r.Buckets = sumByStart(append(r.Buckets, o.Buckets...))
	r.Covers = r.Covers.union(o.Covers)
	r.IncompleteBefore = max(r.IncompleteBefore, o.IncompleteBefore)
	r.Audience.merge(&o.Audience)
}

// Encode returns r in an envelope. It trims r's breakdowns to their stored size.
func (r *Report) Encode() []byte {
	var payload []byte
	for _, n := range []int64{int64(r.Covers.From), int64(r.Covers.To), r.Audience.Counts.Clicks, r.Audience.Counts.Bots} {
		payload = binary.AppendUvarint(payload, uint64(n))
	}
	payload = r.Audience.appendTo(appendBuckets(payload, r.Buckets...))
	payload = binary.AppendUvarint(append(payload, trailerVersion), uint64(r.IncompleteBefore))
	return envelope.Seal(reportVersion, r.Audience.breakdowns[Campaign].appendTo(payload, roomOf(Campaign)))
}

// DecodeReport undoes Encode.
func DecodeReport(encoded []byte) (*Report, error) {
	payload, err := envelope.Open(reportVersion, encoded)
	if err != nil {
		return nil, fmt.Errorf("click report: %w", err)
	}
	r := reader{rest: payload}
	report := &Report{Covers: Span{Minute(r.number()), Minute(r.number())}}
	counts := Counts{Clicks: r.number(), Bots: r.number()}
	report.Buckets = r.buckets(nil)
	report.Audience.mergeFrom(&r, counts, 0)
	if len(r.rest) > 0 {
		if err := r.version(trailerVersion); err != nil {
			return nil, err
		}
		report.IncompleteBefore = Minute(r.number())
		report.Audience.breakdowns[Campaign].mergeFrom(&r, roomOf(Campaign))
	}
	return report, r.err()
}
