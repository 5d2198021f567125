package embedded

import (
	"context"
	"errors"
	"math"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// linksPerView is how many links are read under one lock of the view, which holds up counting.
	linksPerView   = 13
	maxListReaders = 4

	// A link is counted by subtracting from its total if the span has minDifferenceSpan or more, its periods in
	// the span have over maxFewPartsBytes, and at most maxOutsidePeriods reach beyond the span.
	minDifferenceSpan = 3 * clickstats.Day
	maxFewPartsBytes  = 4 << 10
	maxOutsidePeriods = 8
)

var errTooMuch = errors.New("there is too much to read this way")

func (c *counters) ReadLinks(ctx context.Context, refs []link.Ref, q clickstats.ListQuery) (clickstats.ListReport, error) {
	lists := make([]clickstats.ListReport, min(1+len(refs)/linksPerView, runtime.GOMAXPROCS(0), maxListReaders))
	g, ctx := errgroup.WithContext(ctx)
	for reader := range lists {
		g.Go(panics.Guard(func() error {
			b := clickstats.NewListBuilder(q, len(refs))
			for first := reader * linksPerView; first < len(refs); first += len(lists) * linksPerView {
				if err := c.withView(ctx, func(v *countersView) (err error) {
					for i := first; i < min(first+linksPerView, len(refs)) && err == nil; i++ {
						err = v.collectLink(b, i, store.Subject{Link: refs[i]}, q)
					}
					return err
				}); err != nil {
					return err
				}
			}
			lists[reader] = b.Report()
			return nil
		}))
	}
	if err := g.Wait(); err != nil {
		return clickstats.ListReport{}, err
	}
	for _, other := range lists[1:] {
		lists[0].Merge(other)
	}
	return lists[0], nil
}

// collectLink gives b the parts of its link i.
func (v *countersView) collectLink(b *clickstats.ListBuilder, i int, s store.Subject, q clickstats.ListQuery) error {
	own := source{s, b.Link(i)}
	if !q.CountsOnly || q.AllTime || q.To < q.From+minDifferenceSpan {
		return v.collect(q.Query, own)
	}
	var few fewParts
	err := v.collectStored(q.Query, source{s, &few})
	if err == nil {
		err = own.to.AddPeriod(few.parts)
	} else if errors.Is(err, errTooMuch) {
		// A busy link's periods are large, and most of them are usually in the span.
		var outside clickstats.Parts
		if outside, err = v.periodsOutside(s, q.Span); err == nil {
			err = v.readTotal(s, func(total clickstats.Parts) error { return b.AddDifference(i, total, outside) })
		} else if errors.Is(err, errTooMuch) {
			err = v.collectStored(q.Query, own)
		}
	}
	if err != nil {
		return err
	}
	return v.collectPending(own)
}

// fewParts collects periods, up to maxFewPartsBytes.
type fewParts struct{ parts clickstats.Parts }

func (f *fewParts) AddTotal(clickstats.Parts) error { return nil }

func (f *fewParts) AddPeriod(parts clickstats.Parts) error {
	if len(f.parts)+len(parts) > maxFewPartsBytes {
		return errTooMuch
	}
	f.parts = append(f.parts, parts...)
	return nil
}

// periodsOutside returns the parts of a subject's periods that reach beyond span, which is over a day long.
func (v *countersView) periodsOutside(s store.Subject, span clickstats.Span) (outside clickstats.Parts, err error) {
	periods := 0
	add := func(_ clickstats.Minute, parts clickstats.Parts) error {
		if periods++; periods > maxOutsidePeriods {
			return errTooMuch
		}
		outside = append(outside, parts...)
		return nil
	}
	for _, p := range []struct {
		prefix byte
		length clickstats.Minute
	}{{dayPrefix, clickstats.Day}, {hourPrefix, clickstats.Hour}} {
		for _, starts := range []clickstats.Span{{To: span.From}, {From: span.To.Floor(p.length), To: math.MaxInt64}} {
			if err := v.scanPeriods(p.prefix, s, starts, add); err != nil {
				return nil, err
			}
		}
	}
	return outside, nil
}
