package analytics

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

var (
	check = standintest.Check
	noon  = time.Date(2026, 3, 15, 12, 0, 0, 0, time.UTC)
)

// oneAlias is a create service whose only link is the alias "Sale".
type oneAlias struct {
	peerv1.UnimplementedPeerServiceServer
}

func (oneAlias) FindOwner(_ context.Context, req *peerv1.FindOwnerRequest) (*peerv1.FindOwnerResponse, error) {
	if !strings.EqualFold(req.GetCode(), "sale") {
		return nil, rpc.NoSuchLink(req.GetCode())
	}
	return &peerv1.FindOwnerResponse{Code: "Sale", Workspace: "ours"}, nil
}

// counted is a server and what it reads.
type counted struct {
	*statsServer
	counters store.Counters
}

// newStats has 1 click on the alias now, 10 an hour ago and 100 a year ago.
func newStats(t *testing.T) (counted, *grpc.Server) {
	db, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	var buckets []clickstats.Bucket
	for clicks, at := range map[int64]time.Time{1: noon, 10: noon.Add(-time.Hour), 100: noon.AddDate(-1, 0, 0)} {
		buckets = append(buckets, clickstats.Bucket{Start: clickstats.MinuteOf(at), Counts: clickstats.Counts{Clicks: clicks, Bots: 2 * clicks}})
	}
	check(t, db.Stores().Counters.Apply(t.Context(), "s", "1", storetest.Clicks(link.Ref{Code: "Sale"}, buckets...)))

	create := grpc.NewServer()
	peerv1.RegisterPeerServiceServer(create, oneAlias{})
	conn := serve(t, create)
	counters := db.Stores().Counters
	server := &statsServer{regions: regions.New("local", counters, nil), owners: newOwners(conn), now: func() time.Time { return noon }}
	server.erasures = erasures.NewLog(erasures.Options{State: db.Stores().State})
	return counted{server, counters}, create
}

func as(t *testing.T, workspace string) context.Context {
	return auth.WithCaller(t.Context(), auth.Caller{Workspace: workspace})
}

func TestTotalIsAllTimeOnlyWithoutAWindow(t *testing.T) {
	server, _ := newStats(t)
	for name, c := range map[string]struct {
		from, to      *timestamppb.Timestamp
		total, series int64
	}{
		"no window":        {nil, nil, 111, 11},
		"from is included": {timestamppb.New(noon), nil, 1, 1},
		"to is excluded":   {nil, timestamppb.New(noon), 10, 10},
		"the future":       {timestamppb.New(noon.Add(time.Hour)), nil, 0, 0},
		"before the epoch": {nil, &timestamppb.Timestamp{Seconds: -1e9}, 0, 0},
	} {
		stats, err := server.GetLinkStats(as(t, "ours"), &kurzv1.GetLinkStatsRequest{Code: "SALE", From: c.from, To: c.to})
		check(t, err)
		var series int64
		for _, b := range stats.GetSeries() {
			series += b.GetClicks()
		}
		if stats.GetClicks() != c.total || stats.GetBotClicks() != 2*c.total || series != c.series {
			t.Errorf("%s: %d clicks, %d by bots, %d in the series", name, stats.GetClicks(), stats.GetBotClicks(), series)
		}
	}
}

func TestAnotherWorkspacesLinkIsNotFound(t *testing.T) {
	server, _ := newStats(t)
	// The second round finds the owner cached.
	for range 2 {
		for _, code := range []string{"sale", "none"} {
			_, err := server.GetLinkStats(as(t, "theirs"), &kurzv1.GetLinkStatsRequest{Code: code})
			if err == nil || err.Error() != rpc.NoSuchLink(code).Error() {
				t.Errorf("%s: got %v", code, err)
			}
		}
	}
}

func TestKnownLinksAnswerWhileCreateIsDown(t *testing.T) {
	server, create := newStats(t)
	for range 2 {
		_, err := server.GetLinkStats(as(t, "ours"), &kurzv1.GetLinkStatsRequest{Code: "sale"})
		check(t, err)
		create.Stop()
	}
	if _, err := server.GetLinkStats(as(t, "ours"), &kurzv1.GetLinkStatsRequest{Code: "new"}); status.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

func TestAllTimeStartsTheSeriesAtTheFirstClick(t *testing.T) {
	server, _ := newStats(t)
	for interval, buckets := range map[string]int{"": 366, "month": 13} {
		stats, err := server.GetLinkStats(as(t, "ours"), &kurzv1.GetLinkStatsRequest{Code: "sale", AllTime: true, Interval: interval})
		check(t, err)
		series := stats.GetSeries()
		if len(series) != buckets || series[0].GetClicks() != 100 || series[len(series)-1].GetClicks() != 11 || stats.GetClicks() != 111 {
			t.Errorf("by %q: %d clicks in %d buckets", interval, stats.GetClicks(), len(series))
		}
	}
	for cause, req := range map[string]*kurzv1.GetLinkStatsRequest{
		"from or to": {From: timestamppb.New(noon)}, "no period before": {ComparePrevious: true}, "use interval=day": {Interval: "hour"},
	} {
		req.Code, req.AllTime = "sale", true
		if _, err := server.GetLinkStats(as(t, "ours"), req); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a refusal that says %q", err, cause)
		}
	}
}

func TestPreviousPeriodIsInTheReplyAndTheCSV(t *testing.T) {
	server, _ := newStats(t)
	file, err := server.ExportStats(as(t, "ours"), &kurzv1.ExportStatsRequest{
		Code: "sale", From: timestamppb.New(noon), To: timestamppb.New(noon.Add(time.Hour)), Interval: "hour", ComparePrevious: true,
	})
	check(t, err)
	for _, row := range []string{"\ntotal,,1,2,", "\nprevious_total,,10,20,", "\nprevious_hour,2026-03-15T11:00:00Z,10,20,\n"} {
		if !strings.Contains(string(file.GetData()), row) {
			t.Errorf("%q is not in %s", row, file.GetData())
		}
	}
}
