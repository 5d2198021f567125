package analytics

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/count"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/analytics/internal/window"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

func (s *service) registerStats() (batchHandler, error) {
	all, err := s.dialRegions()
	if err != nil {
		return nil, err
	}
	counters := s.Stores.Counters
	compactor := count.NewCompactor(counters, s.process.Log)
	s.process.Go("compact counters", compactor.Run)
	s.process.Go("rank hot links", s.hottest.Run)
	kurzv1.RegisterAnalyticsServiceServer(s.server, &statsServer{regions: all, owners: s.owners, erasures: s.eraser.log, now: time.Now})
	peerv1.RegisterCountsServiceServer(s.server, &countsServer{regions: all, hot: s.hottest, erase: s.eraser.erase})
	all.Register(s.server, s.hottest.List, s.eraser.erase)
	return count.NewCounter(count.Options{
		Counters: counters, Agents: s.agents, Region: s.Region, Compactor: compactor, Counted: s.hottest.Record,
	}).Apply, nil
}

type statsServer struct {
	kurzv1.UnimplementedAnalyticsServiceServer

	regions  *regions.All
	owners   *owners
	erasures *erasures.Log
	now      func() time.Time
}

// statsRequest is what all the requests share.
type statsRequest interface {
	GetFrom() *timestamppb.Timestamp
	GetTo() *timestamppb.Timestamp
	GetInterval() string
	GetTimeZone() string
}

func (s *statsServer) GetLinkStats(ctx context.Context, req *kurzv1.GetLinkStatsRequest) (*kurzv1.Stats, error) {
	w, err := s.window(req)
	if err != nil {
		return nil, err
	}
	return s.linkStats(ctx, w, req.GetDomain(), req.GetCode())
}

func (s *statsServer) GetWorkspaceStats(ctx context.Context, req *kurzv1.GetWorkspaceStatsRequest) (*kurzv1.Stats, error) {
	w, err := s.window(req)
	if err != nil {
		return nil, err
	}
	return s.workspaceStats(ctx, w)
}

func (s *statsServer) ExportStats(ctx context.Context, req *kurzv1.ExportStatsRequest) (*httpbody.HttpBody, error) {
	w, err := s.window(req)
	if err != nil {
		return nil, err
	}
	var stats *kurzv1.Stats
	switch {
	case req.GetCode() != "":
		stats, err = s.linkStats(ctx, w, req.GetDomain(), req.GetCode())
	case req.GetDomain() != "":
		err = status.Error(codes.InvalidArgument, "domain: needs a code; a workspace's stats cover all of its domains")
	default:
		stats, err = s.workspaceStats(ctx, w)
	}
	if err != nil {
		return nil, err
	}
	data, err := statsCSV(stats, w.Zone)
	return &httpbody.HttpBody{ContentType: "text/csv; charset=utf-8", Data: data}, err
}

func (s *statsServer) linkStats(ctx context.Context, w statsWindow, domain, code string) (*kurzv1.Stats, error) {
	owner, err := s.owners.findForCaller(ctx, domain, code)
	if err != nil {
		return nil, err
	}
	reader := s.regions.NewReader()
	ref := link.Ref{Domain: owner.GetDomain(), Code: owner.GetCode()}
	report, err := read(ctx, reader, store.Subject{Link: ref}, w.query())
	if err != nil {
		return nil, err
	}
	imported := owner.GetImportedClicks()
	if s.erasures.Has(owner.GetWorkspace(), ref) {
		imported = 0
	}
	stats := renderStats(w, report, imported)
	stats.MissingRegions = reader.Missing()
	return stats, nil
}

func (s *statsServer) workspaceStats(ctx context.Context, w statsWindow) (*kurzv1.Stats, error) {
	reader := s.regions.NewReader()
	report, err := read(ctx, reader, store.Subject{Workspace: auth.CallerFromContext(ctx).Workspace}, w.query())
	if err != nil {
		return nil, err
	}
	stats := renderStats(w, report, 0)
	stats.TopLinks, err = topLinks(ctx, reader, w, report)
	stats.MissingRegions = reader.Missing()
	return stats, err
}

func read(ctx context.Context, reader *regions.Reader, subject store.Subject, q clickstats.Query) (*clickstats.Report, error) {
	report, err := reader.Read(ctx, subject, q)
	if err != nil {
		return nil, fmt.Errorf("read click counts: %w", err)
	}
	return report, nil
}

// statsWindow is the window of a reply's series. If allTime is set, the rest of the reply covers all
// time instead.
type statsWindow struct {
	window.Window

	allTime bool
}

func (w statsWindow) query() clickstats.Query {
	return clickstats.Query{Span: w.Span, AllTime: w.allTime}
}

func (s *statsServer) window(req statsRequest) (statsWindow, error) {
	from, err := rpc.Time("from", req.GetFrom())
	if err != nil {
		return statsWindow{}, err
	}
	to, err := rpc.Time("to", req.GetTo())
	if err != nil {
		return statsWindow{}, err
	}
	w, err := window.New(window.Request{From: from, To: to, Interval: req.GetInterval(), Zone: req.GetTimeZone()}, s.now())
	if err != nil {
		return statsWindow{}, status.Error(codes.InvalidArgument, err.Error())
	}
	return statsWindow{w, req.GetFrom() == nil && req.GetTo() == nil}, nil
}
