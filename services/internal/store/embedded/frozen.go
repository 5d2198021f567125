package embedded

import (
	"context"
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2"
)

// frozenCounts is a pebble.Reader of the counters at one instant, as if the journal had been folded.
// Making it writes nothing, so it also works on a full disk and on a database that is open for reading.
type frozenCounts struct {
	// fold is never committed. An iterator on it pins the state of the database, and its clones share that.
	fold *pebble.Batch
	base *pebble.Iterator
	// journalErr is why a part of the journal is left out.
	journalErr error
}

func (c *counters) freeze() (*frozenCounts, error) {
	c.view.RLock()
	defer c.view.RUnlock()
	f := &frozenCounts{fold: c.db.NewIndexedBatch(), journalErr: c.unreadable}
	err := c.writeOverlay(f.fold)
	if err == nil {
		f.base, err = f.fold.NewIter(nil)
	}
	if err != nil {
		return nil, errors.Join(err, f.fold.Close())
	}
	return f, nil
}

func (f *frozenCounts) NewIter(o *pebble.IterOptions) (*pebble.Iterator, error) {
	return f.NewIterWithContext(context.Background(), o)
}

func (f *frozenCounts) NewIterWithContext(ctx context.Context, o *pebble.IterOptions) (*pebble.Iterator, error) {
	return f.base.CloneWithContext(ctx, pebble.CloneOptions{IterOptions: o})
}

func (f *frozenCounts) Get(key []byte) ([]byte, io.Closer, error) {
	it, err := f.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return nil, nil, err
	}
	if it.SeekPrefixGE(key) {
		if value, err := it.ValueAndErr(); err == nil {
			return value, it, nil
		}
	}
	if err := it.Close(); err != nil {
		return nil, nil, err
	}
	return nil, nil, pebble.ErrNotFound
}

func (f *frozenCounts) Close() error { return errors.Join(f.base.Close(), f.fold.Close()) }
