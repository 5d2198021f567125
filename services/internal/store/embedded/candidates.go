package embedded

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// A position is a link's place in a list: eight bytes of time that sort the newest first, and then its slot.
// Every index ends its keys with a position, so a search can step through several indexes together.

// candidates holds the positions of all links that meet one condition of a query, and perhaps others.
type candidates interface {
	// seek returns the first position that is not before from, or nil if there is none. The result is valid
	// until the next call. from must not decrease between calls.
	seek(from []byte) ([]byte, error)
}

// after returns the first position that follows p.
func after(p []byte) []byte { return slices.Concat(p, []byte{0}) }

// iterators opens iterators on one snapshot, and closes them together.
type iterators struct {
	from pebble.Reader
	open []*pebble.Iterator
}

// index returns the index whose keys start with prefix.
func (its *iterators) index(prefix []byte) (*index, error) {
	it, err := its.from.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: prefixEnd(prefix)})
	if err != nil {
		return nil, readError(err)
	}
	its.open = append(its.open, it)
	return &index{Iterator: it, prefix: slices.Clip(prefix)}, nil
}

// withIterators calls use, and then closes the iterators that it opened.
func withIterators(from pebble.Reader, use func(*iterators) error) error {
	its := &iterators{from: from}
	err := use(its)
	var closeErr error
	for _, it := range its.open {
		closeErr = errors.Join(closeErr, it.Close())
	}
	if err != nil {
		return err
	}
	return readError(closeErr)
}

// index iterates over the keys that consist of one prefix and a position.
type index struct {
	*pebble.Iterator
	prefix  []byte
	started bool
}

func (x *index) key(position []byte) []byte { return slices.Concat(x.prefix, position) }

// position returns the iterator's position, or nil if it has none.
func (x *index) position() ([]byte, error) {
	if !x.Valid() {
		return nil, readError(x.Error())
	}
	return x.Key()[len(x.prefix):], nil
}

func (x *index) seek(from []byte) ([]byte, error) {
	behind := func() bool { return x.Valid() && bytes.Compare(x.Key()[len(x.prefix):], from) < 0 }
	// The next key is usually the one wanted, and a step costs far less than a seek.
	if behind() {
		x.Next()
	}
	if !x.started || behind() {
		x.SeekGE(x.key(from))
	}
	x.started = true
	return x.position()
}

// positionList holds sorted positions in memory.
type positionList [][]byte

func (list positionList) seek(from []byte) ([]byte, error) {
	if i, _ := slices.BinarySearchFunc(list, from, bytes.Compare); i < len(list) {
		return list[i], nil
	}
	return nil, nil
}
