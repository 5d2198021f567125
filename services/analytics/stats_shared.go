package analytics

import (
	"context"
	"slices"

	"google.golang.org/genproto/googleapis/api/httpbody"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
)

// sharedGap replaces the notes of a shared report, because those name regions and settings.
const sharedGap = "Some clicks could not be read just now, so these figures may be too low."

// sharedStatsServer answers create, which has checked the reader's token.
type sharedStatsServer struct {
	peerv1.UnimplementedSharedStatsServiceServer

	stats *statsServer
}

func (s *sharedStatsServer) GetSharedStats(ctx context.Context, req *peerv1.GetSharedStatsRequest) (*kurzv1.Stats, error) {
	query := req.GetQuery()
	if query.GetCampaign() == "" && query.GetTag() == "" && query.GetCode() == "" {
		return nil, rpc.Invalid("query", "must name a campaign, a tag or a link")
	}
	stats, err := s.stats.groupStats(auth.WithCaller(ctx, auth.Caller{Workspace: query.GetWorkspaceId()}), query.GetCode(), query)
	if err != nil {
		return nil, err
	}
	return sharedPart(stats, req), nil
}

func (s *sharedStatsServer) ExportSharedStats(ctx context.Context, req *peerv1.ExportSharedStatsRequest) (*httpbody.HttpBody, error) {
	stats, err := s.GetSharedStats(ctx, req.GetStats())
	if err != nil {
		return nil, err
	}
	data, err := statsCSV(stats)
	return &httpbody.HttpBody{ContentType: "text/csv; charset=utf-8", Data: data}, err
}

// sharedPart copies the fields that a shared report may show, so that a new field of Stats stays private until it
// is added here.
func sharedPart(all *kurzv1.Stats, req *peerv1.GetSharedStatsRequest) *kurzv1.Stats {
	shared := &kurzv1.Stats{
		From: all.GetFrom(), To: all.GetTo(), Interval: all.GetInterval(), TimeZone: all.GetTimeZone(), Series: all.GetSeries(),
		Clicks: all.GetClicks(), BotClicks: all.GetBotClicks(), Visitors: all.GetVisitors(), ImportedClicks: all.GetImportedClicks(),
		BreakdownsFrom: all.GetBreakdownsFrom(), BreakdownsTo: all.GetBreakdownsTo(),
		Referrers: all.GetReferrers(), Countries: all.GetCountries(), Browsers: all.GetBrowsers(), Systems: all.GetSystems(), Devices: all.GetDevices(),
		Variants: renameVariants(all.GetVariants(), req.GetVariantNames()), SplitTest: sharedSplitTest(all.GetSplitTest(), req),
		Conversions: all.GetConversions(), ConvertedClicks: all.GetConvertedClicks(), ConversionRate: all.GetConversionRate(),
		Revenue: sharedRevenue(all.GetRevenue(), req),
	}
	for _, named := range all.GetConversionNames() {
		shared.ConversionNames = append(shared.ConversionNames, &kurzv1.NamedConversions{
			Name: named.GetName(), Conversions: named.GetConversions(), Revenue: sharedRevenue(named.GetRevenue(), req),
		})
	}
	if !req.GetHideTopLinks() {
		shared.TopLinks = all.GetTopLinks()
	}
	if all.GetPartial() || len(all.GetMissingRegions()) > 0 {
		noteGaps(shared, sharedGap)
	}
	return shared
}

func sharedRevenue(revenue []*kurzv1.Revenue, req *peerv1.GetSharedStatsRequest) []*kurzv1.Revenue {
	if !req.GetShowRevenue() {
		return nil
	}
	return revenue
}

// sharedSplitTest leaves out the variants that have no name, and the whole test if one of those has won it.
func sharedSplitTest(test *kurzv1.SplitTest, req *peerv1.GetSharedStatsRequest) *kurzv1.SplitTest {
	names := req.GetVariantNames()
	shared := &kurzv1.SplitTest{Winner: names[test.GetWinner()], Verdict: test.GetVerdict()}
	for _, v := range test.GetVariants() {
		if name, ok := names[v.GetName()]; ok {
			shared.Variants = append(shared.Variants, &kurzv1.VariantConversions{
				Name: name, Clicks: v.GetClicks(), Conversions: v.GetConversions(), ConvertedClicks: v.GetConvertedClicks(),
				ConversionRate: v.GetConversionRate(), RateLow: v.GetRateLow(), RateHigh: v.GetRateHigh(), Revenue: sharedRevenue(v.GetRevenue(), req),
			})
		}
	}
	if len(shared.GetVariants()) == 0 || test.GetWinner() != "" && shared.GetWinner() == "" {
		return nil
	}
	return shared
}

// renameVariants adds the variants that have no name to "other".
func renameVariants(variants []*kurzv1.Share, names map[string]string) (renamed []*kurzv1.Share) {
	if len(names) == 0 {
		return nil
	}
	other := &kurzv1.Share{Name: clickquery.Other}
	for _, v := range variants {
		if v.GetName() == clickquery.Unknown {
			renamed = append(renamed, v)
		} else if name, ok := names[v.GetName()]; ok {
			renamed = append(renamed, &kurzv1.Share{Name: name, Clicks: v.GetClicks()})
		} else {
			other.Clicks += v.GetClicks()
		}
	}
	return slices.DeleteFunc(append(renamed, other), func(s *kurzv1.Share) bool { return s.GetClicks() == 0 })
}
