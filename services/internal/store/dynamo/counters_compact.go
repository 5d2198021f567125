package dynamo

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxMoveHours keeps a move under 100 KB, even with the longest shard names and positions.
const maxMoveHours = 32

// Compact moves settled hours into days. It also finishes any move that another call left unfinished.
func (s counters) Compact(ctx context.Context, subject store.Subject, before clickstats.Minute) error {
	if before = min(before, endOfTime).Floor(clickstats.Hour); before <= 0 {
		return nil
	}
	for _, pk := range partitionsOf(subject) {
		due, err := s.compactionDue(ctx, pk, before)
		if due {
			err = untilConditionsHold(func() error { return s.compact(ctx, pk, before) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compactionDue reports whether a partition has an unfinished move or an hour to compact. It needs only one
// query, because the summary sorts just before the oldest hour.
func (s counters) compactionDue(ctx context.Context, pk string, before clickstats.Minute) (bool, error) {
	for it, err := range s.table.between(ctx, pk, summarySK, afterHour(before-1)) {
		if err != nil {
			return false, err
		}
		if f := readItem(it); f.text(attrSK) != summarySK || f.has(attrMove) {
			return true, nil
		}
	}
	return false, nil
}

func (s counters) compact(ctx context.Context, pk string, before clickstats.Minute) error {
	sum, err := s.summaryWithoutMove(ctx, pk)
	if err != nil {
		return err
	}
	// The hours are read after finishMove, so they hold no clicks that sum already counts.
	hours, err := s.hours(ctx, pk, 0, before)
	if err != nil {
		return err
	}
	moves, err := s.planMoves(ctx, hours)
	if err != nil {
		return err
	}
	for _, hours := range moves {
		if err := s.freeze(ctx, pk, hours); err != nil {
			return err
		}
		if sum, err = s.beginMove(ctx, pk, sum, hours); err != nil {
			return err
		}
		if err := s.finishMove(ctx, pk, sum); err != nil {
			return err
		}
	}
	return nil
}

// planMoves selects the hours that have settled or are already frozen, and groups them into moves.
func (s counters) planMoves(ctx context.Context, hours []hour) ([][]hour, error) {
	var moves [][]hour
	settledPositions := make(map[string]string)
	for _, h := range hours {
		if _, ok := settledPositions[h.Shard]; !ok {
			p, err := s.progress(ctx, h.Shard)
			if err != nil {
				return nil, err
			}
			settledPositions[h.Shard] = p.settledPosition(s.now())
		}
		if h.At == "" && batchPosition(h.position) > settledPositions[h.Shard] {
			continue
		}
		last := len(moves) - 1
		if last >= 0 && len(moves[last]) < maxMoveHours && daySK(moves[last][0].Start) == daySK(h.Start) {
			moves[last] = append(moves[last], h)
		} else {
			moves = append(moves, []hour{h})
		}
	}
	return moves, nil
}

// freeze moves each hour's parts into its frozen attribute, both in the table and in the hours slice. Its
// condition fails if an hour has changed since it was read.
func (s counters) freeze(ctx context.Context, pk string, hours []hour) error {
	var g errgroup.Group
	for i, h := range hours {
		if h.At != "" {
			continue
		}
		hours[i].At = h.position
		hours[i].frozen, hours[i].parts = h.parts, nil
		g.Go(func() error {
			return s.table.update(ctx, h.key(pk), "SET frozen = :parts, frozenAt = :pos REMOVE parts, appended", condition{
				"pos = :pos AND attribute_not_exists(frozenAt)", item{":pos": text(h.position), ":parts": blob(h.parts)},
			})
		})
	}
	return g.Wait()
}

// finishMove completes the move that sum records: it adds the moved clicks to the day, and then removes them
// from the hours. Each write is conditional and takes effect only once, so any number of callers may run it,
// at any later time.
func (s counters) finishMove(ctx context.Context, pk string, sum summary) error {
	if len(sum.move) == 0 {
		return nil
	}
	if err := s.addToDay(ctx, pk, sum); err != nil {
		return err
	}
	var g errgroup.Group
	for _, h := range sum.move {
		g.Go(func() error { return s.removeMoved(ctx, pk, h) })
	}
	if err := g.Wait(); err != nil {
		return err
	}
	err := s.table.update(ctx, key{pk, summarySK}, "REMOVE moving", ifRevision(sum.revision))
	if conditionFailed(err) {
		return s.deleteDayIfErased(ctx, pk, sum)
	}
	return err
}

func (s counters) addToDay(ctx context.Context, pk string, sum summary) error {
	start := sum.move.day()
	days, err := s.days(ctx, pk, start, start+1)
	if err != nil || sum.moveIfInDays(days) != nil {
		return err
	}
	var d day
	if len(days) > 0 {
		d = days[0]
	}
	hours, err := s.hours(ctx, pk, sum.move[0].Start, sum.move[len(sum.move)-1].Start+1)
	if err != nil {
		return err
	}
	// Clicks are removed from the hours only after the day has them. So if an hour is missing, another call
	// has already updated the day.
	hours = slices.DeleteFunc(hours, func(h hour) bool { return !sum.move.includes(h) })
	if len(hours) < len(sum.move) {
		return nil
	}
	for _, h := range hours {
		if d.parts, err = h.frozen.AppendByQuarter(d.parts); err != nil {
			return err
		}
	}
	if d.parts, err = d.parts.MergeIfLarger(maxUnmergedBytes); err != nil {
		return err
	}
	it := item{attrRevision: number(sum.revision), attrSum: blob(d.parts)}
	return ignoreFailedCondition(s.table.put(ctx, key{pk, daySK(start)}, it, ifRevision(d.revision)))
}

// removeMoved removes the moved clicks from an hour. It deletes the whole item, unless late clicks have been
// added since it was frozen.
func (s counters) removeMoved(ctx context.Context, pk string, moved frozenHour) error {
	at := item{":at": text(moved.At)}
	err := s.table.delete(ctx, moved.key(pk), condition{"pos = :at", at})
	if !conditionFailed(err) {
		return err
	}
	return ignoreFailedCondition(s.table.update(ctx, moved.key(pk), "REMOVE frozen, frozenAt", condition{"frozenAt = :at", at}))
}
