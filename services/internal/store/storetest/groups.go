package storetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// AddCampaignClicks adds the clicks of buckets to a batch, as Clicks makes them. The campaign may be empty.
func AddCampaignClicks(batch *clickstats.Batch, workspace, campaign string, ref link.Ref, buckets ...clickstats.Bucket) {
	first := len(batch.Hits)
	addClicks(batch, workspace, ref, buckets...)
	for i := range batch.Hits[first:] {
		batch.Hits[first+i].Point.Labels[clickstats.Campaign] = batch.Names.Label(campaign)
	}
}

// clickRun is some clicks on one link.
type clickRun struct {
	ref      link.Ref
	campaign string
	buckets  []clickstats.Bucket
}

// groupCampaigns includes the name of a breakdown's own line, and the longest name.
var groupCampaigns = []string{"spring", "other", strings.Repeat("🌷", 128)}

// groupDomains are more than a back end may keep in the workspace's parts.
var groupDomains = []string{"", "first.example", "second.example:8080", "third.example"}

// groupClicks has two links on each domain, which both have clicks in two campaigns and in none, all in the same
// quarter-hours. There are enough of them that the stored parts are merged.
func groupClicks(name string) (runs []clickRun) {
	for i := range 2 * len(groupDomains) {
		ref := link.Ref{Domain: groupDomains[i/2], Code: fmt.Sprint(name, "-", i)}
		for j, campaign := range []string{groupCampaigns[i%3], groupCampaigns[(i+1)%3], ""} {
			run := clickRun{ref: ref, campaign: campaign}
			for _, offset := range []clickstats.Minute{0, 15, 30, 45, hour, 2 * day} {
				run.buckets = append(run.buckets, bucket(offset, int64(1+i+10*j), 0))
			}
			runs = append(runs, run)
		}
	}
	return runs
}

func batchOf(workspace string, runs []clickRun) *clickstats.Batch {
	batch := &clickstats.Batch{}
	for _, r := range runs {
		AddCampaignClicks(batch, workspace, r.campaign, r.ref, r.buckets...)
	}
	return batch
}

// groupsOf returns a workspace and its groups, each with a test of whether it counts a run.
func groupsOf(workspace string) map[store.Subject]func(clickRun) bool {
	groups := map[store.Subject]func(clickRun) bool{{Workspace: workspace}: func(clickRun) bool { return true }}
	for _, campaign := range groupCampaigns {
		groups[store.CampaignSubject(workspace, campaign)] = func(r clickRun) bool { return r.campaign == campaign }
	}
	for _, domain := range groupDomains {
		groups[store.DomainSubject(workspace, domain)] = func(r clickRun) bool { return r.ref.Domain == domain }
	}
	return groups
}

// runSums is what some runs add up to.
type runSums struct {
	buckets          []clickstats.Bucket
	links, campaigns map[string]int64
}

func sumRuns(runs []clickRun, counts func(clickRun) bool) runSums {
	sums, byStart := runSums{links: map[string]int64{}, campaigns: map[string]int64{}}, map[clickstats.Minute]clickstats.Counts{}
	for _, r := range runs {
		if !counts(r) {
			continue
		}
		for _, b := range r.buckets {
			byStart[b.Start] = byStart[b.Start].Plus(b.Counts)
		}
		if clicks := total(r.buckets).Clicks; clicks > 0 {
			sums.links[clickstats.LinkName(r.ref)] += clicks
			sums.campaigns[r.campaign] += clicks
		}
	}
	delete(sums.campaigns, "")
	for start, counts := range byStart {
		sums.buckets = append(sums.buckets, clickstats.Bucket{Start: start, Counts: counts})
	}
	slices.SortFunc(sums.buckets, func(a, b clickstats.Bucket) int { return cmp.Compare(a.Start, b.Start) })
	return sums
}

func sharesByName(a *clickstats.Audience, d clickstats.Dimension) map[string]int64 {
	named, _, _ := a.Shares(d)
	byName := map[string]int64{}
	for _, s := range named {
		byName[s.Name] = s.Clicks
	}
	return byName
}

// wantGroups checks that a workspace and each of its groups count exactly their share of runs.
func (s counterSuite) wantGroups(t *testing.T, workspace string, runs []clickRun) {
	t.Helper()
	for subject, counts := range groupsOf(workspace) {
		want := sumRuns(runs, counts)
		if _, isDomain := subject.Group.Domain(); subject.Group != "" && !isDomain {
			clear(want.campaigns)
		}
		for _, allTime := range []bool{false, true} {
			what, report := fmt.Sprintf("%v, all time %v: ", subject, allTime), s.read(t, subject, -midnight, 7*day, allTime)
			wantEqual(t, what+"the buckets", report.Buckets, want.buckets)
			wantEqual(t, what+"the audience", AudienceDiff(&report.Audience, want.buckets), "")
			wantEqual(t, what+"the links", sharesByName(&report.Audience, clickstats.Link), want.links)
			wantEqual(t, what+"the campaigns", sharesByName(&report.Audience, clickstats.Campaign), want.campaigns)
			wantEqual(t, what+"the end of what it lacks", report.IncompleteBefore, 0)
		}
	}
}

func (s counterSuite) groupsCountTheirClicksOnce(t *testing.T) {
	runs := append(groupClicks("grouped"), clickRun{link.Ref{Domain: groupDomains[1], Code: "bots"}, "spring", []clickstats.Bucket{bucket(3*hour, 0, 2)}})
	for _, shard := range []string{"grouped1", "grouped2", "grouped1"} {
		batch := batchOf("grouped", runs)
		AddCampaignClicks(batch, "grouped2", "spring", link.Ref{Domain: groupDomains[2], Code: "next-door"}, bucket(0, 1000, 0))
		must(t, s.counters.Apply(t.Context(), shard, "1", batch))
	}
	s.wantGroups(t, "grouped", slices.Concat(runs, runs))
}

func (s counterSuite) groupsAreCompacted(t *testing.T) {
	runs := groupClicks("aging")
	batch := batchOf("aging", runs)
	for i := range batch.Hits {
		batch.Hits[i].Point.Minute += 7
	}
	must(t, s.counters.Apply(t.Context(), "aging", "1", batch))
	for subject, counts := range groupsOf("aging") {
		wantEventually(t, fmt.Sprint("the compacted buckets of ", subject), sumRuns(runs, counts).buckets, func() []clickstats.Bucket {
			must(t, s.counters.Compact(t.Context(), store.Subject{Workspace: "aging"}, midnight+3*day))
			must(t, s.counters.Compact(t.Context(), subject, midnight+3*day))
			return s.read(t, subject, 0, 7*day, false).Buckets
		})
	}
	s.wantGroups(t, "aging", runs)
}

func (s counterSuite) erasedLinksLeaveTheirGroups(t *testing.T) {
	const workspace = "thinned"
	runs := groupClicks(workspace)
	must(t, s.counters.Apply(t.Context(), workspace, "1", batchOf(workspace, runs)))
	erase := func(erased func(clickRun) bool) {
		var refs []link.Ref
		for _, r := range runs {
			if erased(r) {
				refs = append(refs, r.ref)
			}
		}
		runs = slices.DeleteFunc(runs, erased)
		for range 2 {
			must(t, s.counters.EraseLinks(t.Context(), workspace, slices.Compact(refs)))
		}
		s.wantGroups(t, workspace, runs)
	}
	erase(func(r clickRun) bool { return r.ref.Code == workspace+"-0" || r.ref.Code == workspace+"-5" })

	for _, subject := range []store.Subject{store.CampaignSubject(workspace, "spring"), {Workspace: workspace}, {Link: runs[0].ref}} {
		must(t, s.counters.Compact(t.Context(), subject, midnight+day))
	}
	hadSpring := map[link.Ref]bool{}
	for _, r := range runs {
		hadSpring[r.ref] = hadSpring[r.ref] || r.campaign == "spring"
	}
	erase(func(r clickRun) bool { return hadSpring[r.ref] || r.ref.Code == workspace+"-1" })
	wantEqual(t, "whether any link is left", len(runs) > 0, true)

	must(t, s.counters.EraseWorkspace(t.Context(), workspace, nil))
	s.wantGroups(t, workspace, nil)
}

func (s counterSuite) listsAddUpTheirLinks(t *testing.T) {
	runs := groupClicks("listed")
	must(t, s.counters.Apply(t.Context(), "listed", "1", batchOf("listed", runs)))
	refs := []link.Ref{runs[9].ref, {Code: "never-clicked"}, runs[0].ref}
	must(t, s.counters.Compact(t.Context(), store.Subject{Link: refs[0]}, midnight+day))
	countsOf := func(chosen func(clickRun) bool, from, to clickstats.Minute) (counts []clickstats.Counts) {
		for _, ref := range refs {
			buckets := sumRuns(runs, func(r clickRun) bool { return r.ref == ref && chosen(r) }).buckets
			counts = append(counts, total(slices.DeleteFunc(buckets, func(b clickstats.Bucket) bool { return b.Start < from || b.Start >= to })))
		}
		return counts
	}
	want := sumRuns(runs, func(r clickRun) bool { return slices.Contains(refs, r.ref) })
	week, cut := clickstats.Span{From: 0, To: midnight + 7*day}, clickstats.Span{From: midnight + 15, To: midnight + 45}
	for _, q := range []clickstats.Query{{Span: week}, {Span: week, AllTime: true}} {
		list, err := s.counters.ReadLinks(t.Context(), refs, clickstats.ListQuery{Query: q})
		must(t, err)
		wantEqual(t, "the buckets", list.Report.Buckets, want.buckets)
		wantEqual(t, "the audience", AudienceDiff(&list.Report.Audience, want.buckets), "")
		wantEqual(t, "the campaigns", sharesByName(&list.Report.Audience, clickstats.Campaign), want.campaigns)
		wantEqual(t, "the counts", list.Counts, countsOf(func(clickRun) bool { return true }, week.From, week.To))
	}
	for q, span := range map[clickstats.Query]clickstats.Span{{Span: cut}: cut, {AllTime: true}: week} {
		list, err := s.counters.ReadLinks(t.Context(), refs, clickstats.ListQuery{Query: q, CountsOnly: true, Campaign: "spring"})
		must(t, err)
		wantEqual(t, "the counts in a campaign", list.Counts, countsOf(func(r clickRun) bool { return r.campaign == "spring" }, span.From, span.To))
	}
}
