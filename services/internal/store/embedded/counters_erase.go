package embedded

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// subjectsPerErasure is how many subjects one batch erases. Each batch adds up the workspace's total again, and
// keeps clicks from being counted meanwhile.
const subjectsPerErasure = 8

// EraseLinks always subtracts exactly, because it deletes a link's counts in the same batch.
func (c *counters) EraseLinks(ctx context.Context, workspace string, refs []link.Ref) error {
	return c.gate.write(store.UseDiskReserve(ctx), c.db, func() error {
		links := linkSubjects(refs)
		if err := c.flushIfPending(links); err != nil {
			return err
		}
		return c.erase(links, func(b *pebble.Batch, links []store.Subject) error { return c.subtract(b, workspace, links) })
	})
}

func (c *counters) EraseWorkspace(ctx context.Context, workspace string, refs []link.Ref) error {
	return c.gate.write(store.UseDiskReserve(ctx), c.db, func() error {
		subjects := linkSubjects(refs)
		if err := c.flushIfPending(append(subjects, store.Subject{Workspace: workspace})); err != nil {
			return err
		}
		// The workspace's own key ends with the length of its empty group, and its groups' keys differ from there on.
		own := appendSubjectKey(nil, totalPrefix, store.Subject{Workspace: workspace})
		if err := scan(c.db, own, prefixEnd(own[:len(own)-1]), func(key, _ []byte) (bool, error) {
			subjects = append(subjects, subjectOf(key))
			return true, nil
		}); err != nil {
			return err
		}
		return c.erase(subjects, func(*pebble.Batch, []store.Subject) error { return nil })
	})
}

func linkSubjects(refs []link.Ref) []store.Subject {
	subjects := make([]store.Subject, len(refs))
	for i, ref := range refs {
		subjects[i].Link = ref
	}
	return subjects
}

// flushIfPending moves the journal's clicks to the subjects' keys, because the journal can't be edited.
func (c *counters) flushIfPending(subjects []store.Subject) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if slices.ContainsFunc(subjects, func(s store.Subject) bool { return c.pending.find(s) != nil }) {
		return c.flushJournal()
	}
	return c.replayErr
}

// erase deletes the keys of each subject that has any, in one batch with what alsoWrite adds for it.
func (c *counters) erase(subjects []store.Subject, alsoWrite func(*pebble.Batch, []store.Subject) error) error {
	for some := range slices.Chunk(subjects, subjectsPerErasure) {
		if err := c.eraseInOneBatch(some, alsoWrite); err != nil {
			return err
		}
	}
	return c.db.LogData(nil, pebble.Sync)
}

func (c *counters) eraseInOneBatch(subjects []store.Subject, alsoWrite func(*pebble.Batch, []store.Subject) error) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	var counted []store.Subject
	for _, s := range subjects {
		found, err := lookup(c.db, appendSubjectKey(nil, totalPrefix, s), func([]byte) error { return nil })
		if err != nil {
			return err
		}
		if found && !slices.Contains(counted, s) {
			counted = append(counted, s)
		}
	}
	if len(counted) == 0 {
		return nil
	}

	b := c.db.NewIndexedBatch()
	defer b.Close()
	if err := alsoWrite(b, counted); err != nil {
		return err
	}
	for _, s := range counted {
		err := eachPeriod(c.db, s, func(prefix byte, start clickstats.Minute, _ clickstats.Parts) error {
			return b.Delete(appendPeriodKey(nil, prefix, s, start), nil)
		})
		if err := errors.Join(err, b.Delete(appendSubjectKey(nil, totalPrefix, s), nil)); err != nil {
			return err
		}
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

// share is the parts of a link, in one period, that another subject counts too.
type share struct {
	parts clickstats.Parts
	// mixed says that the parts also have clicks that the subject does not count.
	mixed bool
}

// eachShare visits each period of a link once for every subject that may count its clicks: its workspace, its
// domain and its campaigns.
func (c *counters) eachShare(workspace string, l store.Subject, visit func(of store.Subject, key []byte, own share) error) error {
	return eachPeriod(c.db, l, func(prefix byte, start clickstats.Minute, parts clickstats.Parts) error {
		shares := map[store.Subject]share{{Workspace: workspace}: {parts: parts}}
		if l.Link.Domain != "" {
			shares[store.DomainSubject(workspace, l.Link.Domain)] = share{parts: parts}
		}
		campaigns, exact, err := parts.ByCampaign()
		for name, parts := range campaigns {
			shares[store.CampaignSubject(workspace, name)] = share{parts: parts, mixed: !exact}
		}
		for s, own := range shares {
			if err == nil {
				err = visit(s, appendPeriodKey(nil, prefix, s, start), own)
			}
		}
		return err
	})
}

// subtract takes links' clicks out of the keys of their workspace and its groups. b must be an indexed batch.
func (c *counters) subtract(b *pebble.Batch, workspace string, links []store.Subject) error {
	owners := map[store.Subject]bool{}
	for _, l := range links {
		if err := c.eachShare(workspace, l, func(of store.Subject, _ []byte, _ share) error {
			owners[of] = true
			return nil
		}); err != nil {
			return err
		}
	}
	if err := c.compactAlike(slices.AppendSeq(slices.Clone(links), maps.Keys(owners))); err != nil {
		return err
	}
	for _, l := range links {
		if err := c.eachShare(workspace, l, func(_ store.Subject, key []byte, own share) error {
			return subtractFromKey(b, key, l.Link, own)
		}); err != nil {
			return err
		}
	}
	for s := range owners {
		if err := rebuildTotal(b, s); err != nil {
			return err
		}
	}
	return nil
}

func subtractFromKey(b *pebble.Batch, key []byte, ref link.Ref, own share) error {
	var stored clickstats.Parts
	if found, err := lookup(b, key, func(value []byte) error {
		stored = slices.Clone(value)
		return nil
	}); err != nil || !found {
		return err
	}
	remove := stored.Subtract
	if own.mixed {
		remove = stored.Erase
	}
	rest, err := remove(ref, own.parts)
	if err != nil || bytes.Equal(rest, stored) {
		return err
	}
	return setOrDelete(b, key, rest)
}

// rebuildTotal adds up a subject's total again. Subtracting from it would keep all of a link's visitors, and
// lose more names.
func rebuildTotal(b *pebble.Batch, s store.Subject) error {
	var total clickstats.Parts
	err := eachPeriod(b, s, func(_ byte, _ clickstats.Minute, parts clickstats.Parts) (err error) {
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
	return setOrDelete(b, appendSubjectKey(nil, totalPrefix, s), total)
}

// compactAlike compacts the subjects as far as any of them is compacted already. A click that they all count
// is then in the same period and the same bucket of each. The caller holds c.writing.
func (c *counters) compactAlike(subjects []store.Subject) error {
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
