package dynamo

import (
	"context"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A link's item is keyed by "<domain>/<folded code>", and by "head" or "=<spelling>".
const (
	// attrRecord holds the output of link.Encode. The other attributes exist only for conditions and indexes.
	attrRecord  = "record"
	attrVersion = "ver"
)

type links struct {
	table table
	// terms is the table that has the term entries.
	terms    table
	backfill *backfill
	now      func() time.Time
}

func slotKey(s link.Slot) key {
	k := key{pk: joinRef(s.Domain, s.Folded), sk: "head"}
	if s.Spelling != "" {
		k.sk = "=" + s.Spelling
	}
	return k
}

func (s links) Get(ctx context.Context, slot link.Slot, c store.Consistency) (link.Link, error) {
	it, err := s.table.get(ctx, slotKey(slot), c)
	if err != nil {
		return link.Link{}, err
	}
	if it == nil {
		return link.Link{}, store.ErrNotFound
	}
	return decodeLink(it)
}

func (s links) Insert(ctx context.Context, l link.Link) (link.Link, error) {
	entries := termEntries(&l)
	if err := s.addEntries(ctx, entries, 0); err != nil {
		return link.Link{}, err
	}
	existing, err := s.put(ctx, &l, ifAbsent)
	if err != nil {
		return link.Link{}, err
	}
	_ = s.removeStale(ctx, entries, existing) // If this fails, a list that meets them removes them later.
	if existing == nil || existing.CreateToken != l.CreateToken {
		return link.Link{}, store.ErrTaken
	}
	return *existing, nil
}

func (s links) Replace(ctx context.Context, l link.Link) error {
	previous, err := s.current(ctx, slotKey(l.Slot()))
	if err != nil {
		return err
	}
	var added []termEntry
	if previous != nil && previous.Version == l.Version-1 {
		added = addedEntries(&l, previous)
	}
	if err := s.addEntries(ctx, added, l.Version); err != nil {
		return err
	}
	tracked, ambiguous := trackAmbiguity(ctx)
	existing, err := s.put(tracked, &l, condition{"ver = :previous", item{":previous": number(l.Version - 1)}})
	if err != nil {
		return err
	}
	_ = s.removeStale(ctx, append(added, termEntries(previous)...), existing) // If this fails, the relay repeats it.
	// If an attempt may have succeeded and the link has been edited again since, there is no way to tell
	// whether this write took effect. ErrConflict would make the caller apply its edit a second time.
	if *ambiguous && existing != nil && existing.Version > l.Version {
		return errOutcomeUnknown
	}
	if existing == nil || existing.LastWrite.Token != l.LastWrite.Token {
		return store.ErrConflict
	}
	return nil
}

// current returns the link at k, read consistently, or nil.
func (s links) current(ctx context.Context, k key) (*link.Link, error) {
	it, err := s.table.get(ctx, k, store.Strong)
	if it == nil {
		return nil, err
	}
	l, err := decodeLink(it)
	return &l, err
}

// put stores l if c holds. It returns the link that is in the slot afterwards: l, another link, or nil.
func (s links) put(ctx context.Context, l *link.Link, c condition) (*link.Link, error) {
	it, err := encodeLink(l)
	if err != nil {
		return nil, err
	}
	stored, other, err := s.table.putOrGetExisting(ctx, slotKey(l.Slot()), it, c)
	if stored {
		return l, nil
	}
	if other == nil {
		return nil, err
	}
	existing, err := decodeLink(other)
	return &existing, err
}

func encodeLink(l *link.Link) (item, error) {
	record, err := link.Encode(l)
	if err != nil {
		return nil, err
	}
	it := indexKeys(l)
	it[attrRecord], it[attrVersion] = blob(record), number(l.Version)
	return it, nil
}

func decodeLink(it item) (link.Link, error) {
	f := readItem(it)
	l, err := link.Decode(f.blob(attrRecord))
	f.fail(err)
	if f.firstErr != nil {
		return link.Link{}, f.err()
	}
	return l, nil
}
