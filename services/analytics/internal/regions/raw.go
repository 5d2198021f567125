package regions

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/rawclicks"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// rawTimeout is how long another region has to read its raw clicks, unless the caller has less time.
const rawTimeout = 6 * time.Second

var errRawOff = status.Error(codes.FailedPrecondition, "filters and single clicks need the archive of raw clicks, which is off on this server; "+
	"start it with --archive on (kurz serve), or with --archive DIR or s3://BUCKET/PREFIX")

// UseRawClicks sets this region's raw clicks, which are nil if its archive is off. Call it before any read.
func (a *All) UseRawClicks(raw *rawclicks.Reader) { a.raw = raw }

// rawAnswer is a region's answer about its raw clicks.
type rawAnswer[T any] struct {
	value    T
	region   string
	coverage rawclicks.Coverage
	off      bool
	// refusal is set if the question is too much work for another region.
	refusal error
}

// Tally is rawclicks.Reader.Tally for all regions.
func (s *Reader) Tally(ctx context.Context, q rawclicks.Query) (sum *clickstats.Tally, _ rawclicks.Coverage, _ error) {
	req := &peerv1.TallyRawClicksRequest{Query: fromQuery(q)}
	tallies, coverage, err := gatherRaw(ctx, s, func() (_ []byte, coverage rawclicks.Coverage, err error) {
		sum, coverage, err = s.all.raw.Tally(ctx, q)
		return nil, coverage, err
	}, func(ctx context.Context, region peerv1.RegionServiceClient) ([]byte, rawReply, error) {
		reply, err := region.TallyRawClicks(ctx, req)
		return reply.GetTally(), reply, err
	})
	if err != nil {
		return nil, coverage, err
	}
	for _, encoded := range tallies[1:] {
		if err := sum.AddEncoded(encoded); err != nil {
			return nil, coverage, err
		}
	}
	return sum, coverage, nil
}

// List returns size clicks from start on, from all regions, and the position of the next page if there is one.
func (s *Reader) List(
	ctx context.Context, q rawclicks.Query, start rawclicks.Position, size int,
) (entries []rawclicks.Entry, next *rawclicks.Position, _ rawclicks.Coverage, _ error) {
	req := &peerv1.ListRawClicksRequest{Query: fromQuery(q), Start: FromPosition(start), Limit: int32(size + 1)}
	pages, coverage, err := gatherRaw(ctx, s, func() (rawclicks.Page, rawclicks.Coverage, error) {
		return s.all.raw.List(ctx, q, start, size+1)
	}, func(ctx context.Context, region peerv1.RegionServiceClient) (rawclicks.Page, rawReply, error) {
		reply, err := region.ListRawClicks(ctx, req)
		if err != nil {
			return rawclicks.Page{}, reply, err
		}
		page, err := toPage(reply)
		return page, reply, err
	})
	entries, next = rawclicks.Join(pages, start, size)
	return entries, next, coverage, err
}

// rawReply is what the responses about raw clicks share.
type rawReply interface {
	GetRegion() string
	GetCoverage() *peerv1.RawClickCoverage
}

// gatherRaw is gather for raw clicks. It leaves out the regions that have none, and says so in the coverage.
func gatherRaw[T any](
	ctx context.Context, s *Reader,
	own func() (T, rawclicks.Coverage, error), ask func(context.Context, peerv1.RegionServiceClient) (T, rawReply, error),
) (values []T, coverage rawclicks.Coverage, err error) {
	if s.all.raw == nil {
		return nil, coverage, errRawOff
	}
	answers, err := gather(ctx, s, rawTimeout, func() (a rawAnswer[T], err error) {
		a.region = s.all.name
		a.value, a.coverage, err = own()
		return a, rawStatus(ctx, err)
	}, func(ctx context.Context, region peerv1.RegionServiceClient) answer[rawAnswer[T]] {
		value, reply, err := ask(ctx, region)
		if status.Code(err) == codes.InvalidArgument {
			return answer[rawAnswer[T]]{value: rawAnswer[T]{refusal: err}}
		}
		c := reply.GetCoverage()
		return answer[rawAnswer[T]]{from: reply.GetRegion(), err: err, value: rawAnswer[T]{
			value: value, region: reply.GetRegion(), off: c.GetOff(), coverage: rawclicks.Coverage{From: time.UnixMilli(c.GetFrom()), Gaps: c.GetGaps()},
		}}
	})
	for _, a := range answers {
		switch {
		case a.refusal != nil:
			return nil, coverage, a.refusal
		case a.off:
			coverage.Gaps = append(coverage.Gaps, fmt.Sprintf("The clicks of the region %s are missing here, because it keeps no raw clicks (--archive).", a.region))
			continue
		case a.coverage.From.After(coverage.From):
			coverage.From = a.coverage.From
		}
		values = append(values, a.value)
		for _, gap := range a.coverage.Gaps {
			if len(s.all.peers) > 0 {
				gap = "Region " + a.region + ": " + gap
			}
			coverage.Gaps = append(coverage.Gaps, gap)
		}
	}
	return values, coverage, err
}

// rawStatus turns the refusals of a rawclicks.Reader into statuses.
func rawStatus(ctx context.Context, err error) error {
	if tooMuch, ok := errors.AsType[rawclicks.TooMuchWorkError](err); ok {
		return status.Errorf(codes.InvalidArgument,
			"%s; ask a narrower question, with a shorter window or fewer links, or query the archive's files with DuckDB or Athena", tooMuch)
	}
	if errors.Is(err, rawclicks.ErrBusy) || errors.Is(err, archive.ErrBehind) {
		return rpc.Exhausted(err.Error()+"; try again in a second", time.Second)
	}
	if errors.Is(err, archive.ErrDown) {
		return rpc.Unavailable(ctx, archive.ErrDown.Error()+", and the server's log says why; try again later, or ask for stats without a filter")
	}
	return err
}
