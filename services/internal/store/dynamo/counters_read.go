package dynamo

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	readsInFlight = 32
	// linksPerRead limits how many links' items are in memory at once.
	linksPerRead = 400
)

// partition holds some hours and days of one partition, and the summary that was current when they were read.
type partition struct {
	pk      string
	summary summary
	hours   []hour
	days    []day
}

func (s counters) Read(ctx context.Context, subject store.Subject, q clickstats.Query) (*clickstats.Report, error) {
	b := clickstats.NewBuilder(q)
	collectors := map[string]clickstats.Collector{}
	domain, isDomain := subject.Group.Domain()
	if isDomain {
		for _, pk := range partitionsOf(store.Subject{Workspace: subject.Workspace}) {
			collectors[pk] = b.OnlyDomain(domain)
		}
	}
	if !isDomain || domain != "" {
		for _, pk := range partitionsOf(subject) {
			collectors[pk] = b
		}
	}
	partitions, err := s.readSpan(ctx, slices.Sorted(maps.Keys(collectors)), q)
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		if err := p.addTo(collectors[p.pk]); err != nil {
			return nil, err
		}
	}
	return b.Report()
}

func (s counters) ReadLinks(ctx context.Context, refs []link.Ref, q clickstats.ListQuery) (clickstats.ListReport, error) {
	b := clickstats.NewListBuilder(q, len(refs))
	indexes := map[string][]int{}
	for i, pk := range linkPKs(refs) {
		indexes[pk] = append(indexes[pk], i)
	}
	for pks := range slices.Chunk(slices.Sorted(maps.Keys(indexes)), linksPerRead) {
		partitions, err := s.readSpan(ctx, pks, q.Query)
		if err != nil {
			return clickstats.ListReport{}, err
		}
		for _, p := range partitions {
			for _, i := range indexes[p.pk] {
				if err := p.addTo(b.Link(i)); err != nil {
					return clickstats.ListReport{}, err
				}
			}
		}
	}
	return b.Report(), nil
}

// readSpan reads the items that answer q. The partition keys must be distinct.
func (s counters) readSpan(ctx context.Context, pks []string, q clickstats.Query) ([]partition, error) {
	from, to := max(q.From, 0), min(q.To, endOfTime)
	return s.atOneRevision(ctx, pks, func(ctx context.Context, pk string, p *partition, daysEnd clickstats.Minute) (err error) {
		first, end := from, to
		if q.AllTime {
			first, end = 0, endOfTime
		} else if from < daysEnd {
			first, end = from.Floor(clickstats.Day), max(to, min((to-1).Floor(clickstats.Day)+clickstats.Day, daysEnd))
		}
		// Read the hours before the days. If the day turns out not to include the move yet, then the hours
		// still had the moved clicks when they were read.
		if p.hours, err = s.hours(ctx, pk, first, end); err == nil {
			p.days, err = s.days(ctx, pk, from, min(to, p.summary.daysEnd))
		}
		return err
	})
}

// addTo passes on each click once, even during a move.
func (p *partition) addTo(c clickstats.Collector) error {
	err := c.AddTotal(p.summary.total)
	for _, d := range p.days {
		err = errors.Join(err, c.AddPeriod(d.parts))
	}
	moveIfInDays := p.summary.moveIfInDays(p.days)
	for _, h := range p.hours {
		err = errors.Join(err, c.AddPeriod(moveIfInDays.remainingParts(h)), c.AddTotal(p.summary.move.remainingParts(h)))
	}
	return err
}

// Totals reads only summaries and hours, so its cost does not grow with the number of days.
func (s counters) Totals(ctx context.Context, refs []link.Ref) ([]clickstats.Counts, error) {
	pks := linkPKs(refs)
	distinct := slices.Compact(slices.Sorted(slices.Values(pks)))
	counted := make([]clickstats.Counts, len(distinct))
	countsOf := func(pk string) *clickstats.Counts {
		at, _ := slices.BinarySearch(distinct, pk)
		return &counted[at]
	}
	if _, err := s.atOneRevision(ctx, distinct, func(ctx context.Context, pk string, p *partition, _ clickstats.Minute) error {
		hours, err := s.hours(ctx, pk, 0, endOfTime)
		if err != nil {
			return err
		}
		all := slices.Clone(p.summary.total)
		for _, h := range hours {
			all = append(all, p.summary.move.remainingParts(h)...)
		}
		*countsOf(pk), err = all.Counts()
		return err
	}); err != nil {
		return nil, err
	}
	totals := make([]clickstats.Counts, len(refs))
	for i, pk := range pks {
		totals[i] = *countsOf(pk)
	}
	return totals, nil
}

// partitionReader fills in p, whose summary is already set. None of the partitions being read has a day after
// daysEnd.
type partitionReader func(ctx context.Context, pk string, p *partition, daysEnd clickstats.Minute) error

// atOneRevision calls read for each partition. A Query is not a snapshot, so it reads a partition again if a
// move began in it during the read. In the result, each partition's summary therefore describes any move that
// the read can have seen.
func (s counters) atOneRevision(ctx context.Context, pks []string, read partitionReader) ([]partition, error) {
	before, err := s.summaries(ctx, pks)
	if err != nil {
		return nil, err
	}
	var (
		consistent []partition
		daysEnd    clickstats.Minute
	)
	for len(pks) > 0 {
		for _, sum := range before {
			daysEnd = max(daysEnd, sum.daysEnd)
		}
		partitions := make([]partition, len(pks))
		g, gctx := errgroup.WithContext(ctx)
		g.SetLimit(readsInFlight)
		for i, pk := range pks {
			partitions[i] = partition{pk: pk, summary: before[pk]}
			g.Go(panics.Guard(func() error { return read(gctx, pk, &partitions[i], daysEnd) }))
		}
		if err := g.Wait(); err != nil {
			return nil, err
		}
		after, err := s.summaries(ctx, pks)
		if err != nil {
			return nil, err
		}
		var again []string
		for i, pk := range pks {
			if after[pk].revision == before[pk].revision {
				consistent = append(consistent, partitions[i])
			} else {
				again = append(again, pk)
			}
		}
		pks, before = again, after
	}
	return consistent, nil
}
