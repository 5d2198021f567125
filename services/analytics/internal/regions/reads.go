package regions

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// A starting edge has one second to warm its cache. hotTimeout leaves it most of that for reading
	// the links.
	hotTimeout = 400 * time.Millisecond
	// maxHot is what one region's ranking holds.
	maxHot = 5000
	// maxWidenings limits the repeated reads in Read. It is ample, because the covered span soon
	// reaches whole days and then stops growing.
	maxWidenings = 3
)

// Read is store.Counters.Read for all regions.
func (s *Reader) Read(ctx context.Context, subject store.Subject, q clickstats.Query) (*clickstats.Report, error) {
	report, sameSpan, err := s.read(ctx, subject, q)
	// Each region widens the span of its breakdowns as its own stored parts require. The breakdowns
	// only add up properly if all cover the same span, so ask all regions again for the widest.
	for range maxWidenings {
		if err != nil || sameSpan {
			break
		}
		var wider *clickstats.Report
		if wider, sameSpan, err = s.read(ctx, subject, clickstats.Query{Span: report.Covers, TopLinks: q.TopLinks}); err == nil {
			wider.Buckets = report.Buckets
			report = wider
		}
	}
	return report, err
}

// read asks all regions once, and also reports whether they all covered the same span.
func (s *Reader) read(ctx context.Context, subject store.Subject, q clickstats.Query) (sum *clickstats.Report, sameSpan bool, err error) {
	own := func() (*clickstats.Report, error) { return s.all.own.Read(ctx, subject, q) }
	reports, err := gather(ctx, s, peerTimeout, own, func(ctx context.Context, region peerv1.RegionServiceClient) answer[*clickstats.Report] {
		return askForReport(ctx, region, subject, q)
	})
	if err != nil {
		return nil, false, err
	}
	sum = reports[0]
	sameSpan = q.AllTime || !slices.ContainsFunc(reports, func(r *clickstats.Report) bool { return r.Covers != sum.Covers })
	for _, other := range reports[1:] {
		sum.Merge(other)
	}
	return sum, sameSpan, nil
}

// reportReply is what the replies with a report share.
type reportReply interface {
	GetRegion() string
	GetReport() []byte
}

func decodeReply(reply reportReply, err error) answer[*clickstats.Report] {
	a := answer[*clickstats.Report]{from: reply.GetRegion(), err: err}
	if err == nil {
		a.value, a.err = clickstats.DecodeReport(reply.GetReport())
	}
	return a
}

func askForReport(ctx context.Context, region peerv1.RegionServiceClient, subject store.Subject, q clickstats.Query) answer[*clickstats.Report] {
	if subject.Group != "" {
		return decodeReply(region.ReadGroupReport(ctx, &peerv1.ReadGroupReportRequest{
			Workspace: subject.Workspace, Group: string(subject.Group),
			FromMinute: int64(q.From), ToMinute: int64(q.To), AllTime: q.AllTime, TopLinks: int32(q.TopLinks),
		}))
	}
	return decodeReply(region.ReadReport(ctx, &peerv1.ReadReportRequest{
		Workspace: subject.Workspace, Link: &peerv1.LinkRef{Domain: subject.Link.Domain, Code: subject.Link.Code},
		FromMinute: int64(q.From), ToMinute: int64(q.To), AllTime: q.AllTime, TopLinks: int32(q.TopLinks),
	}))
}

// Clicks returns each link's clicks over all time, in order.
func (s *Reader) Clicks(ctx context.Context, refs []link.Ref) ([]int64, error) {
	req := &peerv1.ReadTotalsRequest{Links: FromRefs(refs)}
	own := func() ([]int64, error) { return s.all.clicks(ctx, refs) }
	parts, err := gather(ctx, s, peerTimeout, own, func(ctx context.Context, region peerv1.RegionServiceClient) answer[[]int64] {
		reply, err := region.ReadTotals(ctx, req)
		if n := len(reply.GetClicks()); err == nil && n != len(refs) {
			err = fmt.Errorf("it gave %d totals for %d links", n, len(refs))
		}
		return answer[[]int64]{reply.GetClicks(), reply.GetRegion(), err}
	})
	if err != nil {
		return nil, err
	}
	for _, part := range parts[1:] {
		for i, clicks := range part {
			parts[0][i] += clicks
		}
	}
	return parts[0], nil
}

func (a *All) clicks(ctx context.Context, refs []link.Ref) ([]int64, error) {
	totals, err := a.own.Totals(ctx, refs)
	if err != nil {
		return nil, fmt.Errorf("read totals: %w", err)
	}
	clicks := make([]int64, len(totals))
	for i, total := range totals {
		clicks[i] = total.Clicks
	}
	return clicks, nil
}

// Ranking lists one region's hot links, the hottest first.
type Ranking func(context.Context) ([]link.Ref, error)

// Hot returns the links that are hot in any region: each region's first, then each one's second, and so on.
func (a *All) Hot(ctx context.Context, ranking Ranking) ([]link.Ref, error) {
	var failure error
	own := func() (refs []link.Ref, _ error) {
		// A failure here is not fatal, because the other regions' rankings are useful without this
		// one.
		refs, failure = ranking(ctx)
		return refs, nil
	}
	lists, err := gather(ctx, a.NewReader(), hotTimeout, own, func(ctx context.Context, region peerv1.RegionServiceClient) answer[[]link.Ref] {
		reply, err := region.ReadRanking(ctx, &peerv1.ReadRankingRequest{})
		return answer[[]link.Ref]{ToRefs(reply.GetLinks()), reply.GetRegion(), err}
	})
	if len(lists) == 1 {
		return lists[0], failure
	}
	var hot []link.Ref
	seen := map[link.Ref]bool{}
	for rank := 0; len(lists) > 0 && len(hot) < maxHot; rank++ {
		lists = slices.DeleteFunc(lists, func(list []link.Ref) bool { return len(list) <= rank })
		for _, list := range lists {
			if ref := list[rank]; !seen[ref] {
				hot = append(hot, ref)
				seen[ref] = true
			}
		}
	}
	return hot, err
}
