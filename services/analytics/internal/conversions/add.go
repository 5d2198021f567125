package conversions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kurz-links/kurz/services/internal/store"
)

// bookmark is stored under a record's key before the record is appended. It decides nothing, and only says where in the
// log a repeat must start to look. So a crash after it is harmless.
type bookmark struct {
	// After is a number up to which no entry has the key.
	After uint64 `json:"after"`
}

// searchPageSize is small, because a record is nearly always in one of the first entries after its bookmark.
const searchPageSize = 32

// Add durably stores r unless the workspace has a record with its key, and returns the record that it then has. It
// is safe to repeat after any error.
func (s *Store) Add(ctx context.Context, workspace string, r Record) (Record, error) {
	stored, err := s.workspace(workspace).add(ctx, r)
	if err != nil {
		return Record{}, fmt.Errorf("store a conversion: %w", err)
	}
	return stored, nil
}

func (w *workspace) add(ctx context.Context, r Record) (Record, error) {
	end, err := w.end(ctx)
	if err != nil {
		return Record{}, err
	}
	_, err = w.bookmarks.Save(ctx, store.Entry[bookmark]{ID: r.Key, Value: bookmark{After: end}})
	if errors.Is(err, store.ErrConflict) {
		var earlier *Record
		if earlier, end, err = w.findBookmarked(ctx, r.Key, end); earlier != nil {
			return *earlier, nil
		}
	}
	if err != nil {
		return Record{}, err
	}
	return w.appendOnce(ctx, r, end)
}

// end returns the number of the log's last entry.
func (w *workspace) end(ctx context.Context) (uint64, error) {
	end, err := w.entries.last(ctx, w.lastKnown.Load())
	if err == nil {
		w.lastKnown.Store(end)
	}
	return end, err
}

// findBookmarked returns the record with a key that has a bookmark. If there is none, it returns how far it has looked.
func (w *workspace) findBookmarked(ctx context.Context, key string, end uint64) (found *Record, searched uint64, err error) {
	mark, err := w.bookmarks.Get(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, 0, err
	}
	moveBookmark := func() error {
		mark.Value.After = searched
		moved, err := w.bookmarks.Save(ctx, mark)
		if errors.Is(err, store.ErrConflict) {
			return nil // A concurrent repeat has moved it.
		}
		mark = moved
		return err
	}
	// A backup can hold a bookmark that is later than its log.
	searched = min(mark.Value.After, end)
	err = w.entries.each(ctx, searched, searchPageSize, func(number uint64, e store.Entry[entry]) (bool, error) {
		if i := slices.IndexFunc(e.Value.Records, func(r Record) bool { return r.Key == key }); i >= 0 {
			found = &e.Value.Records[i]
			return false, nil
		}
		searched = number
		// Long after a crash there may be more to search than one call has time for.
		if number%pageSize == 0 {
			return true, moveBookmark()
		}
		return true, nil
	})
	if found == nil && err == nil {
		err = moveBookmark()
	}
	return found, searched, err
}
