package analytics

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/genproto/googleapis/api/httpbody"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/count"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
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
	s.registerMisses(all)
	stats := &statsServer{regions: all, owners: s.owners, erasures: s.eraser.log, now: time.Now}
	stats.conversions = newConversionStats(s.conversions, s.process.Log)
	stats.paths = peerv1.NewPathServiceClient(s.Create)
	kurzv1.RegisterAnalyticsServiceServer(s.server, stats)
	peerv1.RegisterSharedStatsServiceServer(s.server, &sharedStatsServer{stats: stats})
	peerv1.RegisterCountsServiceServer(s.server, &countsServer{regions: all, hot: s.hottest, erase: s.eraser.erase})
	all.Register(s.server, s.hottest.List, s.eraser.erase)
	return count.NewCounter(count.Options{
		Counters: counters, Agents: s.agents, Region: s.Region, Compactor: compactor, Counted: s.hottest.Record,
	}).Apply, nil
}

type statsServer struct {
	kurzv1.UnimplementedAnalyticsServiceServer

	regions     *regions.All
	owners      *owners
	erasures    *erasures.Log
	conversions *conversionStats
	paths       peerv1.PathServiceClient
	now         func() time.Time
}

// statsRequest is what all the requests for stats share.
type statsRequest interface {
	windowRequest
	filterRequest
}

// groupStatsRequest is a request for the stats of several links.
type groupStatsRequest interface {
	statsRequest
	groupRequest
	GetTopLinksLimit() int32
	GetCompareCampaigns() []string
}

// question is a request for stats that has been checked.
type question struct {
	links  chosenLinks
	filter clickquery.Filter
	window statsWindow
	// topLinks is how many of them are wanted.
	topLinks int
}

// foundClicks is what the counters or the raw clicks say about a question.
type foundClicks struct {
	// report answers the query of the question's window.
	report *clickstats.Report
	// topLinks has the most clicked first, named as clickstats.LinkName does.
	topLinks []clickstats.Share
	// rawFrom is the time from which there are raw clicks. It is zero in an answer from the counters.
	rawFrom time.Time
	// gaps has a sentence for each thing that the figures lack.
	gaps []string
}

func (s *statsServer) GetLinkStats(ctx context.Context, req *kurzv1.GetLinkStatsRequest) (*kurzv1.Stats, error) {
	q, err := s.questionOf(req)
	if err != nil {
		return nil, err
	}
	if q.links, err = s.chooseLink(ctx, req.GetDomain(), req.GetCode()); err != nil {
		return nil, err
	}
	return s.answerAndCompare(ctx, q, req.GetComparePrevious(), nil)
}

func (s *statsServer) GetWorkspaceStats(ctx context.Context, req *kurzv1.GetWorkspaceStatsRequest) (*kurzv1.Stats, error) {
	return s.groupStats(ctx, "", req)
}

func (s *statsServer) ExportStats(ctx context.Context, req *kurzv1.ExportStatsRequest) (*httpbody.HttpBody, error) {
	stats, err := s.groupStats(ctx, req.GetCode(), req)
	if err != nil {
		return nil, err
	}
	data, err := statsCSV(stats)
	return &httpbody.HttpBody{ContentType: "text/csv; charset=utf-8", Data: data}, err
}

// groupStats returns the stats of the links that req chooses or, if code is set, of that link.
func (s *statsServer) groupStats(ctx context.Context, code string, req groupStatsRequest) (*kurzv1.Stats, error) {
	q, err := s.questionOf(req)
	if err != nil {
		return nil, err
	}
	if q.links, err = s.chooseLinks(ctx, code, req); err != nil {
		return nil, err
	}
	if code == "" {
		q.topLinks = cmp.Or(int(req.GetTopLinksLimit()), defaultTopLinks)
	}
	return s.answerAndCompare(ctx, q, req.GetComparePrevious(), req.GetCompareCampaigns())
}

func (s *statsServer) questionOf(req statsRequest) (q question, err error) {
	if q.window, err = windowOf(req, s.now()); err != nil {
		return q, err
	}
	q.filter, err = filterOf(req)
	return q, err
}

func (s *statsServer) answerAndCompare(ctx context.Context, q question, previous bool, campaigns []string) (*kurzv1.Stats, error) {
	reader := s.regions.NewReader()
	stats, w, err := s.answer(ctx, reader, q)
	if err != nil {
		return nil, err
	}
	q.window = w
	if previous {
		if err := s.addPrevious(ctx, reader, q, stats); err != nil {
			return nil, err
		}
	}
	if err := s.addCampaigns(ctx, reader, q, campaigns, stats); err != nil {
		return nil, err
	}
	stats.MissingRegions = reader.Missing()
	stats.Partial = stats.GetPartial() || len(stats.GetMissingRegions()) > 0
	return stats, nil
}

// answer returns q's stats, and the window that their series turned out to have.
func (s *statsServer) answer(ctx context.Context, reader *regions.Reader, q question) (*kurzv1.Stats, statsWindow, error) {
	addConversions, awaitImported := s.conversions.start(ctx, q), s.startImportedClicks(ctx, q)
	found, err := s.readClicks(ctx, reader, q)
	if err != nil {
		return nil, q.window, err
	}
	if q.window, err = q.window.startAt(found.report.Buckets); err != nil {
		return nil, q.window, err
	}
	imported, importGaps := awaitImported()
	stats := renderStats(q.window, found.report, imported)
	stats.TopLinks, stats.RawClicksFrom = renderTopLinks(found.topLinks), rpc.Timestamp(found.rawFrom)
	noteGaps(stats, found.gaps...)
	noteGaps(stats, importGaps...)
	addConversions(stats, len(found.gaps) > 0 || len(reader.Missing()) > 0)
	return stats, q.window, nil
}

func (s *statsServer) readClicks(ctx context.Context, reader *regions.Reader, q question) (foundClicks, error) {
	if len(q.filter) > 0 {
		return s.readRaw(ctx, reader, q)
	}
	return s.readCounted(ctx, reader, q)
}
