package analytics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

func TestChartsOfEveryLengthStayInTheirBoxWithDistinctLabels(t *testing.T) {
	zone, _ := web.LoadZone("America/New_York")
	// The clocks go back two hours after this.
	start := time.Date(2026, 11, 1, 0, 0, 0, 0, zone)
	for interval, lengths := range map[string][]int{"minute": {60}, "hour": {23, 24, 25, 48, 95}, "day": {4, 7, 30, 90, 365, 367, 1096, maxBuckets}, "week": {5, 52, 53, 300}, "month": {4, 13, 100}} {
		for _, n := range lengths {
			var series []*kurzv1.StatsBucket
			for i := range n {
				at := map[string]time.Time{
					"minute": start.Add(time.Duration(i) * time.Minute), "hour": start.Add(time.Duration(i) * time.Hour), "day": start.AddDate(0, 0, i),
					"week": start.AddDate(0, 0, 7*i), "month": start.AddDate(0, i, 0),
				}[interval]
				series = append(series, &kurzv1.StatsBucket{Start: timestamppb.New(at), Clicks: int64(i*i*i) % 1_234_567})
			}
			c, name := drawChart(&kurzv1.Stats{Series: series, Interval: interval}, "", zone), fmt.Sprint(n, " by the ", interval)
			corners, labels := strings.Split(c.Lines[0].Path[1:], "L"), map[string]bool{}
			for i, corner := range corners {
				var x, y float64
				if _, err := fmt.Sscan(corner, &x, &y); err != nil || x < 0 || x > 1000 || y < 0 || y > 100 {
					t.Fatalf("%s: a corner is at %q", name, corner)
				}
				labels[c.Rows[i].Label] = true
			}
			if len(corners) != n || len(labels) != n || len(c.Times) < 4 || len(c.Times) > timeLabels {
				t.Errorf("%s: %d corners, %d different labels, and the axis %v", name, len(corners), len(labels), c.Times)
			}
			if n > 366 && !strings.Contains(c.Times[0].Label, " 202") {
				t.Errorf("%s: the axis %v has no years", name, c.Times)
			}
		}
	}
}

func TestARangeThatStatsWouldRefuseNamesItsField(t *testing.T) {
	for query, field := range map[string]string{
		"from=2020-01-01&to=2025-06-22": "", "from=2020-01-01&to=2025-06-23": "from",
		"from=0026-01-01&to=0026-01-09": "from", "from=9999-12-30&to=9999-12-31": "to",
	} {
		r := httptest.NewRequest(http.MethodGet, "/analytics?range=custom&"+query, nil)
		if _, formErr := readPeriod(&web.Request{HTTP: r, Clock: web.Clock{Now: time.Now().UTC()}}); formErr.Field != field {
			t.Errorf("%s: got %+v, want an error in %q", query, formErr, field)
		}
	}
}

func TestBreakdownsThatRunPastTheEndAreWider(t *testing.T) {
	at := func(s int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: s} }
	for end, want := range map[int64]bool{120: false, 180: true} {
		r := Figures{Stats: &kurzv1.Stats{From: at(60), To: at(120), BreakdownsFrom: at(60), BreakdownsTo: at(end)}}
		if r.Wider() != want {
			t.Errorf("with breakdowns to %d, Wider is not %t", end, want)
		}
	}
}

// fullFeed refuses as gRPC does: with no headers, and the error at the first read.
type fullFeed struct {
	kurzv1.ClickService_WatchClicksClient
}

func (f fullFeed) WatchClicks(context.Context, *kurzv1.WatchClicksRequest, ...grpc.CallOption) (kurzv1.ClickService_WatchClicksClient, error) {
	return f, nil
}

func (fullFeed) Header() (none metadata.MD, err error) { return none, nil }

func (fullFeed) Recv() (*kurzv1.Click, error) {
	return nil, status.Error(codes.ResourceExhausted, "too many feeds")
}

func TestARefusedFeedSendsNoEvents(t *testing.T) {
	w := httptest.NewRecorder()
	err := streamClicks(t.Context(), &web.Request{API: web.Clients{Clicks: fullFeed{}}, Writer: w, HTTP: httptest.NewRequest(http.MethodGet, "/analytics/live", nil), Ctx: t.Context()})
	if status.Code(err) != codes.ResourceExhausted || w.Body.Len() > 0 {
		t.Errorf("got the error %v after writing %q", err, w.Body)
	}
}

func TestPeriodsFollowTheZone(t *testing.T) {
	for _, c := range []struct{ query, start, end string }{
		{"range=24h&tz=Asia/Kolkata", "2026-03-30T12:30:00Z", "2026-03-31T12:11:00Z"},
		{"range=7d&tz=Europe/Berlin", "2026-03-24T23:00:00Z", "2026-03-31T12:11:00Z"},
		{"range=custom&from=2026-03-29&to=2026-03-29&tz=Europe/Berlin", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"},
		// Havana's clocks skip midnight.
		{"range=custom&from=2026-03-08&to=2026-03-08&tz=America/Havana", "2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z"},
	} {
		r := httptest.NewRequest(http.MethodGet, "/analytics?"+c.query, nil)
		p, formErr := readPeriod(&web.Request{HTTP: r, Clock: web.NewClock(time.Date(2026, 3, 31, 12, 10, 30, 0, time.UTC), r)})
		if start, end := p.start.AsTime().Format(time.RFC3339), p.end.AsTime().Format(time.RFC3339); start != c.start || end != c.end {
			t.Errorf("%s is %s to %s, want %s to %s. %s", c.query, start, end, c.start, c.end, formErr.Text)
		}
	}
}

func TestChartScalesToARoundTop(t *testing.T) {
	c := drawChart(&kurzv1.Stats{Series: []*kurzv1.StatsBucket{{Clicks: 0}, {Clicks: 1100}, {Clicks: 600}}, Interval: "day"}, "", time.UTC)
	if c.Lines[0].Path != "M0.0 100.00L500.0 8.33L1000.0 50.00" || c.Grid[gridSteps] != (tick{"0%", "1.2k"}) {
		t.Errorf("got the line %s and the grid %v", c.Lines[0].Path, c.Grid)
	}
}
