package analytics

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
)

func TestAViewSurvivesItsAddressAndIsExportedWhole(t *testing.T) {
	const filters = "&country=DE&referrer=direct&browser=Firefox&system=ios&device=tv&variant=https%3A%2F%2Fa.example%2F%3Fb%26c&region=eu"
	for _, query := range []string{
		"campaign=a%26b&range=all&interval=month&top_links_limit=1000" + filters,
		"tag=sms&range=custom&from=2026-01-01&to=2026-02-01&interval=week&compare_previous=true&compare_campaigns=a&compare_campaigns=b",
		"domain=go.example&codes=b&codes=a&range=1h",
	} {
		given, _ := url.ParseQuery(query + "&tz=Asia/Tokyo")
		view, problem := ReadView(requestFor("/analytics?" + given.Encode()))
		if want := "/analytics?" + given.Encode(); problem.Text != "" || view.URL() != want {
			t.Errorf("%s became %s. %s", want, view.URL(), problem.Text)
		}
		page := view.GroupRequest()
		if file := protofields.Copy(&kurzv1.GetWorkspaceStatsRequest{}, view.ExportRequest()); !proto.Equal(file, page) {
			t.Errorf("the page asks for %v, and the CSV for %v", page, file)
		}
		if page.GetAllTime() != (given.Get("range") == "all") {
			t.Errorf("%s asks for %v", query, page)
		}
	}
}

func TestAnIntervalThatIsTooShortForTheRangeIsDropped(t *testing.T) {
	for query, want := range map[string]string{
		"range=30d&interval=hour": "hour", "range=1y&interval=hour": "day", "range=all&interval=minute": "", "range=24h&interval=decade": "hour",
	} {
		if view, _ := ReadView(requestFor("/analytics?" + query)); view.GroupRequest().GetInterval() != want {
			t.Errorf("%s asks for the interval %q, want %q", query, view.GroupRequest().GetInterval(), want)
		}
	}
}

type refusingStats struct {
	kurzv1.AnalyticsServiceClient

	code codes.Code
}

func (s refusingStats) GetWorkspaceStats(context.Context, *kurzv1.GetWorkspaceStatsRequest, ...grpc.CallOption) (*kurzv1.Stats, error) {
	return nil, status.Error(s.code, "the reason")
}

func TestARefusedFilterKeepsTheControlsAndOffersAWayOn(t *testing.T) {
	for code, advice := range map[codes.Code]string{codes.FailedPrecondition: "admin can turn on", codes.InvalidArgument: "Change the view above"} {
		r := requestFor("/analytics?campaign=spring&country=DE")
		r.API.Stats = refusingStats{code: code}
		view, problem := ReadView(r)
		page := render(t, newReport(r, view, problem))
		for _, want := range []string{"The reason.", advice, `id="range"`, "Country: DE", `href="/analytics?campaign=spring&amp;range=30d&amp;tz=UTC">see the figures`} {
			if !strings.Contains(page, want) {
				t.Errorf("after %s, the page lacks %q", code, want)
			}
		}
	}
}
