package embedded

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/store"
)

// Flushing the journal costs about the same for a link with one click as for one with a million, so it is
// delayed until one of these limits is reached. They bound the memory for pending clicks, and the time that
// Open spends on replaying the journal.
const (
	maxJournalAge   = 90 * time.Second
	maxPendingBytes = 32 << 20
	maxJournalBytes = 128 << 20
)

// largeFlushBytes is the size of the pending clicks from which a flush writes tables directly and has pebble
// ingest them. A pebble batch would need twice their size in extra memory, and be written to disk twice.
// Small flushes do use a batch, because many small tables would cause extra compactions.
const largeFlushBytes = 4 << 20

func (c *counters) flushIsDue() bool {
	return time.Since(c.journalStart) >= maxJournalAge || c.pending.bytes >= maxPendingBytes || c.journalBytes >= maxJournalBytes
}

// flushJournal atomically moves the pending clicks into the subjects' keys and deletes the journal. The
// caller must be the only writer.
func (c *counters) flushJournal() error {
	if c.replayErr != nil || c.firstEntry == c.nextEntry {
		return c.replayErr
	}
	flush := c.flushAsBatch
	if c.pending.bytes >= c.largeFlush {
		flush = c.flushAsFiles
	}
	if err := flush(); err != nil {
		return fmt.Errorf("flush the journal of click counts: %w", err)
	}
	return nil
}

func (c *counters) lockAndFlushJournal() error {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.flushJournal()
}

func (c *counters) flushAsBatch() error {
	b := c.db.NewBatch()
	defer b.Close()
	if err := c.writeFlush(b); err != nil {
		return err
	}
	// If a crash loses this batch, the journal is still there.
	return c.commitFlush(func() error { return b.Commit(pebble.NoSync) })
}

func (c *counters) flushAsFiles() error {
	files := c.db.newIngestion()
	defer files.discard()
	if err := c.writeFlush(files); err != nil {
		return err
	}
	if err := files.finish(); err != nil {
		return err
	}
	return c.commitFlush(files.ingest)
}

// writeFlush writes the pending clicks and deletes the journal's entries. It writes the keys of each prefix
// in ascending order, as an ingestion requires.
func (c *counters) writeFlush(to keyWriter) error {
	if err := c.writePending(to); err != nil {
		return err
	}
	for n := c.firstEntry; n < c.nextEntry; n++ {
		if err := to.Delete(journalKey(n), nil); err != nil {
			return err
		}
	}
	return nil
}

// writePending adds the pending clicks to the subjects' keys. The caller holds c.writing or c.view.
func (c *counters) writePending(to keyWriter) error {
	pending := c.pending
	w := partsWriter{db: c.db, to: to}
	links := make([]*pendingSubject, len(pending.links))
	for i := range links {
		links[i] = &pending.links[i]
	}
	slices.SortFunc(links, func(a, b *pendingSubject) int {
		if a.ref.Domain != b.ref.Domain {
			return compareNames(a.ref.Domain, b.ref.Domain)
		}
		return compareNames(a.ref.Code, b.ref.Code)
	})
	for _, subject := range links {
		if err := w.addSubject(pending, store.Subject{Link: subject.ref}, subject); err != nil {
			return err
		}
	}
	for _, group := range slices.SortedFunc(maps.Keys(pending.groups), func(a, b store.Subject) int {
		return cmp.Or(compareNames(a.Workspace, b.Workspace), compareNames(string(a.Group), string(b.Group)))
	}) {
		if err := w.addSubject(pending, group, pending.groups[group]); err != nil {
			return err
		}
	}
	return nil
}

// compareNames orders names as they sort in a subject's key, where each is prefixed with its length.
func compareNames(a, b string) int {
	if len(a) == len(b) {
		return strings.Compare(a, b)
	}
	var x, y [binary.MaxVarintLen64]byte
	return bytes.Compare(binary.AppendUvarint(x[:0], uint64(len(a))), binary.AppendUvarint(y[:0], uint64(len(b))))
}

// commitFlush runs commit and clears the pending clicks under one lock, so that readers see each click once.
func (c *counters) commitFlush(commit func() error) error {
	c.view.Lock()
	defer c.view.Unlock()
	if err := commit(); err != nil {
		return err
	}
	c.pending = newPendingClicks(len(c.pending.links))
	c.firstEntry, c.journalBytes = c.nextEntry, 0
	return nil
}
