package regions

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/analytics/internal/rawclicks"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

func (s *regionServer) TallyRawClicks(ctx context.Context, req *peerv1.TallyRawClicksRequest) (*peerv1.TallyRawClicksResponse, error) {
	if s.all.raw == nil {
		return &peerv1.TallyRawClicksResponse{Region: s.all.name, Coverage: &peerv1.RawClickCoverage{Off: true}}, nil
	}
	q, err := toQuery(req.GetQuery())
	if err != nil {
		return nil, err
	}
	tally, coverage, err := s.all.raw.Tally(ctx, q)
	if err != nil {
		return nil, rawStatus(ctx, err)
	}
	return &peerv1.TallyRawClicksResponse{Region: s.all.name, Coverage: fromCoverage(coverage), Tally: tally.Encode()}, nil
}

func (s *regionServer) ListRawClicks(ctx context.Context, req *peerv1.ListRawClicksRequest) (*peerv1.ListRawClicksResponse, error) {
	if s.all.raw == nil {
		return &peerv1.ListRawClicksResponse{Region: s.all.name, Coverage: &peerv1.RawClickCoverage{Off: true}}, nil
	}
	q, err := toQuery(req.GetQuery())
	if err != nil {
		return nil, err
	}
	start := rawclicks.Before(q.To)
	if req.GetStart() != nil {
		start = ToPosition(req.GetStart())
	}
	page, coverage, err := s.all.raw.List(ctx, q, start, int(req.GetLimit()))
	if err != nil {
		return nil, rawStatus(ctx, err)
	}
	reply := &peerv1.ListRawClicksResponse{Region: s.all.name, Coverage: fromCoverage(coverage), SearchedFrom: page.SearchedFrom}
	for _, e := range page.Entries {
		reply.Clicks, reply.Hashes = append(reply.Clicks, e.Click), append(reply.Hashes, e.Hash)
	}
	return reply, nil
}

func toPage(reply *peerv1.ListRawClicksResponse) (rawclicks.Page, error) {
	page, hashes := rawclicks.Page{SearchedFrom: reply.GetSearchedFrom()}, reply.GetHashes()
	if n := len(reply.GetClicks()); n != len(hashes) {
		return page, fmt.Errorf("it gave %d hashes for %d clicks", len(hashes), n)
	}
	for i, c := range reply.GetClicks() {
		page.Entries = append(page.Entries, rawclicks.Entry{Key: rawclicks.Key{At: c.GetTime().AsTime().UnixMilli(), Hash: hashes[i]}, Click: c})
	}
	return page, nil
}

func fromCoverage(c rawclicks.Coverage) *peerv1.RawClickCoverage {
	return &peerv1.RawClickCoverage{From: c.From.UnixMilli(), Gaps: c.Gaps}
}

func fromQuery(q rawclicks.Query) *peerv1.RawClickQuery {
	wire := &peerv1.RawClickQuery{
		Workspace: q.Links.Workspace, Kind: int32(q.Links.Kind), Name: q.Links.Name, Links: FromRefs(q.Links.Refs),
		Filter: map[int32]string{}, From: q.From, To: q.To,
	}
	for _, c := range q.Filter {
		wire.Filter[int32(c.Dimension)] = c.Name
	}
	return wire
}

// toQuery refuses what only a later release knows, so that its reply lists this region as missing.
func toQuery(wire *peerv1.RawClickQuery) (rawclicks.Query, error) {
	q := rawclicks.Query{From: wire.GetFrom(), To: wire.GetTo(), Links: clickquery.Links{
		Kind: clickquery.Kind(wire.GetKind()), Workspace: wire.GetWorkspace(), Name: wire.GetName(), Refs: ToRefs(wire.GetLinks()),
	}}
	known := q.Links.Kind <= clickquery.OneLink
	for dimension, name := range wire.GetFilter() {
		q.Filter = append(q.Filter, clickquery.Condition{Dimension: clickstats.Dimension(dimension), Name: name})
		known = known && clickstats.Dimension(dimension) < clickstats.Link
	}
	if !known {
		return q, status.Error(codes.Unimplemented, "this release can't choose or filter clicks in that way")
	}
	return q, nil
}

// FromPosition converts a position for the wire.
func FromPosition(p rawclicks.Position) *peerv1.RawClickPosition {
	return &peerv1.RawClickPosition{Time: p.At, Hash: p.Hash, Skip: p.Skip}
}

// ToPosition converts a position from the wire.
func ToPosition(p *peerv1.RawClickPosition) rawclicks.Position {
	return rawclicks.Position{Key: rawclicks.Key{At: p.GetTime(), Hash: p.GetHash()}, Skip: p.GetSkip()}
}
