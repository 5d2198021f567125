package links

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// storePlanned stores the rows. It reports false if another writer took a slot or the quota that one of them
// needed.
func (m *importCall) storePlanned(ctx context.Context, toStore []*ImportRow) (done bool, err error) {
	var heads, siblings []*ImportRow
	for _, row := range toStore {
		if row.Link.PasswordHash == "" {
			if row.Link.PasswordHash, err = hashPassword(ctx, row.Password); err != nil {
				return false, err
			}
		}
		if row.Link.Kind == link.Sibling {
			siblings = append(siblings, row)
		} else {
			heads = append(heads, row)
		}
	}
	// A sibling may be stored only beneath an exact head, so the heads are stored first.
	if done, err = m.store(ctx, heads); !done || err != nil {
		return false, err
	}
	return m.store(ctx, siblings)
}

func (m *importCall) store(ctx context.Context, rows []*ImportRow) (done bool, err error) {
	done = true
	for chunk := range slices.Chunk(rows, writeChunk) {
		r, err := m.reserve(ctx, m.caller.Workspace, len(chunk), link.NewToken())
		if _, full := errors.AsType[*QuotaError](err); full {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		unstored, err := m.storeChunk(ctx, chunk)
		r.finish(ctx, unstored)
		if err != nil {
			return false, err
		}
		done = done && unstored == 0
	}
	return done, nil
}

// storeChunk inserts the rows, and returns how many of them were certainly not stored.
func (m *importCall) storeChunk(ctx context.Context, rows []*ImportRow) (unstored int, failure error) {
	batch := make([]link.Link, len(rows))
	for i, row := range rows {
		batch[i] = row.Link
	}
	written := make([]store.Change, len(rows))
	for i, err := range m.Links.InsertMany(ctx, batch) {
		written[i].After = rows[i].Link
		switch {
		case err == nil && batch[i].LastWrite.Token == m.write.Token:
			rows[i].Outcome = Imported
		case err == nil, errors.Is(err, store.ErrTaken):
			unstored++
		case errors.Is(err, store.ErrNotTried):
			unstored++
			failure = cmp.Or(failure, err)
		default:
			failure = cmp.Or(failure, err)
		}
	}
	m.noteWritten(ctx, written...)
	return unstored, failure
}
