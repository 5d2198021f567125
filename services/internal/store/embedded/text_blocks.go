package embedded

import (
	"bytes"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

const (
	// maxBlockLinks is how far a block may grow, through imports of old links, before it is split.
	maxBlockLinks = 2 * blockLinks
	// maxMarks is how many marks a workspace may have before they are dealt with at once. Each makes every
	// search read one more link.
	maxMarks = 1000
)

// blockBuilder makes one change to a workspace's blocks, from one snapshot.
type blockBuilder struct {
	from      pebble.Reader
	to        *pebble.Batch
	workspace string
	filter    *textFilter
	// entries is the workspace's list, and blocks is the first part of its filters.
	entries, blocks, marks *index
}

func (b *blockBuilder) open(its *iterators) (err error) {
	if b.entries, err = its.index(workspacePrefix(indexPrefix, b.workspace)); err != nil {
		return err
	}
	if b.blocks, err = its.index(filterPart(b.workspace, 0)); err != nil {
		return err
	}
	b.marks, err = its.index(workspacePrefix(unfilteredPrefix, b.workspace))
	return err
}

// blockWork says what may be left to do for a workspace's blocks.
type blockWork uint8

const (
	noWork blockWork = iota
	workLater
	workNow
)

// step makes the most urgent change, if there is one.
func (b *blockBuilder) step(its *iterators, newest []byte, marksAreDue bool) (blockWork, error) {
	if err := b.open(its); err != nil {
		return noWork, err
	}
	left, err := b.addBlock(newest)
	if err != nil || left == workNow {
		return left, err
	}
	switch marks, err := b.countMarks(); {
	case err != nil || marks == 0:
		return left, err
	case marks < maxMarks && !marksAreDue:
		return workLater, nil
	default:
		return workNow, b.rebuildMarked()
	}
}

// addBlock makes a block of the oldest links that are in none, if there are enough of them from the position
// newest on.
func (b *blockBuilder) addBlock(newest []byte) (blockWork, error) {
	b.blocks.First()
	end, err := b.blocks.position()
	if err != nil {
		return noWork, err
	}
	positions, err := b.oldest(nil, end, blockLinks)
	if err != nil || len(positions) < blockLinks {
		return noWork, err
	}
	if bytes.Compare(positions[blockLinks-1], newest) < 0 {
		return workLater, nil
	}
	start, err := b.fill(positions)
	if err != nil {
		return noWork, err
	}
	return workNow, b.store(start, end)
}

// countMarks returns how many marks there are, up to maxMarks.
func (b *blockBuilder) countMarks() (n int, err error) {
	for ok := b.marks.First(); ok && n < maxMarks; ok = b.marks.Next() {
		n++
	}
	return n, readError(b.marks.Error())
}

// rebuildMarked builds the filter of the block that has the first mark again. If that block has grown too
// large, it only splits off its oldest links.
func (b *blockBuilder) rebuildMarked() error {
	b.marks.First()
	mark, err := b.marks.position()
	if mark == nil {
		return err
	}
	next := b.blocks.key(after(markedPosition(mark)))
	b.blocks.SeekLT(next)
	start, err := b.blocks.position()
	if err != nil {
		return err
	}
	start = bytes.Clone(start)
	b.blocks.SeekGE(next)
	end, err := b.blocks.position()
	if err != nil {
		return err
	}
	if start == nil {
		// The link is in no block. Any block that is made for it later comes from a later snapshot.
		return b.unmark(nil, end)
	}

	positions, err := b.oldest(start, end, maxBlockLinks+1)
	if err != nil {
		return err
	}
	if len(positions) == 0 {
		return b.remove(start, end)
	}
	newest := positions[len(positions)-1]
	if len(positions) > maxBlockLinks {
		positions = positions[:blockLinks]
	}
	filled, err := b.fill(positions)
	if err != nil {
		return err
	}
	if bytes.Equal(filled, newest) {
		return b.store(start, end)
	}
	// The rest of the block is marked, because its filter still has the text of the links that it loses.
	return errors.Join(b.store(filled, end), b.to.Set(markKey(b.workspace, newest, 0), nil, nil))
}

// oldest returns the last n positions of links in [start, end), the oldest first. A nil end is no limit.
func (b *blockBuilder) oldest(start, end []byte, n int) (positions [][]byte, err error) {
	if end == nil {
		b.entries.Last()
	} else {
		b.entries.SeekLT(b.entries.key(end))
	}
	for ; len(positions) < n; b.entries.Prev() {
		position, err := b.entries.position()
		if position == nil || bytes.Compare(position, start) < 0 {
			return positions, err
		}
		positions = append(positions, bytes.Clone(position))
	}
	return positions, nil
}

// fill makes a new filter from the links at positions, until it has blockBytes of text. It returns the last
// position that it used.
func (b *blockBuilder) fill(positions [][]byte) (last []byte, err error) {
	*b.filter = textFilter{}
	for _, last = range positions {
		switch l, _, err := readIndexed(b.from, last); {
		case errors.Is(err, envelope.ErrDamaged):
			// A search must report the damage, and not miss the link.
			b.filter.addEverything()
		case err != nil:
			return nil, err
		default:
			b.filter.add(&l)
		}
		if b.filter.textBytes >= blockBytes {
			break
		}
	}
	return last, nil
}

// store makes the filter that of the block [start, end).
func (b *blockBuilder) store(start, end []byte) (err error) {
	for n := range filterParts {
		err = errors.Join(err, b.to.Set(b.partKey(n, start), b.filter.finishPart(n), nil))
	}
	return errors.Join(err, b.unmark(start, end))
}

// remove deletes a block that has no links left. Its range then belongs to the block before it, if any.
func (b *blockBuilder) remove(start, end []byte) (err error) {
	for n := range filterParts {
		err = errors.Join(err, b.to.Delete(b.partKey(n, start), nil))
	}
	return errors.Join(err, b.unmark(start, end))
}

func (b *blockBuilder) partKey(n int, start []byte) []byte {
	return slices.Concat(filterPart(b.workspace, byte(n)), start)
}

// unmark deletes the snapshot's marks of the positions in [start, end).
func (b *blockBuilder) unmark(start, end []byte) error {
	for b.marks.SeekGE(b.marks.key(start)); ; b.marks.Next() {
		mark, err := b.marks.position()
		if mark == nil || end != nil && bytes.Compare(markedPosition(mark), end) >= 0 {
			return err
		}
		// SingleDelete lets pebble drop the mark together with its tombstone. A mark that was set twice may
		// come back, which only costs another build.
		if err := b.to.SingleDelete(b.marks.Key(), nil); err != nil {
			return err
		}
	}
}
