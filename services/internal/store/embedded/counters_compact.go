package embedded

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// rangeDeleteBytes is the size of compacted hours above which they are also deleted as a range. A scan still
// reads the blocks of keys that were deleted one by one, but skips a deleted range. Every deleted range slows
// all reads a little, so small deletions do not get one.
const rangeDeleteBytes = 64 << 10

// Compact costs one seek and writes nothing if the subject has no hours that old. It does not touch the
// clicks that are still in the journal.
func (c *counters) Compact(ctx context.Context, subject store.Subject, before clickstats.Minute) error {
	return c.gate.write(store.UseDiskReserve(ctx), c.db, func() error {
		wrote, err := c.compact(subject, before.Floor(clickstats.Hour))
		if err != nil || !wrote {
			return err
		}
		// Sync after the locks are released, so that neither readers nor Apply wait for the disk.
		return c.db.LogData(nil, pebble.Sync)
	})
}

func (c *counters) compact(subject store.Subject, before clickstats.Minute) (wrote bool, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.compactLocked(subject, before)
}

func (c *counters) compactLocked(subject store.Subject, before clickstats.Minute) (wrote bool, err error) {
	b := c.db.NewBatch()
	defer b.Close()
	days, size := map[clickstats.Minute]clickstats.Parts{}, 0
	if err := scanPeriods(c.db, hourPrefix, subject, clickstats.Span{To: before}, func(hour clickstats.Minute, parts clickstats.Parts) (err error) {
		day := hour.Floor(clickstats.Day)
		size += len(parts)
		days[day], err = parts.AppendByQuarter(days[day])
		return errors.Join(err, b.Delete(appendPeriodKey(nil, hourPrefix, subject, hour), nil))
	}); err != nil || len(days) == 0 {
		return false, err
	}
	if size > rangeDeleteBytes {
		if err := b.DeleteRange(appendPeriodKey(nil, hourPrefix, subject, 0), appendPeriodKey(nil, hourPrefix, subject, before), nil); err != nil {
			return false, err
		}
	}
	w := partsWriter{db: c.db, to: b}
	for day, parts := range days {
		if err := w.add(appendPeriodKey(nil, dayPrefix, subject, day), parts); err != nil {
			return false, err
		}
	}

	c.view.Lock()
	defer c.view.Unlock()
	return true, b.Commit(pebble.NoSync)
}
