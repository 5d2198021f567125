package conversions

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A segment ends at whichever of these it reaches first.
const (
	entriesPerSegment = 500
	segmentBytes      = 120 << 10
)

// segment is a compact copy of a run of entries. Its id is one more than the Through of the segment before it.
type segment struct {
	// Through is the number of its last entry.
	Through uint64   `json:"through"`
	Texts   []string `json:"texts"`
	// Rows has a run of varints for each conversion, in the order of packer.add. A text is its index in Texts.
	Rows   []byte   `json:"rows"`
	Erased []string `json:"erased,omitempty"`
}

// packer builds a segment.
type packer struct {
	segment

	texts     dictionary[string]
	textBytes int
}

func (p *packer) add(entryNumber uint64, c *Conversion) {
	for _, n := range [...]uint64{
		entryNumber, p.text(c.Link), p.text(c.Name), p.text(c.Currency), uint64(c.Minute), c.Serial, c.Campaign, uint64(c.Amount),
	} {
		p.Rows = binary.AppendUvarint(p.Rows, n)
	}
	for _, digest := range c.Digests {
		p.Rows = binary.AppendUvarint(p.Rows, uint64(digest))
	}
}

func (p *packer) text(text string) uint64 {
	index := p.texts.add(text)
	if len(p.texts.values) > len(p.Texts) {
		p.Texts, p.textBytes = p.texts.values, p.textBytes+len(text)
	}
	return uint64(index)
}

func (p *packer) addErased(names []string) {
	for _, name := range names {
		p.Erased, p.textBytes = append(p.Erased, name), p.textBytes+len(name)
	}
}

// full allows for JSON, in which a byte of text can take six.
func (p *packer) full() bool { return len(p.Rows)+6*p.textBytes >= segmentBytes }

// each visits the conversions in s. A Conversion is valid only during its visit.
func (s *segment) each(visit func(entryNumber uint64, c *Conversion)) error {
	var c Conversion
	var n [8 + len(clickid.Dimensions)]uint64
	for rest := s.Rows; len(rest) > 0; {
		for i := range n {
			var size int
			if n[i], size = binary.Uvarint(rest); size <= 0 {
				return fmt.Errorf("a segment of conversions ends within a row: %w", envelope.ErrDamaged)
			}
			rest = rest[size:]
		}
		if max(n[1], n[2], n[3]) >= uint64(len(s.Texts)) {
			return fmt.Errorf("a segment of conversions lacks a text: %w", envelope.ErrDamaged)
		}
		c.Link, c.Name, c.Currency = s.Texts[n[1]], s.Texts[n[2]], s.Texts[n[3]]
		c.Minute, c.Serial, c.Campaign, c.Amount = clickstats.Minute(n[4]), n[5], n[6], int64(n[7])
		for i := range c.Digests {
			c.Digests[i] = uint32(n[8+i])
		}
		visit(n[0], &c)
	}
	return nil
}

// Run packs new entries into segments until ctx ends.
func (s *Store) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case w := <-s.unpacked:
			// A conflict means that another instance is packing. After a failure, later entries ask again.
			if err := w.pack(ctx); err != nil && !errors.Is(err, store.ErrConflict) && ctx.Err() == nil {
				s.log.Warn("conversions could not be packed, so their stats may be slow to load after a start", "error", err)
			}
		}
	}
}

// pack stores as many new segments as the log has entries for.
func (w *workspace) pack(ctx context.Context) error {
	lastID, err := w.segments.last(ctx, 0)
	if err != nil {
		return err
	}
	last, err := w.segments.Get(ctx, idOf(lastID))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	packed, p := last.Value.Through, new(packer)
	return w.entries.each(ctx, packed, pageSize, func(number uint64, e store.Entry[entry]) (bool, error) {
		for i := range e.Value.Records {
			p.add(number, &e.Value.Records[i].Conversion)
		}
		p.addErased(e.Value.Erased)
		if number%entriesPerSegment != 0 && !p.full() {
			return true, nil
		}
		p.Through = number
		_, err := w.segments.Save(ctx, store.Entry[segment]{ID: idOf(packed + 1), Value: p.segment})
		packed, p = number, new(packer)
		return true, err
	})
}
