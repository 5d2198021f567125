package dynamo

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxUnmergedTotalBytes is the size at which the running total of a partition's days is merged.
const maxUnmergedTotalBytes = 256 << 10

// rewriteMark separates an hour's position from the random text that an erasure appends to it. The changed
// position fails the condition of any writer that still has the old parts in memory, whether in its cache of
// busy hours or to freeze them. The mark sorts before every character of a position, so the hour still rejects
// and accepts the same batches.
const rewriteMark = "\x01"

// batchPosition returns an hour's position without what an erasure has appended.
func batchPosition(position string) string {
	position, _, _ = strings.Cut(position, rewriteMark)
	return position
}

// takeOut takes links out of partition n of a workspace or a group. Without a transaction it can't record that
// an item has been done, so it uses Parts.Erase, which is safe to repeat.
//
// Its last write fails its condition if compaction has begun a move meanwhile, which may have copied clicks
// from before they were taken out. The caller must then start again.
func (s counters) takeOut(ctx context.Context, subject store.Subject, n uint64, links []erasedLink) error {
	pk := sharedPK(subject, n)
	sum, err := s.summaryWithoutMove(ctx, pk)
	if err != nil {
		return err
	}
	hours, err := s.hours(ctx, pk, 0, endOfTime)
	if err != nil || !slices.ContainsFunc(links, func(l erasedLink) bool { return l.mayBeIn(hours) }) {
		return err
	}
	// A partition without any item needs no summary.
	if len(hours) == 0 && sum.revision == 0 {
		return nil
	}
	if err := inParallel(ctx, len(hours), writesInFlight, func(ctx context.Context, i int) error {
		return s.takeOutOfHour(ctx, pk, hours[i], links)
	}); err != nil {
		return err
	}
	total := sum.total
	if slices.ContainsFunc(links, func(l erasedLink) bool { return l.startsBefore(sum.daysEnd) }) {
		if total, err = s.takeOutOfDays(ctx, pk, n, sum.daysEnd, links); err != nil {
			return err
		}
	}
	return s.replaceSummary(ctx, pk, sum, total, sum.daysEnd)
}

// mayBeIn also searches the workspace's hours, because a batch that failed halfway may have reached the
// workspace and not the link.
func (l erasedLink) mayBeIn(hours []hour) bool {
	return l.startsBefore(endOfTime) || slices.ContainsFunc(hours, func(h hour) bool { return l.namedIn(h.parts) })
}

func (l erasedLink) namedIn(parts clickstats.Parts) bool {
	return bytes.Contains(parts, []byte(clickstats.LinkName(l.ref)))
}

func (l erasedLink) startsBefore(m clickstats.Minute) bool {
	return len(l.days) > 0 && l.days[0].start < m || len(l.hours) > 0 && l.hours[0].Start < m
}

// takeOutOfHour reads the hour again if clicks were added to it meanwhile.
func (s counters) takeOutOfHour(ctx context.Context, pk string, h hour, links []erasedLink) error {
	for {
		err := s.rewriteHour(ctx, pk, h, links)
		if !conditionFailed(err) {
			return err
		}
		it, err := s.table.get(ctx, h.key(pk), store.Strong)
		if it == nil {
			return err
		}
		if h, err = readHour(it); err != nil {
			return err
		}
	}
}

func (s counters) rewriteHour(ctx context.Context, pk string, h hour, links []erasedLink) (err error) {
	parts, frozen := h.parts, h.frozen
	for _, l := range links {
		if parts, err = l.outOfHour(h, parts); err == nil {
			frozen, err = l.outOfHour(h, frozen)
		}
		if err != nil {
			return err
		}
	}
	if bytes.Equal(parts, h.parts) && bytes.Equal(frozen, h.frozen) {
		return nil
	}

	defer s.busy.Invalidate(h.key(pk))
	values := item{
		":old": text(h.position), ":pos": text(batchPosition(h.position) + rewriteMark + rand.Text()[:8]),
		":parts": partsList(storable(parts)), ":size": number(int64(len(parts))),
	}
	const update = "SET pos = :pos, parts = :parts, appended = :size"
	if h.At == "" {
		return s.table.update(ctx, h.key(pk), update, condition{"pos = :old AND attribute_not_exists(frozenAt)", values})
	}
	values[":at"], values[":frozen"] = text(h.At), blob(storable(frozen))
	return s.table.update(ctx, h.key(pk), update+", frozen = :frozen", condition{"pos = :old AND frozenAt = :at", values})
}

// outOfHour returns parts, which are of the workspace's hour h, without the link's clicks.
func (l erasedLink) outOfHour(h hour, parts clickstats.Parts) (_ clickstats.Parts, err error) {
	var own clickstats.Parts
	for _, o := range l.hours {
		if o.Start == h.Start && o.Shard == h.Shard {
			own = slices.Concat(o.frozen, o.parts)
		}
	}
	at := slices.IndexFunc(l.days, func(d day) bool { return d.start == h.Start.Floor(clickstats.Day) })
	if at >= 0 {
		span, err := l.days[at].parts.Span()
		if err != nil {
			return nil, err
		}
		if span.To > h.Start {
			// The link is compacted further than the workspace, so only their quarter-hours can be compared.
			if parts, err = parts.AppendByQuarter(nil); err != nil {
				return nil, err
			}
			if own, err = own.AppendByQuarter(slices.Clone(l.days[at].parts)); err != nil {
				return nil, err
			}
		}
	}
	if len(own) == 0 && !l.namedIn(parts) {
		return parts, nil
	}
	return parts.Erase(l.ref, own)
}

// takeOutOfDays returns the total of the days afterwards.
func (s counters) takeOutOfDays(ctx context.Context, pk string, n uint64, end clickstats.Minute, links []erasedLink) (total clickstats.Parts, err error) {
	for d, err := range s.remainingDays(ctx, pk, partition{summary: summary{daysEnd: end}}) {
		if err != nil {
			return nil, err
		}
		parts := d.parts
		for _, l := range links {
			if parts, err = l.outOfDay(d.start, n, parts); err != nil {
				return nil, err
			}
		}
		if !bytes.Equal(parts, d.parts) {
			if err := s.table.update(ctx, key{pk, daySK(d.start)}, "SET digest = :new", condition{
				"digest = :old", item{":old": blob(d.parts), ":new": blob(storable(parts))},
			}); err != nil {
				return nil, err
			}
		}
		if total, err = parts.AppendWithoutTime(total); err == nil {
			total, err = total.MergeIfLarger(maxUnmergedTotalBytes)
		}
		if err != nil {
			return nil, err
		}
	}
	return total.MergeIfLarger(0)
}

// outOfDay returns parts, which are of a day in the workspace's partition n, without the link's clicks.
func (l erasedLink) outOfDay(start clickstats.Minute, n uint64, parts clickstats.Parts) (_ clickstats.Parts, err error) {
	var own clickstats.Parts
	for _, d := range l.days {
		if d.start == start {
			own = append(own, d.parts...)
		}
	}
	for _, h := range l.hours {
		if h.Start.Floor(clickstats.Day) == start && h.workspacePartition() == n {
			if own, err = slices.Concat(h.frozen, h.parts).AppendByQuarter(own); err != nil {
				return nil, err
			}
		}
	}
	if len(own) == 0 {
		return parts, nil
	}
	return parts.Erase(l.ref, own)
}

// workspacePartition returns the partition in which the workspace counted the clicks of a link's hour.
func (h hour) workspacePartition() uint64 {
	if h.Shard == restoredShard {
		return 0
	}
	return workspacePartition(h.Shard)
}
