package splittest

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestIntervalsAreWilsons(t *testing.T) {
	for s, want := range map[Sample][2]float64{
		{263, 81}: {0.2553, 0.3662}, {148, 15}: {0.0624, 0.1605}, {20, 0}: {0, 0.1611}, {29, 29}: {0.8830, 1}, {0, 0}: {0, 1},
	} {
		if low, high := s.Interval(); math.Abs(low-want[0]) > 1e-4 || math.Abs(high-want[1]) > 1e-4 {
			t.Errorf("%+v: %f to %f, want %v", s, low, high, want)
		}
	}
}

func TestTheChanceOfALeadIsExact(t *testing.T) {
	// Of the 70 ways to put 4 conversions among 8 clicks, 17 put at least 3 among the first 4.
	if got := chanceOfLead(Sample{4, 3}, Sample{4, 1}); math.Abs(got-17.0/70) > 1e-12 {
		t.Errorf("got %f", got)
	}
}

func TestAWinnerBeatsEveryOtherVariant(t *testing.T) {
	for _, c := range []struct {
		variants []Sample
		winner   int
		outcome  Outcome
	}{
		{[]Sample{{1000, 900}}, 0, TooFewClicks},
		{[]Sample{{29, 29}, {1000, 0}}, 0, TooFewClicks},
		{[]Sample{{100, 0}, {100, 0}}, 0, Undecided},
		{[]Sample{{30, 4}, {30, 0}}, 0, Undecided},
		{[]Sample{{1000, 50}, {1000, 75}}, 1, Decided},
		{[]Sample{{1000, 50}, {1000, 75}, {1000, 50}}, 0, Undecided},
		{[]Sample{{1000, 10}, {1000, 100}, {1000, 95}}, 0, Undecided},
		{[]Sample{{1000, 10}, {1000, 50}, {1000, 100}}, 2, Decided},
		{[]Sample{{1e9, 1e7 + 20_000}, {1e9, 1e7}}, 0, Decided},
	} {
		if winner, outcome := Winner(c.variants); winner != c.winner || outcome != c.outcome {
			t.Errorf("%v: got %d and outcome %d", c.variants, winner, outcome)
		}
	}
}

func TestEqualVariantsSeldomHaveAWinner(t *testing.T) {
	const splits = 2000
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{2, 3, 6} {
		winners := 0
		for range splits {
			variants := make([]Sample, count)
			for i := range variants {
				for range 40 + 100*i {
					variants[i].Clicks++
					variants[i].Converted += int64(random.IntN(5) / 4)
				}
			}
			if _, outcome := Winner(variants); outcome == Decided {
				winners++
			}
		}
		if winners > splits*significance {
			t.Errorf("%d of %d splits among %d equal variants have a winner", winners, splits, count)
		}
	}
}
