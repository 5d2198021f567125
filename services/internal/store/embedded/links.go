package embedded

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

type links struct {
	records  *recordStore
	changes  *changes
	inserter *inserter
}

// allLinks is the prefix of every link's key. The lock on a link's key also covers its index entries.
var allLinks = []byte{linkPrefix}

func linkKey(slotKey string) []byte {
	return append(append(make([]byte, 0, 1+len(slotKey)), linkPrefix), slotKey...)
}

func readLink(from pebble.Reader, key []byte) (l link.Link, err error) {
	found, err := lookup(from, key, func(record []byte) (err error) {
		l, err = link.Decode(record)
		return err
	})
	if err == nil && !found {
		err = store.ErrNotFound
	}
	return l, err
}

// Get is always strongly consistent.
func (s links) Get(ctx context.Context, slot link.Slot, _ store.Consistency) (link.Link, error) {
	var l link.Link
	key := linkKey(slot.Key())
	err := s.records.read(ctx, key, func() (err error) {
		l, err = readLink(s.records.db, key)
		return err
	})
	if err != nil {
		return link.Link{}, err
	}
	return l, nil
}

func (s links) Insert(ctx context.Context, l link.Link) (link.Link, error) {
	return s.inserter.insert(ctx, &l)
}

func (s links) Replace(ctx context.Context, l link.Link) error {
	key := linkKey(l.Slot().Key())
	return s.records.write(ctx, key, func() error {
		existing, err := readLink(s.records.db, key)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return store.ErrConflict
		case err != nil:
			return err
		case existing.Version == l.Version-1:
			return s.commit(key, &l, &existing)
		case existing.LastWrite.Token == l.LastWrite.Token:
			return nil
		}
		return store.ErrConflict
	})
}

// commit replaces previous with l. The caller holds the lock on key.
func (s links) commit(key []byte, l, previous *link.Link) error {
	b := s.records.db.NewBatch()
	defer b.Close()
	e, err := s.records.stage(b, key, l, previous)
	if err != nil {
		return err
	}
	return s.changes.outbox.commit(b, e)
}

// stage adds l's record and index entries to b, and returns its entry for the outbox. previous is nil for a
// new link.
func (t *recordStore) stage(b *pebble.Batch, key []byte, l, previous *link.Link) (e outboxEntry, err error) {
	e = outboxEntry{version: l.Version, edit: previous != nil, slotKey: string(key[1:])}
	if e.after, err = link.Encode(l); err != nil {
		return e, err
	}
	var oldIndexKey, oldDestinationKey []byte
	if e.edit {
		if e.before, err = link.Encode(previous); err != nil {
			return e, err
		}
		if err := b.Set(replacedKey(e.slotKey, previous.Version), e.before, nil); err != nil {
			return e, err
		}
		oldIndexKey, oldDestinationKey = indexKey(previous, key), destinationKey(previous, key)
	}
	return e, errors.Join(b.Set(key, e.after, nil), moveTerms(b, key, l, previous), t.indexes.noteWrite(b, key, l),
		moveEntry(b, oldIndexKey, indexKey(l, key)), moveEntry(b, oldDestinationKey, destinationKey(l, key)))
}

// moveEntry replaces one index entry with another. Either key may be nil.
func moveEntry(b *pebble.Batch, from, to []byte) (err error) {
	if bytes.Equal(from, to) {
		return nil
	}
	if from != nil {
		err = b.Delete(from, nil)
	}
	if to != nil {
		err = errors.Join(err, b.Set(to, nil, nil))
	}
	return err
}
