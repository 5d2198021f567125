package rawclicks

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

func clickOn(code string, at time.Time) []click.Click {
	return []click.Click{{At: at.UnixMilli(), Workspace: "w1", Link: link.Ref{Code: code}}}
}

func oneLink(code string) Query {
	return Query{Links: clickquery.Links{Kind: clickquery.OneLink, Workspace: "w1", Refs: []link.Ref{{Code: code}}}, To: math.MaxInt64}
}

// answers checks how many clicks q has, and that there is one gap that has the text, or none if it is empty.
func (r *region) answers(t *testing.T, q Query, clicks int64, gap string) {
	t.Helper()
	tally, coverage, err := r.Tally(t.Context(), q)
	check(t, err)
	counts := tally.Report(clickstats.Span{}).Audience.Counts
	if counts.Clicks+counts.Bots != clicks || len(coverage.Gaps) != min(len(gap), 1) || gap != "" && !strings.Contains(coverage.Gaps[0], gap) {
		t.Errorf("got %+v with the gaps %q; want %d clicks and %q", counts, coverage.Gaps, clicks, gap)
	}
}

// The clicks fall on few milliseconds, and many are exactly alike. They move to files between the pages.
func TestPagesHaveEachClickOfAllRegionsOnce(t *testing.T) {
	for _, maxRows := range []int64{math.MaxInt64, 1} {
		random, regions := rand.New(rand.NewPCG(16, 2)), []*region{newRegion(t, "north"), newRegion(t, "south")}
		var want, got []string
		for _, r := range regions {
			r.opts.MaxRows = maxRows
			var clicks []click.Click
			for range 150 {
				at, code := midnight.AddDate(0, 0, -random.IntN(4)).Add(time.Duration(random.IntN(2))*time.Millisecond), pick(random, "a", "a", "b")
				clicks, want = append(clicks, clickOn(code, at)...), append(want, fmt.Sprint(at.UnixMilli(), code, r.name))
			}
			r.stage(t, clicks[:100])
			r.flush(t)
			r.stage(t, clicks[100:])
		}
		const size = 7
		last := int64(math.MaxInt64)
		for start := new(Before(math.MaxInt64)); start != nil && len(got) <= len(want); {
			var pages []Page
			for _, r := range regions {
				page, _, err := r.List(t.Context(), allOfW1, *start, size+1)
				check(t, err)
				pages = append(pages, page)
			}
			var entries []Entry
			entries, start = Join(pages, *start, size)
			for _, e := range entries {
				if e.At > last {
					t.Fatalf("a click of %d follows one of %d", e.At, last)
				}
				last, got = e.At, append(got, fmt.Sprint(e.Click.GetTime().AsTime().UnixMilli(), e.Click.GetCode(), e.Click.GetRegion()))
			}
			if len(got) > 20 {
				pick(random, regions...).flush(t)
			}
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("with a limit of %d rows, the pages have\n%q, want\n%q", maxRows, got, want)
		}
	}
}

func TestTooMuchWorkIsRefusedAndANarrowerQuestionIsNot(t *testing.T) {
	r := newRegion(t, "north")
	r.stage(t, slices.Concat(clickOn("a", midnight), clickOn("b", midnight.AddDate(0, 0, -1))))
	r.flush(t)
	r.opts.MaxRows = 1
	if _, _, err := r.Tally(t.Context(), allOfW1); !errors.As(err, new(TooMuchWorkError)) {
		t.Errorf("the error is %v", err)
	}
	r.answers(t, oneLink("a"), 1, "")
	r.answers(t, Query{Links: allOfW1.Links, To: midnight.UnixMilli()}, 1, "")
}

func TestErasedClicksAreHiddenWhileTheyAreStillStored(t *testing.T) {
	r := newRegion(t, "north")
	both := slices.Concat(clickOn("kept", midnight), clickOn("purged", midnight))
	r.stage(t, both)
	r.flush(t)
	r.stage(t, both)
	other := erasures.NewLog(erasures.Options{State: r.stores.State, Log: quiet})
	check(t, other.Add(t.Context(), erasures.Erasure{Workspace: "w1", Links: []link.Ref{{Code: "purged"}}}))
	r.answers(t, allOfW1, 2, "")
}

func TestAnswerIsPartialOnlyIfItsOwnClicksAreMissing(t *testing.T) {
	r, now := newRegion(t, "north"), time.Now()
	archived := func(code string) {
		r.stage(t, clickOn(code, time.Now()))
		r.count(t, clickOn(code, time.Now()))
	}
	r.count(t, clickOn("early", now.Add(-time.Hour)))
	archived("late")
	r.answers(t, allOfW1, 1, "before")
	r.answers(t, oneLink("early"), 0, "--archive")
	r.answers(t, oneLink("late"), 1, "")
	r.answers(t, Query{Links: allOfW1.Links, From: now.Add(-30 * time.Minute).UnixMilli(), To: math.MaxInt64}, 1, "")

	unarchived := clickOn("between", time.Now())
	check(t, archive.NewGapLog(r.stores.State).LeaveOut(t.Context(), unarchived, archive.DiskFull))
	r.count(t, unarchived)
	archived("late")
	r.answers(t, oneLink("late"), 2, "")
	if _, coverage, err := r.Tally(t.Context(), oneLink("between")); err != nil || !strings.Contains(strings.Join(coverage.Gaps, " "), "nearly full") {
		t.Errorf("the gaps are %q, error %v", coverage.Gaps, err)
	}
}

func TestDamagedFileMakesAnAnswerPartial(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"in the footer": func(data []byte) []byte { return data[:len(data)-1] },
		"in a page":     func(data []byte) []byte { return slices.Concat(data[:4], make([]byte, 40), data[44:]) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRegion(t, "north")
			r.stage(t, slices.Concat(clickOn("a", midnight), clickOn("b", midnight.AddDate(0, 0, -1))))
			r.flush(t)
			paths, err := filepath.Glob(filepath.Join(r.dir, "*", "*.parquet"))
			check(t, err)
			data, err := os.ReadFile(paths[0])
			check(t, errors.Join(err, os.WriteFile(paths[0], damage(data), 0o600)))
			r.answers(t, allOfW1, 1, "can't be read")

			var reported []string
			check(t, archive.Check(t.Context(), r.dir, func(path string, _ error) { reported = append(reported, path) }))
			if !slices.Equal(reported, paths[:1]) {
				t.Errorf("a check reports %q", reported)
			}
		})
	}
}

// A lifecycle rule, a person, or another region that shares the location may delete days, and records no gap.
func TestDaysThatOthersDeleteMakeAnAnswerPartial(t *testing.T) {
	r, now := newRegion(t, "north"), time.Now()
	// The archive begins with the files that it finds, so its coverage starts three days ago.
	earlier := newRegion(t, "north")
	earlier.stage(t, clickOn("first", now.AddDate(0, 0, -3)))
	earlier.flush(t)
	r.dir = earlier.dir
	r.start(t)
	tomorrow := now.AddDate(0, 0, 1)
	bot := clickOn("bot", tomorrow)
	bot[0].Agent = "Twitterbot/1.0"
	for _, clicks := range [][]click.Click{clickOn("old", tomorrow), bot, clickOn("new", now.AddDate(0, 0, 2))} {
		r.stage(t, clicks)
		r.count(t, clicks)
	}
	r.flush(t)
	r.answers(t, allOfW1, 4, "")

	days, err := filepath.Glob(filepath.Join(r.dir, "day=*"))
	check(t, errors.Join(err, os.RemoveAll(days[0]), os.RemoveAll(days[1])))
	r.answers(t, allOfW1, 1, "deleted")
	r.answers(t, oneLink("new"), 1, "")
	r.answers(t, oneLink("bot"), 0, "")
}

// An archive from the first release may lack any click, so checking it means reading it.
func TestLaterPagesCheckOnlyTheirOwnPartOfAnArchiveWithNoHistory(t *testing.T) {
	r, earlier := newRegion(t, "north"), newRegion(t, "north")
	for day := range 6 {
		clicks := clickOn("a", midnight.AddDate(0, 0, day))
		if r.count(t, clicks); day != 1 {
			earlier.stage(t, clicks)
		}
	}
	earlier.flush(t)
	r.dir = earlier.dir
	r.start(t)
	var partial []bool
	for start := new(Before(math.MaxInt64)); start != nil; {
		page, coverage, err := r.List(t.Context(), oneLink("a"), *start, 2)
		check(t, err)
		_, start = Join([]Page{page}, *start, 1)
		partial = append(partial, len(coverage.Gaps) > 0)
	}
	if want := []bool{true, false, false, true, false}; !slices.Equal(partial, want) {
		t.Errorf("the pages are partial: %v, want %v", partial, want)
	}
}

// BenchmarkArchiveAClick stages clicks and writes them to files.
func BenchmarkArchiveAClick(b *testing.B) {
	r, clicks := newRegion(b, "north"), randomClicks(rand.New(rand.NewPCG(16, 3)), 50_000)
	for i := range clicks {
		clicks[i].At, clicks[i].Visitor = midnight.UnixMilli()+int64(i/100), rand.Uint64()
	}
	for b.Loop() {
		for range 4 {
			r.stage(b, clicks)
		}
		r.flush(b)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(4*len(clicks)*b.N), "ns/click")
}
