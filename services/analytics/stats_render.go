package analytics

import (
	"cmp"
	"math/bits"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/window"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

const (
	// maxShares is how many lines a breakdown has before "other".
	maxShares    = 100
	maxCampaigns = 1000
)

func renderStats(w statsWindow, report *clickstats.Report, imported int64) *kurzv1.Stats {
	stats := &kurzv1.Stats{
		From: timestamp(w.From), To: timestamp(w.To), Interval: w.Interval, TimeZone: w.Zone.String(),
		Visitors: report.Audience.Visitors(), ImportedClicks: imported,
	}
	var total clickstats.Counts
	stats.Series, total = renderSeries(w.Window, report.Buckets)
	if w.allTime {
		total = report.Audience.Counts
	} else {
		stats.BreakdownsFrom, stats.BreakdownsTo = timestamp(report.Covers.From), timestamp(report.Covers.To)
		imported = 0
	}
	stats.Clicks, stats.BotClicks = total.Clicks+imported, total.Bots

	stats.Visitors = min(stats.GetVisitors(), total.Clicks)

	shares := func(d clickstats.Dimension) []*kurzv1.Share {
		return scaleDown(renderShares(&report.Audience, d, imported), stats.GetClicks())
	}
	stats.Referrers, stats.Countries, stats.Regions = shares(clickstats.Referrer), shares(clickstats.Country), shares(clickstats.Region)
	stats.Browsers, stats.Systems, stats.Devices = shares(clickstats.Browser), shares(clickstats.System), shares(clickstats.Device)
	stats.Variants, stats.Campaigns = shares(clickstats.Variant), renderCampaigns(&report.Audience, total.Clicks)
	return stats
}

// scaleDown scales shares that cover more than the window, so that they add up to the window's clicks.
// The largest remainders are rounded up, which keeps both the sum and the order.
func scaleDown(shares []*kurzv1.Share, clicks int64) []*kurzv1.Share {
	var sum int64
	for _, s := range shares {
		sum += s.GetClicks()
	}
	if sum <= clicks {
		return shares
	}
	remainders := make(map[*kurzv1.Share]uint64, len(shares))
	left := clicks
	for _, s := range shares {
		high, low := bits.Mul64(uint64(s.GetClicks()), uint64(clicks))
		whole, remainder := bits.Div64(high, low, uint64(sum))
		s.Clicks = int64(whole)
		remainders[s] = remainder
		left -= s.Clicks
	}
	nearest := slices.SortedStableFunc(slices.Values(shares), func(a, b *kurzv1.Share) int { return cmp.Compare(remainders[b], remainders[a]) })
	for _, s := range nearest[:left] {
		s.Clicks++
	}
	return slices.DeleteFunc(shares, func(s *kurzv1.Share) bool { return s.GetClicks() == 0 })
}

func timestamp(m clickstats.Minute) *timestamppb.Timestamp { return timestamppb.New(m.Time()) }

func renderSeries(w window.Window, stored []clickstats.Bucket) ([]*kurzv1.StatsBucket, clickstats.Counts) {
	series, total := w.Series(stored)
	out := make([]*kurzv1.StatsBucket, len(series))
	for i, b := range series {
		out[i] = &kurzv1.StatsBucket{Start: timestamp(b.Start), Clicks: b.Counts.Clicks, BotClicks: b.Counts.Bots}
	}
	return out, total
}

func renderShares(audience *clickstats.Audience, d clickstats.Dimension, imported int64) []*kurzv1.Share {
	shares, other, unnamed := audience.Shares(d)
	if d == clickstats.Variant && len(shares) == 0 {
		return nil
	}
	// A referrer may itself be called "other", "unknown" or "direct". It is added to that line, so
	// that no name is listed twice.
	take := func(name string) (clicks int64) {
		if at := slices.IndexFunc(shares, func(s clickstats.Share) bool { return s.Name == name }); at >= 0 {
			clicks = shares[at].Clicks
			shares = slices.Delete(shares, at, at+1)
		}
		return clicks
	}
	other += take(clickquery.Other)
	unknown, direct := take(clickquery.Unknown)+imported, take(clickquery.Direct)
	if d == clickstats.Referrer {
		direct += unnamed
	} else {
		unknown += unnamed
	}
	for _, s := range shares[min(len(shares), maxShares):] {
		other += s.Clicks
	}
	shares = append(shares[:min(len(shares), maxShares)], clickstats.Share{Name: clickquery.Unknown, Clicks: unknown}, clickstats.Share{Name: clickquery.Direct, Clicks: direct})
	clickstats.SortShares(shares)

	var out []*kurzv1.Share
	for _, s := range append(shares, clickstats.Share{Name: clickquery.Other, Clicks: other}) {
		if s.Clicks > 0 {
			out = append(out, &kurzv1.Share{Name: s.Name, Clicks: s.Clicks})
		}
	}
	return out
}

// renderCampaigns has no line for the clicks of other campaigns or of none, because a campaign can have any name.
func renderCampaigns(audience *clickstats.Audience, clicks int64) []*kurzv1.Share {
	named, _ := audience.Top(clickstats.Campaign, maxCampaigns)
	rest := &kurzv1.Share{Clicks: audience.Counts.Clicks}
	var shares []*kurzv1.Share
	for _, s := range named {
		shares = append(shares, &kurzv1.Share{Name: s.Name, Clicks: s.Clicks})
		rest.Clicks -= s.Clicks
	}
	return slices.DeleteFunc(scaleDown(append(shares, rest), clicks), func(s *kurzv1.Share) bool { return s == rest })
}

func renderTopLinks(shares []clickstats.Share) []*kurzv1.TopLink {
	top := make([]*kurzv1.TopLink, len(shares))
	for i, share := range shares {
		ref := clickstats.ParseLinkName(share.Name)
		top[i] = &kurzv1.TopLink{Domain: ref.Domain, Code: ref.Code, Clicks: share.Clicks}
	}
	return top
}
