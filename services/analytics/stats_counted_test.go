package analytics

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
)

const brandDomain = "go.example"

// countedRegion is one region's counters, with clicks of the workspace "ours".
type countedRegion struct {
	store.Stores
	all     *regions.All
	batch   *clickstats.Batch
	applied int
}

func newCountedRegion(t *testing.T, name string) *countedRegion {
	stores := openStores(t)
	return &countedRegion{Stores: stores, all: regions.New(name, stores.Counters, slog.New(slog.DiscardHandler)), batch: &clickstats.Batch{}}
}

func (r *countedRegion) add(ref link.Ref, campaign string, ago time.Duration, counts clickstats.Counts) {
	storetest.AddCampaignClicks(r.batch, "ours", campaign, ref, clickstats.Bucket{Start: clickstats.MinuteOf(noon.Add(-ago)), Counts: counts})
}

func (r *countedRegion) click(ref link.Ref, campaign string, ago time.Duration, clicks int64) {
	r.add(ref, campaign, ago, clickstats.Counts{Clicks: clicks})
}

func (r *countedRegion) apply(t *testing.T) {
	r.applied++
	check(t, r.Counters.Apply(t.Context(), "s", fmt.Sprint(r.applied), r.batch))
	r.batch = &clickstats.Batch{}
}

// applyAsFirstRelease stores the clicks only for their links and the workspace, in parts without tags.
func (r *countedRegion) applyAsFirstRelease(t *testing.T) {
	points, names := map[store.Subject][]clickstats.Point{}, &r.batch.Names
	for _, h := range r.batch.Hits {
		points[store.Subject{Link: h.Link}] = append(points[store.Subject{Link: h.Link}], h.Point)
		h.Point.Labels[clickstats.Link] = names.Label(clickstats.LinkName(h.Link))
		points[store.Subject{Workspace: "ours"}] = append(points[store.Subject{Workspace: "ours"}], h.Point)
	}
	var records []store.Record
	for subject, points := range points {
		total := &store.Clicks{Subject: subject, Period: store.PeriodAllTime}
		for start, parts := range new(clickstats.Encoder).ByHour(points, names) {
			var err error
			total.Parts, err = parts.AppendWithoutTime(total.Parts)
			check(t, err)
			records = append(records, store.Record{Clicks: &store.Clicks{Subject: subject, Period: store.PeriodHour, Start: start, Parts: slices.Clone(parts)}})
		}
		records = append(records, store.Record{Clicks: total})
	}
	check(t, r.Backups.Load(t.Context(), records))
	r.batch = &clickstats.Batch{}
}

// countedStats is a reply from the counters, with its top links and campaigns by name.
type countedStats struct {
	*kurzv1.Stats
	top, campaigns map[string]int64
	gaps, missing  []string
}

// ask asks about the time since ago, or about all time if that is 0.
func (r *countedRegion) ask(t *testing.T, links clickquery.Links, ago time.Duration, topLinks int) countedStats {
	t.Helper()
	server, req, reader := &statsServer{now: func() time.Time { return noon }}, &kurzv1.GetWorkspaceStatsRequest{}, r.all.NewReader()
	if ago > 0 {
		req.From = timestamppb.New(noon.Add(-ago))
	}
	q, err := server.questionOf(req)
	check(t, err)
	links.Workspace = "ours"
	q.links.Links, q.topLinks = links, topLinks
	found, err := server.readCounted(t.Context(), reader, q)
	check(t, err)

	stats := countedStats{renderStats(q.window, found.report, 0), map[string]int64{}, map[string]int64{}, found.gaps, reader.Missing()}
	if !slices.IsSortedFunc(found.topLinks, func(a, b clickstats.Share) int { return cmp.Compare(b.Clicks, a.Clicks) }) {
		t.Errorf("the top links are out of order: %v", found.topLinks)
	}
	for _, s := range found.topLinks {
		stats.top[s.Name] = s.Clicks
	}
	for _, s := range stats.GetCampaigns() {
		stats.campaigns[s.GetName()] = s.GetClicks()
	}
	var referred int64
	for _, s := range stats.GetReferrers() {
		referred += s.GetClicks()
	}
	if referred != stats.GetClicks() {
		t.Errorf("the referrers of %d clicks add up to %d", stats.GetClicks(), referred)
	}
	return stats
}

func (s countedStats) want(t *testing.T, what string, clicks int64, top, campaigns map[string]int64) {
	t.Helper()
	if s.GetClicks() != clicks || !maps.Equal(s.top, top) || !maps.Equal(s.campaigns, campaigns) {
		t.Errorf("%s: got %d clicks, the links %v and the campaigns %v", what, s.GetClicks(), s.top, s.campaigns)
	}
}

type clicksByName = map[string]int64

func TestEveryKindOfChoiceAddsUpOverRegions(t *testing.T) {
	a, b, c := link.Ref{Code: "a"}, link.Ref{Code: "b"}, link.Ref{Domain: brandDomain, Code: "c"}
	eu, us := newCountedRegion(t, "eu"), newCountedRegion(t, "us")
	for _, r := range []*countedRegion{eu, us} {
		r.click(a, "other", time.Minute, 1)
		r.click(a, "unknown", time.Minute, 10)
		r.click(b, "", time.Minute, 100)
		r.click(c, "other", time.Minute, 1000)
		r.apply(t)
	}
	server := grpc.NewServer()
	us.all.Register(server, nil, nil)
	eu.all.Add("us", serve(t, server))

	for _, ago := range []time.Duration{0, time.Hour} {
		ask := func(kind clickquery.Kind, name string, refs ...link.Ref) countedStats {
			return eu.ask(t, clickquery.Links{Kind: kind, Name: name, Refs: refs}, ago, 2)
		}
		ask(clickquery.Workspace, "").want(t, "the workspace", 2222, clicksByName{"go.example/c": 2000, "/b": 200}, clicksByName{"other": 2002, "unknown": 20})
		ask(clickquery.Campaign, "other").want(t, "a campaign", 2002, clicksByName{"go.example/c": 2000, "/a": 2}, clicksByName{"other": 2002})
		ask(clickquery.Campaign, "none").want(t, "no such campaign", 0, nil, nil)
		ask(clickquery.Domain, "").want(t, "the default domain", 222, clicksByName{"/b": 200, "/a": 22}, clicksByName{"other": 2, "unknown": 20})
		ask(clickquery.Domain, brandDomain).want(t, "a domain", 2000, clicksByName{"go.example/c": 2000}, clicksByName{"other": 2000})
		ask(clickquery.List, "", a, c, link.Ref{Code: "idle"}).want(t, "a list", 2022, clicksByName{"go.example/c": 2000, "/a": 22}, clicksByName{"other": 2002, "unknown": 20})
		ask(clickquery.List, "").want(t, "an empty list", 0, nil, nil)
		ask(clickquery.OneLink, "", a).want(t, "a link", 22, nil, clicksByName{"other": 2, "unknown": 20})
	}
}

// firstReleaseRegion serves a region with only the calls that the first release had.
type firstReleaseRegion struct{ *grpc.Server }

func (s firstReleaseRegion) RegisterService(desc *grpc.ServiceDesc, impl any) {
	older := *desc
	older.Methods = slices.DeleteFunc(slices.Clone(desc.Methods), func(m grpc.MethodDesc) bool {
		return !slices.Contains([]string{"ReadReport", "ReadTotals", "ReadRanking", "EraseInRegion"}, m.MethodName)
	})
	if desc.ServiceName == peerv1.RegionService_ServiceDesc.ServiceName {
		s.Server.RegisterService(&older, impl)
	}
}

func TestRegionWithTheFirstReleaseIsMissingOnlyFromGroups(t *testing.T) {
	eu, us, big := newCountedRegion(t, "eu"), newCountedRegion(t, "us"), link.Ref{Code: "big"}
	// With this many links, the top ones are recounted.
	for i := range 1500 {
		eu.click(link.Ref{Code: fmt.Sprint(i)}, "", time.Minute, 1)
	}
	eu.click(big, "spring", time.Minute, 5)
	us.click(big, "", time.Minute, 50)
	eu.apply(t)
	us.applyAsFirstRelease(t)
	server := grpc.NewServer()
	us.all.Register(firstReleaseRegion{server}, nil, nil)
	eu.all.Add("us", serve(t, server))

	for _, ago := range []time.Duration{0, time.Hour} {
		stats := eu.ask(t, clickquery.Links{Kind: clickquery.Workspace}, ago, 1)
		if stats.want(t, "the workspace", 1555, clicksByName{"/big": 55}, clicksByName{"spring": 5}); len(stats.missing) > 0 {
			t.Errorf("%v is missing from the workspace", stats.missing)
		}
	}
	for _, links := range []clickquery.Links{{Kind: clickquery.Campaign, Name: "spring"}, {Kind: clickquery.Domain}, {Kind: clickquery.List, Refs: []link.Ref{big}}} {
		if stats := eu.ask(t, links, 0, 1); stats.top["/big"] != 5 || !slices.Equal(stats.missing, []string{"us"}) {
			t.Errorf("%v: got %v, and %v missing", links, stats.top, stats.missing)
		}
	}
}

func TestAThousandTopLinksAreExactAndHaveTheBigOnes(t *testing.T) {
	r, inCampaign := newCountedRegion(t, "eu"), clicksByName{}
	for round := range 2 {
		for i := range 5000 {
			ref, clicks := link.Ref{Code: fmt.Sprint(i)}, int64(1+(i+round)%3)
			if i%100 == 99 {
				clicks = 20
			}
			r.click(ref, "sms", time.Duration(round)*time.Hour, clicks)
			inCampaign[clickstats.LinkName(ref)] += clicks
			if round == 0 {
				r.click(ref, "", time.Minute, 1)
			}
		}
		r.apply(t)
	}
	for kind, name := range map[clickquery.Kind]string{clickquery.Workspace: "", clickquery.Domain: "", clickquery.Campaign: "sms"} {
		for _, ago := range []time.Duration{0, 100 * time.Hour} {
			stats, big := r.ask(t, clickquery.Links{Kind: kind, Name: name}, ago, 1000), 0
			for link, clicks := range stats.top {
				if want := inCampaign[link]; kind == clickquery.Campaign && clicks != want || kind != clickquery.Campaign && clicks != want+1 {
					t.Fatalf("kind %d: %s has %d clicks, and %d in the campaign", kind, link, clicks, want)
				}
				if clicks >= 40 {
					big++
				}
			}
			if len(stats.top) != 1000 || big != 50 {
				t.Errorf("kind %d: got %d top links, with %d of the big ones", kind, len(stats.top), big)
			}
		}
	}
	if stats := r.ask(t, clickquery.Links{Kind: clickquery.Campaign, Name: "sms"}, 0, 0); len(stats.top) > 0 {
		t.Errorf("got %d top links without asking", len(stats.top))
	}
}

func TestListOfBusyAndQuietLinksSumsToItsWindow(t *testing.T) {
	r := newCountedRegion(t, "eu")
	busy, quiet, flushed := link.Ref{Code: "busy"}, link.Ref{Code: "quiet"}, link.Ref{Code: "flushed"}
	// The busy link's hour is merged, so its breakdowns can't be cut at the window's start.
	for minute := range 60 {
		r.click(busy, "spring", time.Duration(minute+1)*time.Minute, 100)
	}
	for i := range r.batch.Hits {
		r.batch.Hits[i].Point.Visitor = uint32(i + 1)
	}
	r.click(flushed, "", 0, 1)
	r.apply(t)
	// An erasure flushes the journal, which merges the hour.
	check(t, r.Counters.EraseLinks(t.Context(), "ours", []link.Ref{flushed}))
	r.click(quiet, "", 10*time.Minute, 7)
	r.click(quiet, "", 50*time.Minute, 9)
	r.apply(t)

	stats := r.ask(t, clickquery.Links{Kind: clickquery.List, Refs: []link.Ref{quiet, busy}}, 30*time.Minute, 25)
	if !maps.Equal(stats.top, clicksByName{"/busy": 3000, "/quiet": 7}) || stats.GetClicks() != 3007 || stats.campaigns["spring"] > 3007 ||
		!stats.GetBreakdownsFrom().AsTime().Before(stats.GetFrom().AsTime()) {
		t.Errorf("got %d clicks, %v and %v, from %v", stats.GetClicks(), stats.top, stats.campaigns, stats.GetBreakdownsFrom().AsTime())
	}
}

func TestDomainIncludesClicksFromBeforeTheUpgradeOrSaysSo(t *testing.T) {
	const before = 70 * time.Minute
	plain, branded := link.Ref{Code: "plain"}, link.Ref{Domain: brandDomain, Code: "branded"}
	upgraded := func(earlier func(*countedRegion)) *countedRegion {
		r := newCountedRegion(t, "eu")
		r.add(plain, "", before, clickstats.Counts{Clicks: 1, Bots: 1})
		r.click(branded, "", before, 10)
		earlier(r)
		r.applyAsFirstRelease(t)
		r.click(plain, "", time.Minute, 100)
		r.click(branded, "", time.Minute, 1000)
		r.apply(t)
		return r
	}
	few := upgraded(func(*countedRegion) {})
	crawled := upgraded(func(r *countedRegion) { r.add(link.Ref{Code: "crawled"}, "", before, clickstats.Counts{Bots: 1}) })
	many := upgraded(func(r *countedRegion) {
		for i := range 1500 {
			r.click(link.Ref{Code: fmt.Sprint(i)}, "", before, 1)
		}
	})
	for name, c := range map[string]struct {
		region       *countedRegion
		domain       string
		ago          time.Duration
		clicks, bots int64
		gap          string
	}{
		"few links, the default domain": {few, "", 0, 101, 1, ""},
		"few links, a window":           {few, brandDomain, 2 * time.Hour, 1010, 0, ""},
		"a link with only bots":         {crawled, "", 0, 101, 1, "Bot clicks"},
		"many links":                    {many, brandDomain, 0, 1000, 0, "counted by domain from 2026-03-15 11:00 UTC"},
		"many links, after the upgrade": {many, brandDomain, time.Hour, 1000, 0, ""},
	} {
		stats := c.region.ask(t, clickquery.Links{Kind: clickquery.Domain, Name: c.domain}, c.ago, 25)
		if gaps := strings.Join(stats.gaps, " "); stats.GetClicks() != c.clicks || stats.GetBotClicks() != c.bots ||
			!strings.Contains(gaps, c.gap) || (gaps == "") != (c.gap == "") {
			t.Errorf("%s: got %d clicks, %d by bots, and the notes %q", name, stats.GetClicks(), stats.GetBotClicks(), gaps)
		}
	}
}
