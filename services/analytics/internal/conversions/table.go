package conversions

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// table is a workspace's log in memory.
type table struct {
	maxRows int
	// through is the number of the last entry that the table has. It changes only under mu.
	through atomic.Uint64
	// loading is full while a caller reads the segments, and loaded is set once all have been read.
	loading chan struct{}
	loaded  atomic.Bool

	mu     sync.RWMutex
	rows   []row
	links  dictionary[string]
	groups dictionary[Group]
	// erased has the indexes of the erased links.
	erased map[uint32]bool
	// converted has the serials of the rows' clicks.
	converted map[uint64]struct{}
	// completeFrom is the minute from which the table has the conversions of all clicks.
	completeFrom clickstats.Minute
}

// row has no pointers, so the garbage collector does not scan the rows.
type row struct {
	minute, link     uint32
	campaign, serial uint64
	amount           int64
	group            uint32
	digests          clickid.Digests
	// first marks one conversion of each click.
	first bool
}

// dictionary numbers distinct values from 0.
type dictionary[T comparable] struct {
	values  []T
	indexes map[T]uint32
}

func (d *dictionary[T]) add(value T) uint32 {
	index, ok := d.indexes[value]
	if !ok {
		if d.indexes == nil {
			d.indexes = map[T]uint32{}
		}
		index = uint32(len(d.values))
		d.indexes[value], d.values = index, append(d.values, value)
	}
	return index
}

func newTable(maxRows int) *table {
	return &table{maxRows: maxRows, loading: make(chan struct{}, 1), erased: map[uint32]bool{}, converted: map[uint64]struct{}{}}
}

// catchUp gives the table every entry that was stored before the call. What it has read stays even if it fails, so
// a table that takes long to load gets there over several calls.
func (w *workspace) catchUp(ctx context.Context) error {
	t := w.table
	if !t.loaded.Load() {
		if err := w.loadSegments(ctx); err != nil {
			return err
		}
	}
	return w.entries.each(ctx, t.through.Load(), pageSize, func(number uint64, e store.Entry[entry]) (bool, error) {
		t.addEntry(number, &e.Value)
		if number%entriesPerSegment == 0 {
			w.wantSegment()
		}
		return true, nil
	})
}

func (w *workspace) loadSegments(ctx context.Context) error {
	t := w.table
	select {
	case t.loading <- struct{}{}:
		defer func() { <-t.loading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if t.loaded.Load() {
		return nil
	}
	err := w.segments.each(ctx, t.through.Load(), pageSize, func(first uint64, e store.Entry[segment]) (bool, error) {
		if first != t.through.Load()+1 {
			return false, nil
		}
		return true, t.addSegment(&e.Value)
	})
	// The log has whatever a damaged segment had.
	if err != nil && !errors.Is(err, envelope.ErrDamaged) {
		return err
	}
	t.loaded.Store(true)
	return nil
}

func (t *table) addSegment(s *segment) error {
	// A damaged segment must add nothing.
	if err := s.each(func(uint64, *Conversion) {}); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.erase(s.Erased)
	t.through.Store(s.Through)
	return s.each(func(_ uint64, c *Conversion) { t.add(c) })
}

// addEntry does nothing if a concurrent read came first.
func (t *table) addEntry(number uint64, e *entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if number <= t.through.Load() {
		return
	}
	t.erase(e.Erased)
	for i := range e.Records {
		t.add(&e.Records[i].Conversion)
	}
	t.through.Store(number)
}

func (t *table) add(c *Conversion) {
	link := t.links.add(c.Link)
	if t.erased[link] {
		return
	}
	if len(t.rows) >= t.maxRows {
		t.dropOldest()
	}
	_, again := t.converted[c.Serial]
	t.converted[c.Serial] = struct{}{}
	variant := c.Digests[slices.Index(clickid.Dimensions[:], clickstats.Variant)]
	t.rows = append(t.rows, row{
		minute: uint32(c.Minute), link: link, campaign: c.Campaign, serial: c.Serial, amount: c.Amount, digests: c.Digests, first: !again,
		group: t.groups.add(Group{Name: c.Name, Currency: c.Currency, Variant: variant}),
	})
}

// dropOldest makes room by dropping the tenth of the rows that was reported first.
func (t *table) dropOldest() {
	oldest := t.rows[:len(t.rows)/10+1]
	for i := range oldest {
		t.completeFrom = max(t.completeFrom, clickstats.Minute(oldest[i].minute)+1)
		delete(t.converted, oldest[i].serial)
	}
	t.rows = slices.Delete(t.rows, 0, len(oldest))
}

func (t *table) erase(names []string) {
	known := len(t.links.values)
	mayHaveRows := false
	for _, name := range names {
		link := t.links.add(name)
		t.erased[link], mayHaveRows = true, mayHaveRows || int(link) < known
	}
	if !mayHaveRows {
		return
	}
	t.rows = slices.DeleteFunc(t.rows, func(r row) bool {
		if t.erased[r.link] {
			delete(t.converted, r.serial)
		}
		return t.erased[r.link]
	})
}
