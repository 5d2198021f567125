package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	hour = clickstats.Hour
	day  = clickstats.Day
)

// midnight is the origin of the suites' clicks. Every click is within a week of it.
var midnight = clickstats.MinuteOf(time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC))

// Counters checks the contract of store.Counters, except for Compact.
func Counters(t *testing.T, open func(t *testing.T) store.Stores) {
	s := counterSuite{open(t).Counters}
	t.Run("BatchesAddUp", s.batchesAddUp)
	t.Run("LinksAreIndependent", s.linksAreIndependent)
	t.Run("ReplayChangesNothing", s.replayChangesNothing)
	t.Run("ConcurrentReplaysCountOnce", s.concurrentReplaysCountOnce)
	t.Run("ShardsAddUp", s.shardsAddUp)
	t.Run("PositionsGoInByteOrder", s.positionsGoInByteOrder)
	t.Run("BatchSpansHoursAndDays", s.batchSpansHoursAndDays)
	t.Run("WorkspacesSumTheirLinks", s.workspacesSumTheirLinks)
	t.Run("FewClicksFollowAnyWindow", s.fewClicksFollowAnyWindow)
	t.Run("FloodIsBoundedAndSums", s.floodIsBoundedAndSums)
	t.Run("ErasedLinkLeavesItsWorkspace", s.erasedLinkLeavesItsWorkspace)
	t.Run("ErasedLinkLeavesACrowdedWorkspace", s.erasedLinkLeavesACrowdedWorkspace)
	t.Run("GroupsCountTheirClicksOnce", s.groupsCountTheirClicksOnce)
	t.Run("ListsAddUpTheirLinks", s.listsAddUpTheirLinks)
	t.Run("ErasedLinksLeaveTheirGroups", s.erasedLinksLeaveTheirGroups)
	t.Run("ErasedWorkspaceHasNoCounts", s.erasedWorkspaceHasNoCounts)
}

type counterSuite struct{ counters store.Counters }

// bucket returns counts at an offset from midnight.
func bucket(offset clickstats.Minute, clicks, bots int64) clickstats.Bucket {
	return clickstats.Bucket{Start: midnight + offset, Counts: clickstats.Counts{Clicks: clicks, Bots: bots}}
}

func total(buckets []clickstats.Bucket) (sum clickstats.Counts) {
	for _, b := range buckets {
		sum = sum.Plus(b.Counts)
	}
	return sum
}

func (s counterSuite) apply(t *testing.T, shard, position string, ref link.Ref, buckets ...clickstats.Bucket) {
	t.Helper()
	must(t, s.counters.Apply(t.Context(), shard, position, Clicks(ref, buckets...)))
}

// read asks about the time between two offsets from midnight.
func (s counterSuite) read(t *testing.T, subject store.Subject, from, to clickstats.Minute, allTime bool) *clickstats.Report {
	t.Helper()
	report, err := s.counters.Read(t.Context(), subject, clickstats.Query{Span: clickstats.Span{From: midnight + from, To: midnight + to}, AllTime: allTime})
	must(t, err)
	return report
}

func (s counterSuite) between(t *testing.T, ref link.Ref, from, to clickstats.Minute) []clickstats.Bucket {
	t.Helper()
	return s.read(t, store.Subject{Link: ref}, from, to, false).Buckets
}

// wantCounts checks all of a link's buckets, its audience and its total.
func (s counterSuite) wantCounts(t *testing.T, ref link.Ref, want ...clickstats.Bucket) {
	t.Helper()
	for _, allTime := range []bool{false, true} {
		report := s.read(t, store.Subject{Link: ref}, -7*day, 7*day, allTime)
		wantEqual(t, "the buckets", report.Buckets, want)
		wantEqual(t, "the audience", AudienceDiff(&report.Audience, want), "")
	}
	got, err := s.counters.Totals(t.Context(), []link.Ref{ref})
	must(t, err)
	wantEqual(t, "the total", got, []clickstats.Counts{total(want)})
}

func (s counterSuite) batchesAddUp(t *testing.T) {
	ref := link.Ref{Code: "sums"}
	s.wantCounts(t, ref)
	s.apply(t, "sums", "1", ref, bucket(2, 1, 0), bucket(1, 0, 3))
	s.apply(t, "sums", "2", ref)
	s.apply(t, "sums", "3", ref, bucket(2, 1<<10, 5), bucket(3, 0, 0))
	s.wantCounts(t, ref, bucket(1, 0, 3), bucket(2, 1<<10+1, 5))
}

func (s counterSuite) linksAreIndependent(t *testing.T) {
	refs := []link.Ref{
		{Code: "apart"},
		{Code: "Apart"},
		{Code: "apart2"},
		{Domain: "a.example", Code: "apart"},
		{Domain: "a.exampl", Code: "eapart"},
		{Domain: "a.example", Code: strings.Repeat("é", 256)},
	}
	batch := &clickstats.Batch{}
	for i, ref := range refs {
		addClicks(batch, "", ref, bucket(0, int64(i+1), 0))
	}
	must(t, s.counters.Apply(t.Context(), "apart", "1", batch))
	for i, ref := range refs {
		s.wantCounts(t, ref, bucket(0, int64(i+1), 0))
	}
}

func (s counterSuite) replayChangesNothing(t *testing.T) {
	ref := link.Ref{Code: "replays"}
	batches := [][]clickstats.Bucket{{bucket(0, 1, 1), bucket(hour, 2, 0)}, {bucket(0, 10, 0)}, {bucket(day, 100, 0)}}
	for _, i := range []int{0, 0, 1, 0, 2, 1, 2, 0} {
		s.apply(t, "replays", fmt.Sprint(i), ref, batches[i]...)
	}
	s.wantCounts(t, ref, bucket(0, 11, 1), bucket(hour, 2, 0), bucket(day, 100, 0))
}

func (s counterSuite) concurrentReplaysCountOnce(t *testing.T) {
	ref := link.Ref{Code: "racing"}
	// Each goroutine applies all the batches, so some repeat old batches while others apply new ones.
	must(t, errors.Join(race(6, func(int) error {
		for position := range 4 {
			batch := Clicks(ref, bucket(0, 1, 0), bucket(hour, 0, 1))
			if err := s.counters.Apply(t.Context(), "racing", fmt.Sprint(position), batch); err != nil {
				return err
			}
		}
		return nil
	})...))
	s.wantCounts(t, ref, bucket(0, 4, 0), bucket(hour, 0, 4))
}

func (s counterSuite) shardsAddUp(t *testing.T) {
	ref := link.Ref{Code: "sharded"}
	s.apply(t, "shard", "9", ref, bucket(5, 100, 0))
	must(t, errors.Join(race(4, func(i int) error {
		batch := Clicks(ref, bucket(5, 1, 0), bucket(clickstats.Minute(3-i), 0, 1))
		return s.counters.Apply(t.Context(), fmt.Sprint("shard", i), "1", batch)
	})...))
	s.wantCounts(t, ref, bucket(0, 0, 1), bucket(1, 0, 1), bucket(2, 0, 1), bucket(3, 0, 1), bucket(5, 104, 0))
}

func (s counterSuite) positionsGoInByteOrder(t *testing.T) {
	ref, shard, long := link.Ref{Code: "positions"}, strings.Repeat("s#/ ~", 20), strings.Repeat("9", 129)
	positions := []string{"10", "9", long + "0", long + "1", "A", "a"}
	for _, position := range slices.Concat(positions, positions) {
		s.apply(t, shard, position, ref, bucket(0, 1, 0))
	}
	s.wantCounts(t, ref, bucket(0, int64(len(positions)), 0))
}

func (s counterSuite) batchSpansHoursAndDays(t *testing.T) {
	ref := link.Ref{Code: "spanning"}
	var all []clickstats.Bucket
	for i, offset := range []clickstats.Minute{-day, -1, 0, 14, 15, hour - 1, hour, day - 1, day, 3*day + 7} {
		all = append(all, bucket(offset, int64(i+1), 1))
	}
	s.apply(t, "spanning", "1", ref, slices.Concat(all[5:], all[:5])...)
	s.wantCounts(t, ref, all...)
	wantEqual(t, "one hour", s.between(t, ref, 0, hour), all[2:6])
	wantEqual(t, "a range that cuts hours", s.between(t, ref, 15, day-1), all[4:7])
	wantEqual(t, "one minute", s.between(t, ref, 14, 15), all[3:4])
	wantEqual(t, "no minute", s.between(t, ref, 14, 14), nil)
	wantEqual(t, "all since the epoch", s.between(t, ref, -midnight, 7*day), all)
}
