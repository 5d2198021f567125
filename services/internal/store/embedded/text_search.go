package embedded

import (
	"bytes"
	"context"
	"fmt"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

// textSearch has as its candidates the links that are in no block, those in the blocks whose filters pass all
// probes, and those that have been written since their block's filter was built.
type textSearch struct {
	cancelled func() error
	probes    []probe
	parts     [filterParts]*index
	marks     *index

	// The positions in [start, end) are the next that pass. A nil end is the end of the list.
	start, end []byte
	// exhausted means that no further block passes.
	exhausted bool
}

func openTextSearch(ctx context.Context, its *iterators, workspace string, probes []probe) (s *textSearch, err error) {
	s = &textSearch{cancelled: ctx.Err, probes: probes}
	for _, p := range probes {
		if s.parts[p.part()] == nil {
			if s.parts[p.part()], err = its.index(filterPart(workspace, p.part())); err != nil {
				return nil, err
			}
		}
	}
	if s.marks, err = its.index(workspacePrefix(unfilteredPrefix, workspace)); err != nil {
		return nil, err
	}
	firstBlock, err := s.leadingPart().seek(nil)
	s.end = bytes.Clone(firstBlock)
	return s, err
}

// leadingPart returns the part that the first probe tests.
func (s *textSearch) leadingPart() *index { return s.parts[s.probes[0].part()] }

func (s *textSearch) seek(from []byte) ([]byte, error) {
	if !s.exhausted && s.end != nil && bytes.Compare(from, s.end) >= 0 {
		if err := s.findPassingBlock(from); err != nil {
			return nil, err
		}
	}
	if !s.exhausted && bytes.Compare(from, s.start) >= 0 {
		return from, nil
	}
	marked, err := s.nextMarked(from)
	if err != nil || s.exhausted || marked != nil && bytes.Compare(marked, s.start) < 0 {
		return marked, err
	}
	return s.start, nil
}

func (s *textSearch) nextMarked(from []byte) ([]byte, error) {
	mark, err := s.marks.seek(from)
	// The version at its end can make a mark sort after from although its position is before it.
	for mark != nil && bytes.Compare(markedPosition(mark), from) < 0 {
		s.marks.Next()
		mark, err = s.marks.position()
	}
	return markedPosition(mark), err
}

// findPassingBlock moves start and end to the first block that passes, from the one that holds from on.
func (s *textSearch) findPassingBlock(from []byte) error {
	part := s.leadingPart()
	part.SeekLT(part.key(after(from)))
	for {
		position, err := part.position()
		if s.exhausted = position == nil; s.exhausted {
			return err
		}
		s.start = append(s.start[:0], position...)
		passed, err := s.passes(s.start)
		if err != nil {
			return err
		}
		part = s.leadingPart()
		part.Next()
		if passed {
			position, err = part.position()
			s.end = bytes.Clone(position)
			return err
		}
		if err := s.cancelled(); err != nil {
			return err
		}
	}
}

// passes tests a block's filter, and leaves the leading part at that block. A probe that rules the block out
// becomes the first, because it is the most likely to rule out the next one too.
func (s *textSearch) passes(block []byte) (bool, error) {
	for i, p := range s.probes {
		part := s.parts[p.part()]
		position, err := part.seek(block)
		if err != nil {
			return false, err
		}
		if !bytes.Equal(position, block) {
			return false, fmt.Errorf("%w: a part of a text filter is missing", envelope.ErrDamaged)
		}
		filter, err := part.ValueAndErr()
		if err != nil {
			return false, readError(err)
		}
		if !p.mayBeIn(filter) {
			s.probes[0], s.probes[i] = p, s.probes[0]
			return false, nil
		}
	}
	return true, nil
}
