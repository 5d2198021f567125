package clickstats

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// referred returns the parts of one click from each referrer, by a visitor of that name's own.
func referred(minute uint32, referrers ...string) Parts {
	var (
		names  Names
		points []Point
	)
	for _, name := range referrers {
		label := names.Label(name)
		points = append(points, Point{Minute: minute, Visitor: uint32(label), Labels: [dimensions]Label{Referrer: label}})
	}
	return encode(points, &names)
}

func reportOf(t *testing.T, span Span, parts Parts) *Report {
	t.Helper()
	b := NewBuilder(Query{Span: span})
	must(t, b.AddPeriod(parts))
	report, err := b.Report()
	must(t, err)
	return report
}

func TestVisitorsAreExactWhenFewAndCloseWhenMany(t *testing.T) {
	for _, n := range []int{0, 1, 17, maxExact, maxExact + 1, 20_000, 80_000, 3_000_000} {
		random := rand.New(rand.NewPCG(1, uint64(n)))
		// Each visitor is in two of three sketches.
		var parts [3]sketch
		for i := range n {
			hash := random.Uint32()
			parts[i%3].add(hash)
			parts[(i+1)%3].add(hash)
		}
		var all sketch
		for i := range parts {
			all.mergeFrom(&reader{rest: parts[i].appendTo(nil)})
		}
		if off := math.Abs(float64(all.estimate()) - float64(n)); off > 0.02*float64(n) || n <= maxExact && off != 0 {
			t.Errorf("%d visitors count as %d", n, all.estimate())
		}
	}
}

func TestHeavyNamesOutlastAFloodInBoundedSpace(t *testing.T) {
	var (
		stored Parts
		total  int64
	)
	add := func(referrers ...string) {
		var err error
		stored, err = append(stored, referred(0, referrers...)...).MergeIfLarger(0)
		must(t, err)
		if total += int64(len(referrers)); len(stored) > 40<<10 {
			t.Fatalf("%d clicks take %d bytes", total, len(stored))
		}
	}
	add(slices.Repeat([]string{"early"}, 100)...)
	for i := range 300 {
		add(slices.Repeat([]string{fmt.Sprint("settled", i)}, 5)...)
	}
	for round := range 100 {
		flood := make([]string, 500)
		for i := range flood {
			flood[i] = fmt.Sprint(round, strings.Repeat("-", i%240), i)
		}
		add(flood...)
	}
	for i := range 400 {
		add(fmt.Sprint("once", i), "late")
	}

	named, other, unnamed := reportOf(t, Span{0, 1}, stored).Audience.Shares(Referrer)
	if named[0].Name != "late" || named[0].Clicks < 390 || named[0].Clicks > 400 || named[1] != (Share{"early", 100}) {
		t.Errorf("the top referrers are %v", named[:3])
	}
	for _, s := range named {
		other += s.Clicks
	}
	if other != total || unnamed != 0 {
		t.Errorf("%d clicks break down into %d, and %d unnamed", total, other, unnamed)
	}
}

func TestCoverWidensOnlyToPartsWithAClickInIt(t *testing.T) {
	merged := func(minutes ...uint32) (parts Parts) {
		for _, m := range minutes {
			parts = append(parts, referred(m, "a")...)
		}
		parts, err := parts.MergeIfLarger(0)
		must(t, err)
		return parts
	}
	stored := slices.Concat(merged(2, 12), merged(10, 20), merged(30, 50))
	for _, c := range []struct {
		asked, covers Span
		clicks        int64
	}{{Span{15, 25}, Span{2, 25}, 4}, {Span{35, 45}, Span{35, 45}, 0}, {Span{25, 31}, Span{25, 51}, 2}} {
		if r := reportOf(t, c.asked, stored); r.Covers != c.covers || r.Audience.Counts.Clicks != c.clicks {
			t.Errorf("%v: covers %v with %d clicks", c.asked, r.Covers, r.Audience.Counts.Clicks)
		}
	}
}

func TestReportsMergeAfterEncoding(t *testing.T) {
	here := reportOf(t, Span{-5, 60}, referred(1, "a", "b"))
	there, err := DecodeReport(reportOf(t, Span{-5, 60}, slices.Concat(referred(1, "a"), referred(2, "a", "b", "c"))).Encode())
	must(t, err)
	here.Merge(there)
	named, _, _ := here.Audience.Shares(Referrer)
	if !slices.Equal(named, []Share{{"a", 3}, {"b", 2}, {"c", 1}}) || here.Audience.Visitors() != 3 || here.Covers != (Span{-5, 60}) ||
		!slices.Equal(here.Buckets, []Bucket{{1, Counts{Clicks: 3}}, {2, Counts{Clicks: 3}}}) {
		t.Errorf("got %v, %d visitors and %v in %v", named, here.Audience.Visitors(), here.Buckets, here.Covers)
	}
}

func TestCutPartsAreAnError(t *testing.T) {
	whole := referred(1, "a", "b")
	for n := 1; n < len(whole); n++ {
		// The second is cut inside a part whose length is right.
		for _, parts := range []Parts{whole[:n], append(Parts{byte(n - 1)}, whole[1:n]...)} {
			if err := NewBuilder(Query{Span: Span{0, 9}}).AddPeriod(parts); !errors.Is(err, envelope.ErrDamaged) {
				t.Errorf("%d bytes: got %v", n, err)
			}
		}
	}
}
