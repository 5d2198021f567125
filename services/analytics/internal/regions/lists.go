package regions

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// listTimeoutPerLink is added to peerTimeout for each link of a list.
	listTimeoutPerLink = time.Millisecond
	singleReadsAtATime = 16
)

// ReadLinks is store.Counters.ReadLinks for all regions.
func (s *Reader) ReadLinks(ctx context.Context, refs []link.Ref, q clickstats.ListQuery) (clickstats.ListReport, error) {
	if len(refs) == 0 {
		return clickstats.NewListBuilder(q, 0).Report(), nil
	}
	own := func() (clickstats.ListReport, error) { return s.all.own.ReadLinks(ctx, refs, q) }
	timeout := peerTimeout + time.Duration(len(refs))*listTimeoutPerLink
	lists, err := gather(ctx, s, timeout, own, func(ctx context.Context, region peerv1.RegionServiceClient) answer[clickstats.ListReport] {
		a := askForList(ctx, region, refs, q)
		if status.Code(a.err) == codes.Unimplemented && q.CountsOnly && q.Campaign == "" {
			return askForEachLink(ctx, region, refs, q.Query)
		}
		return a
	})
	if err != nil {
		return clickstats.ListReport{}, err
	}
	sum := lists[0]
	for _, other := range lists[1:] {
		sum.Merge(other)
	}
	return sum, nil
}

func askForList(ctx context.Context, region peerv1.RegionServiceClient, refs []link.Ref, q clickstats.ListQuery) answer[clickstats.ListReport] {
	reply, err := region.ReadListReport(ctx, &peerv1.ReadListReportRequest{
		Links: FromRefs(refs), FromMinute: int64(q.From), ToMinute: int64(q.To), AllTime: q.AllTime,
		CountsOnly: q.CountsOnly, Campaign: q.Campaign,
	})
	clicks, bots := reply.GetClicks(), reply.GetBotClicks()
	if err == nil && (len(clicks) != len(refs) || len(bots) != len(refs)) {
		clicks, err = nil, fmt.Errorf("it gave %d counts for %d links", len(clicks), len(refs))
	}
	report := decodeReply(reply, err)
	list := clickstats.ListReport{Report: report.value}
	for i := range clicks {
		list.Counts = append(list.Counts, clickstats.Counts{Clicks: clicks[i], Bots: bots[i]})
	}
	return answer[clickstats.ListReport]{list, report.from, report.err}
}

// askForEachLink gets the counts from a region whose release can't read lists, so that a workspace's top links
// still include that region.
func askForEachLink(ctx context.Context, region peerv1.RegionServiceClient, refs []link.Ref, q clickstats.Query) (a answer[clickstats.ListReport]) {
	a.value = clickstats.NewListBuilder(clickstats.ListQuery{Query: q}, len(refs)).Report()
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(singleReadsAtATime)
	for i, ref := range refs {
		g.Go(func() error {
			one := askForReport(ctx, region, store.Subject{Link: ref}, q)
			if i == 0 {
				a.from = one.from
			}
			if one.err == nil {
				a.value.Counts[i] = one.value.Counts(q)
			}
			return one.err
		})
	}
	a.err = g.Wait()
	return a
}
