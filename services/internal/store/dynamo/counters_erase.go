package dynamo

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// linksPerErasure limits how many links' counts are in memory at once.
const linksPerErasure = 64

// erasedLink is all the counts of a link that is being erased.
type erasedLink struct {
	ref   link.Ref
	hours []hour
	days  []day
}

// EraseLinks deletes the links' own items last, because a repeated call needs them to know what to take out
// of the workspace's and its groups'.
func (s counters) EraseLinks(ctx context.Context, workspace string, refs []link.Ref) error {
	for refs := range slices.Chunk(refs, linksPerErasure) {
		links, pks := make([]erasedLink, len(refs)), linkPKs(refs)
		if err := inParallel(ctx, len(refs), writesInFlight, func(ctx context.Context, i int) (err error) {
			links[i], err = s.readErased(ctx, refs[i])
			return err
		}); err != nil {
			return err
		}
		owners, err := s.ownersOf(ctx, workspace, links)
		if err != nil {
			return err
		}
		subjects := slices.Collect(maps.Keys(owners))
		if err := inParallel(ctx, len(subjects), writesInFlight, func(ctx context.Context, i int) error {
			return s.compactAsFarAs(ctx, subjects[i], owners[subjects[i]])
		}); err != nil {
			return err
		}
		if err := inParallel(ctx, len(subjects)*workspacePartitions, writesInFlight, func(ctx context.Context, i int) error {
			subject, n := subjects[i/workspacePartitions], uint64(i%workspacePartitions)
			return untilConditionsHold(func() error { return s.takeOut(ctx, subject, n, owners[subject]) })
		}); err != nil {
			return err
		}
		if err := s.emptyPartitions(ctx, pks); err != nil {
			return err
		}
	}
	return nil
}

func (s counters) EraseWorkspace(ctx context.Context, workspace string, refs []link.Ref) error {
	if err := s.eraseGroups(ctx, workspace); err != nil {
		return err
	}
	return s.emptyPartitions(ctx, append(linkPKs(refs), partitionsOf(store.Subject{Workspace: workspace})...))
}

func linkPKs(refs []link.Ref) []string {
	pks := make([]string, len(refs))
	for i, ref := range refs {
		pks[i] = linkPK(ref)
	}
	return pks
}

// untilConditionsHold starts do again whenever one of its conditions fails, which means that another write
// came first. That write may be do's own, if its reply was lost and the SDK repeated it.
func untilConditionsHold(do func() error) error {
	for {
		if err := do(); !conditionFailed(err) {
			return err
		}
	}
}

// summaryWithoutMove finishes a partition's move, if it has one, so that each click is in one item.
func (s counters) summaryWithoutMove(ctx context.Context, pk string) (summary, error) {
	sum, err := s.summary(ctx, pk)
	if err != nil {
		return sum, err
	}
	return sum, s.finishMove(ctx, pk, sum)
}

// readErased reads the hours before the days. A click that compaction moves meanwhile may then be read
// twice, which only keeps it from being subtracted, but it is never missed.
func (s counters) readErased(ctx context.Context, ref link.Ref) (l erasedLink, err error) {
	l.ref = ref
	pk := linkPK(ref)
	if _, err = s.summaryWithoutMove(ctx, pk); err != nil {
		return l, err
	}
	if l.hours, err = s.hours(ctx, pk, 0, endOfTime); err == nil {
		l.days, err = s.days(ctx, pk, 0, endOfTime)
	}
	return l, err
}

// replaceSummary stores a total under the revision after old's. A compaction that has read the partition
// before can then no longer begin a move.
func (s counters) replaceSummary(ctx context.Context, pk string, old summary, total clickstats.Parts, daysEnd clickstats.Minute) error {
	return s.table.put(ctx, key{pk, summarySK}, item{
		attrRevision: number(old.revision + 1), attrSum: blob(storable(total)), attrDaysEnd: number(int64(daysEnd)),
	}, ifRevision(old.revision))
}

// storable replaces empty parts, because not every server accepts an empty binary value.
func storable(parts clickstats.Parts) clickstats.Parts {
	if len(parts) == 0 {
		return clickstats.NoClicks()
	}
	return parts
}

// deleteDayIfErased deletes the day that the move in sum wrote, if the partition was emptied during the move.
func (s counters) deleteDayIfErased(ctx context.Context, pk string, sum summary) error {
	current, err := s.summary(ctx, pk)
	if err != nil || current.daysEnd > sum.move.day() {
		return err
	}
	return ignoreFailedCondition(s.table.delete(ctx, key{pk, daySK(sum.move.day())}, ifRevision(sum.revision)))
}

func (s counters) emptyPartitions(ctx context.Context, pks []string) error {
	return inParallel(ctx, len(pks), writesInFlight, func(ctx context.Context, i int) error {
		return untilConditionsHold(func() error { return s.emptyPartition(ctx, pks[i]) })
	})
}

// emptyPartition deletes a partition's hours and days, even damaged ones. It leaves an empty summary, because
// a compaction in progress could write its total again if there were none.
func (s counters) emptyPartition(ctx context.Context, pk string) error {
	var (
		periods  []key
		sum      summary
		hasTotal bool
	)
	for it, err := range s.table.between(ctx, pk, dayPrefix, afterHour(endOfTime)) {
		if err != nil {
			return err
		}
		if f := readItem(it); f.key().sk == summarySK {
			sum.revision = f.number(attrRevision)
			hasTotal = !bytes.Equal(f.blob(attrSum), clickstats.NoClicks())
		} else {
			periods = append(periods, f.key())
		}
	}
	if len(periods) == 0 && !hasTotal {
		return nil
	}
	if err := s.replaceSummary(ctx, pk, sum, nil, 0); err != nil {
		return err
	}
	if err := inParallel(ctx, len(periods), writesInFlight, func(ctx context.Context, i int) error {
		defer s.busy.Invalidate(periods[i])
		return ignoreFailedCondition(s.table.delete(ctx, periods[i], ifPresent))
	}); err != nil {
		return err
	}
	// A compaction may have read the hours after the summary was replaced, or written a day after the query.
	sum.revision++
	if err := s.replaceSummary(ctx, pk, sum, nil, 0); err != nil {
		return err
	}
	return s.emptyPartition(ctx, pk)
}
