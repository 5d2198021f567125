// Package splittest has the statistics of an A/B split: how sure a variant's rate is, and whether one is the best.
package splittest

import (
	"cmp"
	"math"
	"slices"
)

const (
	// MinClicks is how many clicks each variant needs before there can be a winner. A visitor keeps their variant,
	// so fewer may well be the clicks of a handful of people.
	MinClicks = 30

	significance = 0.05
	// z is the normal quantile of a two-sided interval at that significance.
	z = 1.959963984540054
)

// Sample is some clicks, and how many of them converted.
type Sample struct{ Clicks, Converted int64 }

// NewSample allows for conversions whose clicks have not been counted yet.
func NewSample(clicks, converted int64) Sample {
	return Sample{Clicks: max(clicks, converted), Converted: converted}
}

// Rate is 0 without clicks.
func (s Sample) Rate() float64 { return float64(s.Converted) / float64(max(s.Clicks, 1)) }

// Interval returns Wilson's 95% confidence interval of the rate.
func (s Sample) Interval() (low, high float64) {
	n, p := float64(s.Clicks), s.Rate()
	centre, reach := n*p+z*z/2, z*math.Sqrt(n*p*(1-p)+z*z/4)
	// Rounding must not move an end past the rate, or out of the range.
	return min(p, max(0, (centre-reach)/(n+z*z))), max(p, min(1, (centre+reach)/(n+z*z)))
}

// Outcome says whether a split has a winner.
type Outcome int

// The outcomes.
const (
	TooFewClicks Outcome = iota
	Undecided
	Decided
)

// Winner returns the index of the variant with the best rate, if that is Decided. It must beat each of the others in
// Fisher's exact test. The significance is divided among all ordered pairs of variants, since any of them could have
// come out ahead. So if no variant is really better, one look finds a winner at most one time in twenty.
func Winner(variants []Sample) (int, Outcome) {
	if len(variants) < 2 || slices.ContainsFunc(variants, func(s Sample) bool { return s.Clicks < MinClicks }) {
		return 0, TooFewClicks
	}
	best := slices.Index(variants, slices.MaxFunc(variants, func(a, b Sample) int { return cmp.Compare(a.Rate(), b.Rate()) }))
	limit := significance / float64(len(variants)*(len(variants)-1))
	for i, other := range variants {
		if i != best && chanceOfLead(variants[best], other) > limit {
			return 0, Undecided
		}
	}
	return best, Decided
}

// chanceOfLead returns the probability that a gets at least its share of the conversions of a and b, if both convert
// equally well. That is the upper tail of a hypergeometric distribution. a's rate must be at least b's, so that the
// terms soon shrink.
func chanceOfLead(a, b Sample) float64 {
	converted := a.Converted + b.Converted
	all := logChoose(a.Clicks+b.Clicks, converted)
	var sum float64
	for inA := a.Converted; inA <= min(a.Clicks, converted); inA++ {
		term := math.Exp(logChoose(a.Clicks, inA) + logChoose(b.Clicks, converted-inA) - all)
		sum += term
		if term <= sum*1e-12 {
			break
		}
	}
	return sum
}

func logChoose(n, k int64) float64 {
	logFactorial := func(x int64) float64 {
		result, _ := math.Lgamma(float64(x + 1))
		return result
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}
