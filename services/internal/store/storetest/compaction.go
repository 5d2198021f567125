package storetest

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Compaction checks store.Counters.Compact. It calls Compact until the minutes are merged. If a back end
// skips recently written minutes, open must configure it to skip them only for a short time.
func Compaction(t *testing.T, open func(t *testing.T) store.Stores) {
	s := counterSuite{open(t).Counters}
	t.Run("GroupsAreCompacted", s.groupsAreCompacted)
	t.Run("OldMinutesBecomeQuarters", s.oldMinutesBecomeQuarters)
	t.Run("LateClicksAreKept", s.lateClicksAreKept)
	t.Run("ReplayAfterCompactChangesNothing", s.replayAfterCompactChangesNothing)
	t.Run("ConcurrentReaderSeesSteadySums", s.concurrentReaderSeesSteadySums)
	t.Run("ClicksDuringCompactAreKept", s.clicksDuringCompactAreKept)
	t.Run("CoverIsExactAcrossDaysAndHours", s.coverIsExactAcrossDaysAndHours)
}

// quarters sums ordered buckets by quarter-hour.
func quarters(buckets []clickstats.Bucket) (out []clickstats.Bucket) {
	for _, b := range buckets {
		if n := len(out) - 1; n >= 0 && out[n].Start == b.Start.Quarter() {
			out[n].Counts = out[n].Counts.Plus(b.Counts)
		} else {
			out = append(out, clickstats.Bucket{Start: b.Start.Quarter(), Counts: b.Counts})
		}
	}
	return out
}

// compactTo compacts until the link has the wanted buckets, and checks the sums after each call.
func (s counterSuite) compactTo(t *testing.T, ref link.Ref, before clickstats.Minute, want ...clickstats.Bucket) {
	t.Helper()
	wantEventually(t, "the compacted buckets", want, func() []clickstats.Bucket {
		must(t, s.counters.Compact(t.Context(), store.Subject{Link: ref}, midnight+before))
		got := s.between(t, ref, -7*day, 7*day)
		wantEqual(t, "the sums by quarter-hour", quarters(got), quarters(want))
		return got
	})
	s.wantCounts(t, ref, want...)
}

func (s counterSuite) oldMinutesBecomeQuarters(t *testing.T) {
	ref, other := link.Ref{Code: "old"}, link.Ref{Code: "old2"}
	s.compactTo(t, ref, hour)
	s.apply(t, "old-a", "1", ref, bucket(-1, 1, 0), bucket(0, 2, 0), bucket(14, 4, 1), bucket(16, 8, 0), bucket(59, 16, 0), bucket(hour+1, 32, 0))
	s.apply(t, "old-b", "1", ref, bucket(7, 64, 2), bucket(hour+2, 128, 0))
	s.apply(t, "old-b", "2", other, bucket(7, 1, 0))
	want := []clickstats.Bucket{
		bucket(-15, 1, 0), bucket(0, 70, 3), bucket(15, 8, 0), bucket(45, 16, 0), bucket(hour+1, 32, 0), bucket(hour+2, 128, 0),
	}
	s.compactTo(t, ref, hour, want...)
	s.compactTo(t, ref, hour, want...)
	wantEqual(t, "the quarters that start in a range", s.between(t, ref, 1, 46), want[2:4])
	s.wantCounts(t, other, bucket(7, 1, 0))
	s.compactTo(t, ref, day, quarters(want)...)
}

func (s counterSuite) lateClicksAreKept(t *testing.T) {
	ref := link.Ref{Code: "late"}
	s.apply(t, "late-a", "1", ref, bucket(3, 1, 0))
	s.compactTo(t, ref, hour, bucket(0, 1, 0))
	s.apply(t, "late-a", "2", ref, bucket(0, 2, 0), bucket(3, 4, 0))
	s.apply(t, "late-b", "1", ref, bucket(20, 0, 8))
	want := []clickstats.Bucket{bucket(0, 7, 0), bucket(15, 0, 8)}
	wantEqual(t, "the sums with late clicks", quarters(s.between(t, ref, 0, hour)), want)
	s.compactTo(t, ref, hour, want...)
}

func (s counterSuite) replayAfterCompactChangesNothing(t *testing.T) {
	ref := link.Ref{Code: "replayed"}
	for range 2 {
		s.apply(t, "replayed", "1", ref, bucket(3, 1, 0), bucket(hour+3, 2, 0))
		s.apply(t, "replayed", "2", ref, bucket(4, 4, 1))
		s.compactTo(t, ref, day, bucket(0, 5, 1), bucket(hour, 2, 0))
	}
}

func (s counterSuite) concurrentReaderSeesSteadySums(t *testing.T) {
	ref := link.Ref{Code: "watched"}
	var minutes, want []clickstats.Bucket
	for h := range clickstats.Minute(6) {
		minutes = append(minutes, bucket(h*5*hour+1, 1, 0), bucket(h*5*hour+2, 0, 1))
		want = append(want, bucket(h*5*hour, 2, 2))
	}
	s.apply(t, "watched-a", "1", ref, minutes...)
	s.apply(t, "watched-b", "1", ref, minutes...)

	var reader sync.WaitGroup
	started, stop := make(chan struct{}), make(chan struct{})
	defer reader.Wait()
	defer close(stop)
	reader.Go(func() {
		close(started)
		for n := 0; ; n++ {
			q := clickstats.Query{Span: clickstats.Span{From: midnight, To: midnight + 2*day}, AllTime: n%2 == 0}
			report, err := s.counters.Read(t.Context(), store.Subject{Link: ref}, q)
			sums, totalErr := s.counters.Totals(t.Context(), []link.Ref{ref})
			if err := errors.Join(err, totalErr); err != nil {
				t.Error(err)
				return
			}
			if d := diff(quarters(report.Buckets), want) + AudienceDiff(&report.Audience, want); d != "" || sums[0] != total(want) {
				t.Errorf("a concurrent reader got the total %v and sums (-want +got):\n%s", sums[0], d)
				return
			}
			select {
			case <-stop:
				return
			default:
			}
		}
	})
	<-started
	must(t, errors.Join(race(2, func(int) error { return s.counters.Compact(t.Context(), store.Subject{Link: ref}, midnight+2*day) })...))
	s.compactTo(t, ref, 2*day, want...)
}

func (s counterSuite) clicksDuringCompactAreKept(t *testing.T) {
	const rounds = 10
	ref := link.Ref{Code: "busy"}
	must(t, errors.Join(race(2, func(role int) (err error) {
		for i := 0; i < rounds && err == nil; i++ {
			if role == 0 {
				err = s.counters.Apply(t.Context(), "busy", fmt.Sprint(i), Clicks(ref, bucket(clickstats.Minute(i), 1, 0)))
			} else {
				err = s.counters.Compact(t.Context(), store.Subject{Link: ref}, midnight+hour)
			}
		}
		return err
	})...))
	s.compactTo(t, ref, hour, bucket(0, rounds, 0))
}
