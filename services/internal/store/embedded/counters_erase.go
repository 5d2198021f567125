package embedded

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// EraseLinks always subtracts exactly, because it deletes a link's counts in the same batch.
func (c *counters) EraseLinks(ctx context.Context, workspace string, refs []link.Ref) error {
	owner := store.Subject{Workspace: workspace}
	return c.erase(ctx, linkSubjects(refs), func(b *pebble.Batch, s store.Subject) error { return c.subtract(b, owner, s) })
}

func (c *counters) EraseWorkspace(ctx context.Context, workspace string, refs []link.Ref) error {
	subjects := append(linkSubjects(refs), store.Subject{Workspace: workspace})
	return c.erase(ctx, subjects, func(*pebble.Batch, store.Subject) error { return nil })
}

func linkSubjects(refs []link.Ref) []store.Subject {
	subjects := make([]store.Subject, len(refs))
	for i, ref := range refs {
		subjects[i].Link = ref
	}
	return subjects
}

// erase deletes the keys of each subject that has any, in one batch with what alsoWrite adds.
func (c *counters) erase(ctx context.Context, subjects []store.Subject, alsoWrite func(*pebble.Batch, store.Subject) error) error {
	return c.gate.write(store.UseDiskReserve(ctx), c.db, func() error {
		// The journal can't be edited, so its clicks are moved to the subjects' keys first.
		if err := c.flushIfPending(subjects); err != nil {
			return err
		}
		for _, s := range subjects {
			if err := c.eraseSubject(s, alsoWrite); err != nil {
				return err
			}
		}
		return c.db.LogData(nil, pebble.Sync)
	})
}

func (c *counters) flushIfPending(subjects []store.Subject) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if slices.ContainsFunc(subjects, func(s store.Subject) bool { return c.pending.find(s) != nil }) {
		return c.flushJournal()
	}
	return c.replayErr
}

func (c *counters) eraseSubject(s store.Subject, alsoWrite func(*pebble.Batch, store.Subject) error) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	totalKey := appendSubjectKey(nil, totalPrefix, s)
	if found, err := lookup(c.db, totalKey, func([]byte) error { return nil }); err != nil || !found {
		return err
	}

	b := c.db.NewIndexedBatch()
	defer b.Close()
	if err := errors.Join(alsoWrite(b, s), b.Delete(totalKey, nil)); err != nil {
		return err
	}
	if err := eachPeriod(b, s, func(prefix byte, start clickstats.Minute, _ clickstats.Parts) error {
		return b.Delete(appendPeriodKey(nil, prefix, s, start), nil)
	}); err != nil {
		return err
	}
	c.view.Lock()
	defer c.view.Unlock()
	return b.Commit(pebble.NoSync)
}

// eachPeriod visits all of a subject's days, and then all of its hours.
func eachPeriod(from pebble.Reader, s store.Subject, visit func(prefix byte, start clickstats.Minute, parts clickstats.Parts) error) error {
	for _, prefix := range []byte{dayPrefix, hourPrefix} {
		if err := scanPeriods(from, prefix, s, clickstats.Span{To: math.MaxInt64}, func(start clickstats.Minute, parts clickstats.Parts) error {
			return visit(prefix, start, parts)
		}); err != nil {
			return err
		}
	}
	return nil
}

// subtract takes a link's clicks out of its workspace's keys. b must be an indexed batch.
func (c *counters) subtract(b *pebble.Batch, workspace, s store.Subject) error {
	if err := c.compactAlike(workspace, s); err != nil {
		return err
	}
	if err := eachPeriod(c.db, s, func(prefix byte, start clickstats.Minute, own clickstats.Parts) error {
		key := appendPeriodKey(nil, prefix, workspace, start)
		_, err := lookup(c.db, key, func(stored []byte) error {
			rest, err := clickstats.Parts(stored).Subtract(s.Link, own)
			if err != nil || bytes.Equal(rest, stored) {
				return err
			}
			return setOrDelete(b, key, rest)
		})
		return err
	}); err != nil {
		return err
	}

	// The total is added up again. Subtracting from it would keep all the link's visitors, and lose more names.
	var total clickstats.Parts
	err := eachPeriod(b, workspace, func(_ byte, _ clickstats.Minute, parts clickstats.Parts) (err error) {
		if total, err = parts.AppendWithoutTime(total); err == nil {
			total, err = total.MergeIfLarger(daysTotalBytes)
		}
		return err
	})
	if err == nil {
		total, err = total.MergeIfLarger(0)
	}
	if err != nil {
		return err
	}
	return setOrDelete(b, appendSubjectKey(nil, totalPrefix, workspace), total)
}

// compactAlike compacts the subjects as far as any of them is compacted already. A click that they all count
// is then in the same period and the same bucket of each. The caller holds c.writing.
func (c *counters) compactAlike(subjects ...store.Subject) error {
	var before clickstats.Minute
	for _, s := range subjects {
		if err := scanPeriods(c.db, dayPrefix, s, clickstats.Span{To: math.MaxInt64}, func(_ clickstats.Minute, parts clickstats.Parts) error {
			span, err := parts.Span()
			before = max(before, (span.To + clickstats.Hour - 1).Floor(clickstats.Hour))
			return err
		}); err != nil {
			return err
		}
	}
	for _, s := range subjects {
		if _, err := c.compactLocked(s, before); err != nil {
			return err
		}
	}
	return nil
}

func setOrDelete(b *pebble.Batch, key []byte, parts clickstats.Parts) error {
	if len(parts) == 0 {
		return b.Delete(key, nil)
	}
	return b.Set(key, parts, nil)
}
