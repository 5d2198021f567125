package analytics

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/time/rate"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/conversions"
	"github.com/kurz-links/kurz/services/analytics/internal/splittest"
	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// conversionsTimeout is the longest that the clicks of a reply wait for its conversions.
const conversionsTimeout = 2 * time.Second

// conversionStats adds conversions to stats. A nil one adds nothing.
type conversionStats struct {
	store   *conversions.Store
	log     *slog.Logger
	warning rate.Sometimes
}

func newConversionStats(store *conversions.Store, log *slog.Logger) *conversionStats {
	return &conversionStats{store: store, log: log, warning: rate.Sometimes{Interval: time.Minute}}
}

// start reads q's conversions while the caller reads its clicks. The function that it returns waits for them, and
// adds them to stats that have their clicks. lackClicks says that some of those could not be read.
func (c *conversionStats) start(ctx context.Context, q question) (addTo func(stats *kurzv1.Stats, lackClicks bool)) {
	if c == nil {
		return func(*kurzv1.Stats, bool) {}
	}
	span := q.window.Span
	if q.window.allTime {
		span = clickstats.Span{To: math.MaxInt64}
	}
	var answer conversions.Answer
	done := make(chan error, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, conversionsTimeout)
		defer cancel()
		var err error
		answer, err = c.store.Sum(ctx, conversions.Question{Links: q.links.Links, Filter: q.filter, Span: span})
		done <- err
	}()
	return func(stats *kurzv1.Stats, lackClicks bool) {
		if err := <-done; err != nil {
			if ctx.Err() == nil {
				c.warning.Do(func() { c.log.WarnContext(ctx, "stats are answered without their conversions", "error", err) })
			}
			noteGaps(stats, "Conversions could not be read just now, so these figures have none. Ask again in a moment.")
			return
		}
		if answer.CompleteFrom > span.From {
			noteGaps(stats, fmt.Sprintf("Stats cover the latest %d million conversions of a workspace at most, so some are missing for clicks before %s.",
				conversions.MaxRows/1_000_000, answer.CompleteFrom.Time().Format(time.RFC3339)))
		}
		renderConversions(stats, answer.Sums, q.links.Kind == clickquery.OneLink)
		if lackClicks && stats.GetConversions() > 0 {
			withholdVerdict(stats)
		}
	}
}

// withholdVerdict is for stats that lack some clicks. They still have those clicks' conversions, which are stored apart.
func withholdVerdict(stats *kurzv1.Stats) {
	noteGaps(stats, "Conversions include those of the clicks that are missing here, so their rates may be too high.")
	if test := stats.GetSplitTest(); test != nil {
		test.Winner, test.Verdict = "", "The variants are not compared, because some of their clicks are missing here."
	}
}

// tally adds up conversions.
type tally struct {
	conversions, convertedClicks int64
	amounts                      map[string]int64
}

func (t tally) plus(s conversions.Sum) tally {
	t.conversions, t.convertedClicks = t.conversions+s.Conversions, t.convertedClicks+s.ConvertedClicks
	if s.Amount > 0 {
		if t.amounts == nil {
			t.amounts = map[string]int64{}
		}
		t.amounts[s.Currency] += s.Amount
	}
	return t
}

func (t tally) revenue() (revenue []*kurzv1.Revenue) {
	for _, currency := range slices.Sorted(maps.Keys(t.amounts)) {
		revenue = append(revenue, &kurzv1.Revenue{Currency: currency, Amount: t.amounts[currency]})
	}
	return revenue
}

func renderConversions(stats *kurzv1.Stats, sums []conversions.Sum, oneLink bool) {
	var total tally
	byVariant := map[uint32]tally{}
	for _, s := range sums {
		total, byVariant[s.Variant] = total.plus(s), byVariant[s.Variant].plus(s)
	}
	served := stats.GetClicks()
	// Only the clicks of all time, whose breakdowns have no window, include imported ones.
	if stats.GetBreakdownsFrom() == nil {
		served -= stats.GetImportedClicks()
	}
	stats.Conversions, stats.ConvertedClicks, stats.Revenue = total.conversions, total.convertedClicks, total.revenue()
	stats.ConversionRate = splittest.NewSample(served, total.convertedClicks).Rate()
	stats.ConversionNames = renderConversionNames(sums)
	if oneLink || total.conversions > 0 {
		stats.SplitTest = renderSplitTest(stats.GetVariants(), byVariant, oneLink)
	}
}

func renderConversionNames(sums []conversions.Sum) (lines []*kurzv1.NamedConversions) {
	counts := map[string]int64{}
	for _, s := range sums {
		counts[s.Name] += s.Conversions
	}
	// A conversion may itself be called "other". It is added to that line, so that no name is listed twice.
	delete(counts, clickquery.Other)
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	names = append(names[:min(len(names), maxShares)], clickquery.Other)
	byName := make(map[string]tally, len(names))
	for _, name := range names {
		byName[name] = tally{}
	}
	for _, s := range sums {
		if _, listed := byName[s.Name]; !listed {
			s.Name = clickquery.Other
		}
		byName[s.Name] = byName[s.Name].plus(s)
	}
	for _, name := range names {
		if t := byName[name]; t.conversions > 0 {
			lines = append(lines, &kurzv1.NamedConversions{Name: name, Conversions: t.conversions, Revenue: t.revenue()})
		}
	}
	return lines
}

// renderSplitTest takes the variants' names from their clicks, because a conversion has only a digest.
func renderSplitTest(variants []*kurzv1.Share, byVariant map[uint32]tally, oneLink bool) *kurzv1.SplitTest {
	test := &kurzv1.SplitTest{}
	var samples []splittest.Sample
	for _, v := range variants {
		if v.GetName() == clickquery.Unknown || v.GetName() == clickquery.Other {
			continue
		}
		t := byVariant[clickid.Digest(clickstats.Variant, v.GetName())]
		sample := splittest.NewSample(v.GetClicks(), t.convertedClicks)
		low, high := sample.Interval()
		samples = append(samples, sample)
		test.Variants = append(test.Variants, &kurzv1.VariantConversions{
			Name: v.GetName(), Clicks: sample.Clicks, Conversions: t.conversions, ConvertedClicks: t.convertedClicks,
			ConversionRate: sample.Rate(), RateLow: low, RateHigh: high, Revenue: t.revenue(),
		})
	}
	switch winner, outcome := splittest.Winner(samples); {
	case len(samples) == 0:
		return nil
	case !oneLink:
		test.Verdict = "These variants may belong to different links, so they are not compared. One link's stats say whether it has a winner."
	case outcome == splittest.TooFewClicks:
		test.Verdict = fmt.Sprintf("No winner yet: it takes two or more variants, each with at least %d clicks.", splittest.MinClicks)
	case outcome == splittest.Undecided:
		test.Verdict = "No winner yet: the differences could be chance."
	default:
		test.Winner, test.Verdict = test.GetVariants()[winner].GetName(), "There is a winner: it converts better than every other variant, at 95% confidence."
	}
	return test
}
