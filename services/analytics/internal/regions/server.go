package regions

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Register makes server answer the other regions. It answers from this region's counts alone, so calls
// can't loop between regions.
func (a *All) Register(server grpc.ServiceRegistrar, ranking Ranking, erase Eraser) {
	peerv1.RegisterRegionServiceServer(server, &regionServer{all: a, ranking: ranking, erase: erase})
}

type regionServer struct {
	peerv1.UnimplementedRegionServiceServer

	all     *All
	ranking Ranking
	erase   Eraser
}

// spanRequest is what the requests for reports share.
type spanRequest interface {
	GetFromMinute() int64
	GetToMinute() int64
	GetAllTime() bool
}

func queryOf(req spanRequest, topLinks int32) clickstats.Query {
	span := clickstats.Span{From: clickstats.Minute(req.GetFromMinute()), To: clickstats.Minute(req.GetToMinute())}
	return clickstats.Query{Span: span, AllTime: req.GetAllTime(), TopLinks: max(int(topLinks), 0)}
}

func (s *regionServer) ReadReport(ctx context.Context, req *peerv1.ReadReportRequest) (*peerv1.ReadReportResponse, error) {
	subject := store.Subject{Workspace: req.GetWorkspace(), Link: toRef(req.GetLink())}
	report, err := s.all.own.Read(ctx, subject, queryOf(req, req.GetTopLinks()))
	if err != nil {
		return nil, fmt.Errorf("read click counts: %w", err)
	}
	return &peerv1.ReadReportResponse{Region: s.all.name, Report: report.Encode()}, nil
}

func (s *regionServer) ReadGroupReport(ctx context.Context, req *peerv1.ReadGroupReportRequest) (*peerv1.ReadGroupReportResponse, error) {
	subject := store.Subject{Workspace: req.GetWorkspace(), Group: store.Group(req.GetGroup())}
	// A later release may have other kinds of group, and must not be told that they have no clicks here.
	if !subject.Group.Valid() {
		return nil, status.Error(codes.InvalidArgument, "group: is neither a campaign nor a domain")
	}
	report, err := s.all.own.Read(ctx, subject, queryOf(req, req.GetTopLinks()))
	if err != nil {
		return nil, fmt.Errorf("read click counts: %w", err)
	}
	return &peerv1.ReadGroupReportResponse{Region: s.all.name, Report: report.Encode()}, nil
}

func (s *regionServer) ReadListReport(ctx context.Context, req *peerv1.ReadListReportRequest) (*peerv1.ReadListReportResponse, error) {
	q := clickstats.ListQuery{Query: queryOf(req, 0), CountsOnly: req.GetCountsOnly(), Campaign: req.GetCampaign()}
	list, err := s.all.own.ReadLinks(ctx, ToRefs(req.GetLinks()), q)
	if err != nil {
		return nil, fmt.Errorf("read click counts: %w", err)
	}
	reply := &peerv1.ReadListReportResponse{Region: s.all.name, Report: list.Report.Encode()}
	for _, counts := range list.Counts {
		reply.Clicks, reply.BotClicks = append(reply.Clicks, counts.Clicks), append(reply.BotClicks, counts.Bots)
	}
	return reply, nil
}

func (s *regionServer) ReadTotals(ctx context.Context, req *peerv1.ReadTotalsRequest) (*peerv1.ReadTotalsResponse, error) {
	clicks, err := s.all.clicks(ctx, ToRefs(req.GetLinks()))
	return &peerv1.ReadTotalsResponse{Region: s.all.name, Clicks: clicks}, err
}

func (s *regionServer) ReadRanking(ctx context.Context, _ *peerv1.ReadRankingRequest) (*peerv1.ReadRankingResponse, error) {
	refs, err := s.ranking(ctx)
	return &peerv1.ReadRankingResponse{Region: s.all.name, Links: FromRefs(refs)}, err
}

func toRef(l *peerv1.LinkRef) link.Ref { return link.Ref{Domain: l.GetDomain(), Code: l.GetCode()} }

// ToRefs converts links from the wire.
func ToRefs(links []*peerv1.LinkRef) []link.Ref {
	refs := make([]link.Ref, len(links))
	for i, l := range links {
		refs[i] = toRef(l)
	}
	return refs
}

// FromRefs converts links for the wire.
func FromRefs(refs []link.Ref) []*peerv1.LinkRef {
	links := make([]*peerv1.LinkRef, len(refs))
	for i, ref := range refs {
		links[i] = &peerv1.LinkRef{Domain: ref.Domain, Code: ref.Code}
	}
	return links
}
