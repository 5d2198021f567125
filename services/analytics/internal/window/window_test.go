package window

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

var now = time.Date(2026, 3, 15, 12, 30, 20, 0, time.UTC)

func TestMain(m *testing.M) {
	// A default, which the command line can still replace.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// It covers the intervals whose length is fixed in UTC.
func TestAdjacentWindowsPartitionTheClicks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		interval := rapid.SampledFrom(intervals[:3]).Draw(t, "interval")
		minutes := func(label string, low, high clickstats.Minute) clickstats.Minute {
			return clickstats.Minute(rapid.Int64Range(int64(low), int64(high)).Draw(t, label))
		}
		a := clickstats.MinuteOf(now) + minutes("a", -clickstats.Day, clickstats.Day)
		b := a + minutes("b", 1, 20*interval.length)
		c := b + minutes("c", 1, 20*interval.length)
		clicks := []clickstats.Minute{a - 1, a, b - 1, b, c - 1, c}
		for range 20 {
			clicks = append(clicks, minutes("click", a, c))
		}
		slices.Sort(clicks)

		count := func(from, to clickstats.Minute) int64 {
			w, err := New(Request{From: from.Time(), To: to.Time(), Interval: interval.name}, now)
			if err != nil {
				t.Fatal(err)
			}
			var stored []clickstats.Bucket
			want := map[time.Time]int64{}
			for _, at := range clicks {
				if at >= w.From && at < w.To {
					stored = append(stored, clickstats.Bucket{Start: at, Counts: clickstats.Counts{Clicks: 1, Bots: 2}})
					want[at.Time().Truncate(time.Duration(interval.length)*time.Minute)]++
				}
			}
			series, total := w.Series(stored)
			var sum clickstats.Counts
			for i, bucket := range series {
				if bucket.Start != series[0].Start+clickstats.Minute(i)*interval.length || bucket.Counts.Clicks != want[bucket.Start.Time()] {
					t.Fatalf("bucket %d is %v, want the counts %v", i, bucket, want)
				}
				sum = sum.Plus(bucket.Counts)
			}
			if sum != total || total.Bots != 2*int64(len(stored)) {
				t.Fatalf("%d clicks make a series of %v and a total of %v", len(stored), sum, total)
			}
			if series[0].Start+interval.length <= from || series[len(series)-1].Start >= to {
				t.Fatalf("the series %v reaches beyond [%d, %d)", series, from, to)
			}
			return total.Clicks
		}
		if left, right, whole := count(a, b), count(b, c), count(a, c); left+right != whole {
			t.Fatalf("%d and %d clicks make %d", left, right, whole)
		}
	})
}

func TestBounds(t *testing.T) {
	var none time.Time
	minute, end := now.Truncate(time.Minute), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	for name, c := range map[string]struct {
		from, to time.Time
		interval string
		buckets  int
		problem  string
	}{
		"default":           {none, none, "", 30, ""},
		"default by hour":   {none, none, "hour", 720, ""},
		"default by minute": {none, none, "minute", 0, "or use interval=hour"},
		"up to now":         {minute, none, "minute", 1, ""},
		"widened":           {now, now.Add(time.Minute), "minute", 2, ""},
		"at the limit":      {minute, minute.Add(2000 * time.Minute), "minute", 2000, ""},
		"over the limit":    {minute, minute.Add(2001 * time.Minute), "minute", 0, "2001 buckets"},
		"a year by minute":  {now.AddDate(-1, 0, 0), now, "minute", 0, "or use interval=day"},
		"future":            {now.Add(time.Hour), none, "", 0, ""},
		"near the epoch":    {none, time.Unix(1, 0), "", 1, ""},
		"the end of time":   {end.Add(-time.Hour), end, "day", 1, ""},
		"empty":             {now, now, "", 0, "must be before to"},
		"unknown interval":  {none, none, "year", 0, "minute, hour, day, week or month"},
		"default by week":   {none, none, "week", 5, ""},
		"default by month":  {none, none, "month", 2, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, err := New(Request{From: c.from, To: c.to, Interval: c.interval}, now)
			if (err != nil) != (c.problem != "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Fatalf("got error %v, want %q", err, c.problem)
			}
			if err != nil {
				return
			}
			if series, _ := w.Series(nil); len(series) != c.buckets || w.To.Time().After(end) {
				t.Errorf("%d buckets up to %v, want %d", len(series), w.To.Time(), c.buckets)
			}
		})
	}
}

func TestAdviceNamesNoIntervalThatWouldFailToo(t *testing.T) {
	if _, err := New(Request{From: now.AddDate(-200, 0, 0), To: now, Interval: "hour"}, now); err == nil || strings.Contains(err.Error(), "interval=") {
		t.Errorf("got %v", err)
	}
}

func mustParse(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04Z07", text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestWeeksAndMonthsStartAtLocalMidnight(t *testing.T) {
	for _, zone := range []string{"UTC", "Europe/Berlin", "Pacific/Auckland", "America/St_Johns"} {
		for interval, starts := range map[string]func(time.Time) bool{
			"week":  func(day time.Time) bool { return day.Weekday() == time.Monday },
			"month": func(day time.Time) bool { return day.Day() == 1 },
		} {
			w, err := New(Request{From: now.AddDate(-3, 0, 0), To: now, Interval: interval, Zone: zone}, now)
			if err != nil {
				t.Fatal(err)
			}
			var want []clickstats.Minute
			for day := time.Date(2023, 1, 1, 0, 0, 0, 0, w.Zone); day.Before(now); day = day.AddDate(0, 0, 1) {
				if !starts(day) {
					continue
				}
				if clickstats.MinuteOf(day) <= w.From {
					want = nil
				}
				want = append(want, clickstats.MinuteOf(day))
			}
			if !slices.Equal(w.starts, want) {
				t.Errorf("by the %s in %s: got %v, want %v", interval, zone, w.starts, want)
			}
		}
	}
}

func TestPreviousPeriod(t *testing.T) {
	for name, c := range map[string]struct{ interval, from, to, wantFrom, wantTo string }{
		"whole days":           {"day", "2026-03-09 00:00+01", "2026-03-16 00:00+01", "2026-03-02 00:00+01", "2026-03-09 00:00+01"},
		"a day that goes on":   {"day", "2026-03-09 00:00+01", "2026-03-15 14:00+01", "2026-03-02 00:00+01", "2026-03-08 14:00+01"},
		"after a clock change": {"day", "2026-03-30 00:00+02", "2026-04-06 00:00+02", "2026-03-23 00:00+01", "2026-03-30 00:00+02"},
		"a month":              {"month", "2026-03-01 00:00+01", "2026-04-01 00:00+02", "2026-02-01 00:00+01", "2026-03-01 00:00+01"},
		"most of a long month": {"month", "2026-03-01 00:00+01", "2026-03-31 00:00+02", "2026-02-01 00:00+01", "2026-03-01 00:00+01"},
		"from noon to noon":    {"day", "2026-03-09 12:00+01", "2026-03-10 12:00+01", "2026-03-08 12:00+01", "2026-03-09 12:00+01"},
	} {
		w, err := New(Request{From: mustParse(t, c.from), To: mustParse(t, c.to), Interval: c.interval, Zone: "Europe/Berlin"}, now)
		if err != nil {
			t.Fatal(err)
		}
		got, err := w.Previous()
		if err != nil || !got.From.Time().Equal(mustParse(t, c.wantFrom)) || !got.To.Time().Equal(mustParse(t, c.wantTo)) || len(got.starts) != len(w.starts) {
			t.Errorf("%s: got %d buckets from %v to %v, and %v", name, len(got.starts), got.From.Time(), got.To.Time(), err)
		}
	}
}

func TestSinceTakesALongerIntervalOnlyIfNoneWasGiven(t *testing.T) {
	for _, c := range []struct {
		years       int
		asked, want string
	}{{1, "", "day"}, {10, "", "week"}, {50, "", "month"}, {1, "month", "month"}, {10, "day", ""}} {
		w, err := New(Request{From: now, Interval: c.asked}, now)
		if err != nil {
			t.Fatal(err)
		}
		first := clickstats.MinuteOf(now.AddDate(-c.years, 0, 0))
		got, err := w.Since(first)
		if c.want == "" {
			if err == nil || !strings.Contains(err.Error(), "interval=week") {
				t.Errorf("%+v: got %v", c, err)
			}
		} else if err != nil || got.Interval != c.want || got.starts[0] > first || got.starts[1] <= first || got.To != w.To {
			t.Errorf("%+v: got %s from %v, and %v", c, got.Interval, got.From.Time(), err)
		}
	}
}
