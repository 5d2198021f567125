package embedded

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// These are the keys of the counters database. A subject is its workspace, its link's domain, and its link's
// code or its group, each prefixed with its length. An hour or a day is its first minute, and n is a sequence
// number. Both take eight bytes.
//
//	j n              a journal entry: one clickstats.Batch that has not been flushed yet
//	p shard          the last position applied
//	h subject hour   clickstats.Parts of that hour, by minute
//	d subject day    the same for a UTC day's compacted hours, by quarter-hour
//	t subject        the same for all time
//
// The default domain has no keys, because the workspace's parts keep its clicks apart.
const (
	// countersFormat 2 has campaigns and domains. Everything that version 1 stored is valid in it.
	countersFormat = 2

	journalPrefix  = 'j'
	positionPrefix = 'p'
	hourPrefix     = 'h'
	dayPrefix      = 'd'
	totalPrefix    = 't'
)

// counters implements store.Counters. Apply writes each batch as a single journal entry, because writing a
// key for each link would cost more than serving its clicks did. The journal's clicks are also kept in memory
// as pending clicks, which reads add to the subjects' keys. From time to time, flushJournal moves them into
// those keys.
type counters struct {
	db   *database
	gate *gate
	// largeFlush is largeFlushBytes, except in tests.
	largeFlush int

	// writing allows one writer at a time, and guards the fields from here to view.
	writing sync.Mutex
	// The journal is the entries in [firstEntry, nextEntry).
	firstEntry, nextEntry uint64
	journalBytes          int
	journalStart          time.Time
	entry                 []byte

	// view makes changes to the pending clicks and the subjects' keys atomic for readers. The writer locks it
	// only to make such a change, and may read both without it.
	view    sync.RWMutex
	pending *pendingClicks
	// replayErr is set if the journal could not be replayed. Every call that needs the pending clicks returns
	// it.
	replayErr error
}

// openCounters replays the journal in the background, because that can take a second or two and redirects
// don't need it. The replay holds both locks, so every call on the counters waits for it.
func openCounters(db *database, g *gate, log *slog.Logger) *counters {
	c := &counters{db: db, gate: g, largeFlush: largeFlushBytes, pending: newPendingClicks(0), journalStart: time.Now()}
	c.writing.Lock()
	c.view.Lock()
	go func() {
		defer c.writing.Unlock()
		defer c.view.Unlock()
		if err := c.replay(); err != nil {
			c.replayErr = fmt.Errorf("replay the counters' journal: %w", err)
			log.Error("clicks can't be counted or reported; restore the data directory from a backup", "error", c.replayErr)
		}
	}()
	return c
}

func (c *counters) replay() error {
	var batch clickstats.Batch
	return scan(c.db, []byte{journalPrefix}, []byte{journalPrefix + 1}, func(key, entry []byte) (bool, error) {
		if len(key) != len(journalKey(0)) {
			return false, envelope.ErrDamaged
		}
		if err := batch.Decode(entry); err != nil {
			return false, err
		}
		c.pending.add(&batch)
		n := binary.BigEndian.Uint64(key[1:])
		if c.journalBytes == 0 {
			c.firstEntry = n
		}
		c.nextEntry = n + 1
		c.journalBytes += len(entry)
		return true, nil
	})
}

// flushAtClose flushes the journal if the disk has room for that. The gate must already be closed.
func (c *counters) flushAtClose() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.gate.space.room() != enoughRoom {
		return nil
	}
	return c.flushJournal()
}

func journalKey(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{journalPrefix}, n) }

func appendSubjectKey(dst []byte, prefix byte, s store.Subject) []byte {
	dst = append(dst, prefix)
	for _, name := range [...]string{s.Workspace, s.Link.Domain, cmp.Or(string(s.Group), s.Link.Code)} {
		dst = append(binary.AppendUvarint(dst, uint64(len(name))), name...)
	}
	return dst
}

func appendPeriodKey(dst []byte, prefix byte, s store.Subject, start clickstats.Minute) []byte {
	return binary.BigEndian.AppendUint64(appendSubjectKey(dst, prefix, s), uint64(max(start, 0)))
}

// borrowedBatch guards the batch that was passed to Apply. On a full disk the write continues after Apply has
// returned, and it must then no longer touch the caller's batch.
type borrowedBatch struct {
	mu sync.Mutex
	// batch is nil once Apply has returned.
	batch *clickstats.Batch
}

// use calls f unless the batch has been given back, and reports whether it did.
func (b *borrowedBatch) use(f func(*clickstats.Batch)) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.batch != nil {
		f(b.batch)
	}
	return b.batch != nil
}

func (b *borrowedBatch) giveBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batch = nil
}

func (c *counters) Apply(ctx context.Context, shard, position string, batch *clickstats.Batch) error {
	empty := len(batch.Hits) == 0
	borrowed := &borrowedBatch{batch: batch}
	defer borrowed.giveBack()
	return c.gate.write(store.UseDiskReserve(ctx), c.db, func() error { return c.apply(shard, position, borrowed, empty) })
}

func (c *counters) apply(shard, position string, borrowed *borrowedBatch, empty bool) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.replayErr != nil {
		return c.replayErr
	}

	positionKey := append([]byte{positionPrefix}, shard...)
	repeated := false
	if _, err := lookup(c.db, positionKey, func(applied []byte) error {
		repeated = position <= string(applied)
		return nil
	}); err != nil || repeated {
		return err
	}
	if c.flushIsDue() {
		if err := c.flushJournal(); err != nil {
			return err
		}
	}
	if empty {
		return c.db.Set(positionKey, []byte(position), pebble.Sync)
	}

	if !borrowed.use(func(batch *clickstats.Batch) { c.entry = batch.AppendTo(c.entry[:0]) }) {
		return store.ErrDiskFull
	}
	b := c.db.NewBatchWithSize(len(c.entry) + 1024)
	defer b.Close()
	if err := errors.Join(b.Set(positionKey, []byte(position), nil), b.Set(journalKey(c.nextEntry), c.entry, nil)); err != nil {
		return err
	}
	if err := b.Commit(pebble.Sync); err != nil {
		return err
	}
	if c.journalBytes == 0 {
		c.journalStart = time.Now()
	}
	c.nextEntry++
	c.journalBytes += len(c.entry)

	c.view.Lock()
	defer c.view.Unlock()
	if borrowed.use(c.pending.add) {
		return nil
	}
	// Apply has returned meanwhile, so decode the batch from the journal entry.
	var batch clickstats.Batch
	if err := batch.Decode(c.entry); err != nil {
		return err
	}
	c.pending.add(&batch)
	return nil
}
