package storetest

import (
	"fmt"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Secret is the referrer and the variant of the clicks that AddSecretClicks adds.
const Secret = "secret-qz7vk3xw9.example"

// AddSecretClicks adds the clicks of buckets to a batch, all with the referrer and the variant Secret.
func AddSecretClicks(batch *clickstats.Batch, workspace string, ref link.Ref, buckets ...clickstats.Bucket) {
	first := len(batch.Hits)
	addClicks(batch, workspace, ref, buckets...)
	for i := range batch.Hits[first:] {
		labels := &batch.Hits[first+i].Point.Labels
		labels[clickstats.Referrer], labels[clickstats.Variant] = batch.Names.Label(Secret), batch.Names.Label(Secret)
	}
}

// wantNoSecret checks that a workspace names neither Secret nor ref, and that its breakdowns add up.
func (s counterSuite) wantNoSecret(t *testing.T, workspace string, ref link.Ref) {
	t.Helper()
	for _, allTime := range []bool{false, true} {
		report := s.read(t, store.Subject{Workspace: workspace}, -7*day, 7*day, allTime)
		wantEqual(t, "the audience's clicks", report.Audience.Counts.Clicks, total(report.Buckets).Clicks)
		for _, d := range []clickstats.Dimension{clickstats.Referrer, clickstats.Variant, clickstats.Link} {
			named, _, unnamed := report.Audience.Shares(d)
			wantEqual(t, "the breakdown is within the clicks", unnamed >= 0, true)
			for _, share := range named {
				if share.Name == Secret || share.Name == clickstats.LinkName(ref) {
					t.Fatalf("the workspace still has %v", share)
				}
			}
		}
	}
}

// erasedLinkLeavesItsWorkspace has the link and the workspace compacted in each combination.
func (s counterSuite) erasedLinkLeavesItsWorkspace(t *testing.T) {
	for _, compacted := range []struct{ link, workspace bool }{{}, {link: true}, {workspace: true}, {true, true}} {
		name := fmt.Sprint("erasing", compacted)
		erased, kept, workspace := link.Ref{Code: name + "-erased"}, link.Ref{Code: name + "-kept"}, store.Subject{Workspace: name}
		keptClicks := []clickstats.Bucket{bucket(0, 3, 0), bucket(hour, 1, 1), bucket(2*day+1, 2, 0)}
		batch := &clickstats.Batch{}
		addClicks(batch, name, kept, keptClicks...)
		AddSecretClicks(batch, name, erased, bucket(0, 2, 0), bucket(31, 1, 0), bucket(3*hour, 1, 0), bucket(2*day+1, 4, 0))
		// This click has the same referrer as the other link's.
		addClicks(batch, name, erased, bucket(0, 1, 0))
		must(t, s.counters.Apply(t.Context(), name, "1", batch))
		if compacted.link {
			must(t, s.counters.Compact(t.Context(), store.Subject{Link: erased}, midnight+day))
		}
		if compacted.workspace {
			must(t, s.counters.Compact(t.Context(), workspace, midnight+day))
		}

		for range 2 {
			must(t, s.counters.EraseLinks(t.Context(), name, []link.Ref{erased, {Code: "never-clicked"}}))
			must(t, s.counters.Apply(t.Context(), name, "1", batch))
			s.wantCounts(t, erased)
			s.wantNoSecret(t, name, erased)
			for _, allTime := range []bool{false, true} {
				report := s.read(t, workspace, 0, 7*day, allTime)
				wantEqual(t, name+": the workspace's buckets", report.Buckets, keptClicks)
				wantEqual(t, name+": its audience", AudienceDiff(&report.Audience, keptClicks), "")
			}
		}
		s.wantCounts(t, kept, keptClicks...)

		// Counting and compaction go on.
		later := &clickstats.Batch{}
		addClicks(later, name, kept, bucket(0, 1, 0))
		must(t, s.counters.Apply(t.Context(), name, "2", later))
		must(t, s.counters.Compact(t.Context(), workspace, midnight+3*day))
		wantEqual(t, name+": the compacted buckets", s.read(t, workspace, 0, 7*day, true).Buckets,
			[]clickstats.Bucket{bucket(0, 4, 0), bucket(hour, 1, 1), bucket(2*day, 2, 0)})
		s.wantNoSecret(t, name, erased)
	}
}

// erasedLinkLeavesACrowdedWorkspace erases a link that the breakdown by link has no room for.
func (s counterSuite) erasedLinkLeavesACrowdedWorkspace(t *testing.T) {
	const others = 76
	erased, batch := link.Ref{Code: fmt.Sprintf("crowded-%01900d", others)}, &clickstats.Batch{}
	for i := range others {
		// Long codes fill the breakdown with few links.
		addClicks(batch, "crowded", link.Ref{Code: fmt.Sprintf("crowded-%01900d", i)}, bucket(0, 3, 0))
	}
	AddSecretClicks(batch, "crowded", erased, bucket(0, 1, 1))
	must(t, s.counters.Apply(t.Context(), "crowded", "1", batch))

	must(t, s.counters.EraseLinks(t.Context(), "crowded", []link.Ref{erased}))
	s.wantCounts(t, erased)
	s.wantNoSecret(t, "crowded", erased)
	referrers, _, _ := s.read(t, store.Subject{Workspace: "crowded"}, 0, day, true).Audience.Shares(clickstats.Referrer)
	wantEqual(t, "the other links' referrers", referrers, []clickstats.Share{{Name: referrerAt(midnight), Clicks: 3 * others}})
}

func (s counterSuite) erasedWorkspaceHasNoCounts(t *testing.T) {
	first, second, neighbour := link.Ref{Code: "closing-1"}, link.Ref{Code: "closing-2"}, link.Ref{Code: "neighbour"}
	batch := &clickstats.Batch{}
	addClicks(batch, "closing", first, bucket(0, 2, 1), bucket(2*day, 1, 0))
	addClicks(batch, "closing", second, bucket(0, 1, 0))
	addClicks(batch, "closing2", neighbour, bucket(0, 5, 0))
	must(t, s.counters.Apply(t.Context(), "closing", "1", batch))
	for _, subject := range []store.Subject{{Workspace: "closing"}, {Link: first}} {
		must(t, s.counters.Compact(t.Context(), subject, midnight+day))
	}

	for _, ref := range []link.Ref{first, second} {
		must(t, s.counters.EraseWorkspace(t.Context(), "closing", []link.Ref{ref}))
		s.wantCounts(t, ref)
		report := s.read(t, store.Subject{Workspace: "closing"}, 0, 7*day, true)
		wantEqual(t, "the buckets", report.Buckets, nil)
		wantEqual(t, "the total", report.Audience.Counts, clickstats.Counts{})
	}
	s.wantCounts(t, neighbour, bucket(0, 5, 0))
	wantEqual(t, "the other workspace", s.read(t, store.Subject{Workspace: "closing2"}, 0, day, true).Audience.Counts.Clicks, 5)
}
