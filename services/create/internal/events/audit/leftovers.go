package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/store"
)

// A part or a snapshot can only be removed after the rows that need it, and then nothing leads to it any more. So
// it is first noted as a leftover, which lets the removal continue after a crash.

// leftoverParts is stored under the id of a row that is about to be replaced or removed.
type leftoverParts struct {
	// Collection is the row's.
	Collection string `json:"collection"`
	Hashes     []byte `json:"hashes"`
}

func (l *Log) leftoverParts(workspace string) store.Collection[leftoverParts] {
	return store.NewCollection[leftoverParts](l.docs, "audit-leftover-parts/"+workspace)
}

// leftoverSnapshots has an empty entry for each snapshot that a removed row needed, under its snapshotKey.
func (l *Log) leftoverSnapshots(workspace string) store.Collection[struct{}] {
	return store.NewCollection[struct{}](l.docs, "audit-leftover-snapshots/"+workspace)
}

// snapshotKey returns the collection and the id of the snapshot that a row needs, with a space between them, or ""
// if it needs none.
func snapshotKey(d store.Document) (string, error) {
	r, err := decodeRow(d.Body)
	if err != nil || !r.delta {
		return "", ignoreDamage(err)
	}
	delta, err := decodeDelta(r.data)
	if err != nil {
		return "", ignoreDamage(err)
	}
	return delta.collection + " " + delta.snapshotID, nil
}

func (l *Log) removeLeftoverParts(ctx context.Context, workspace string) error {
	return l.leftoverParts(workspace).RemoveIf(ctx, func(e store.Entry[leftoverParts]) (bool, error) {
		return l.removeUnusedParts(ctx, e.Value.Collection, e.ID, e.Value.Hashes)
	})
}

// removeUnusedParts removes the parts with these hashes that a row does not refer to, and reports whether that was
// all of them.
func (l *Log) removeUnusedParts(ctx context.Context, collection, id string, hashes []byte) (all bool, err error) {
	var r row
	d, err := l.docs.Get(ctx, collection, id)
	if err == nil {
		r, err = decodeRow(d.Body)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false, ignoreDamage(err)
	}
	all = true
	for hash := range slices.Chunk(hashes, sha256.Size) {
		if r.inParts && bytes.Contains(r.data, hash) {
			all = false
			continue
		}
		collection, id := partKey(hash)
		if err := store.NewCollection[struct{}](l.docs, collection).Remove(ctx, id); err != nil {
			return false, fmt.Errorf("remove a part of an audit event: %w", err)
		}
	}
	return all, nil
}

// removeLeftoverSnapshots removes the leftover snapshots from before that time that no row needs. A snapshot that
// is still needed becomes a leftover again when its next row is removed.
func (l *Log) removeLeftoverSnapshots(ctx context.Context, workspace string, before time.Time) error {
	leftovers, notes := map[string]store.Entry[struct{}]{}, l.leftoverSnapshots(workspace)
	for e, err := range notes.All(ctx) {
		if err != nil {
			return err
		}
		leftovers[e.ID] = e
	}
	if len(leftovers) == 0 {
		return nil
	}
	var needed sync.Map
	err := l.visitRows(ctx, workspace, period{}, func(d store.Document) error {
		key, err := snapshotKey(d)
		if _, left := leftovers[key]; left {
			needed.Store(key, true)
		}
		return err
	})
	if err != nil {
		return err
	}
	for key, note := range leftovers {
		if _, keep := needed.Load(key); !keep {
			collection, id, _ := strings.Cut(key, " ")
			s, err := l.getSnapshot(ctx, collection, id)
			if err == nil && !s.time().Before(before) {
				continue // A new row may still choose it.
			}
			if err = ignoreDamage(err); err == nil {
				err = store.NewCollection[struct{}](l.docs, collection).Remove(ctx, id)
			}
			if err != nil {
				return err
			}
		}
		if err := notes.Delete(ctx, note); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
