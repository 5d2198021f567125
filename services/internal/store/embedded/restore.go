package embedded

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/store"
)

// Load adds nothing to the outbox.
func (b backups) Load(ctx context.Context, records []store.Record) error {
	return b.db.gate.write(ctx, b.db.records.db, func() error { return b.load(records) })
}

func (b backups) load(records []store.Record) error {
	links := b.db.records.db.NewBatch()
	defer links.Close()
	counters := b.db.counters.db.NewBatch()
	defer counters.Close()
	control := documents{b.db.records, controlPrefix}
	for _, r := range records {
		var err error
		switch {
		case r.Link != nil:
			_, err = b.db.records.stage(links, linkKey(r.Link.Slot().Key()), r.Link, nil)
		case r.Document != nil:
			d := r.Document
			err = links.Set(control.key(d.Collection, d.ID), encodeDocument(d), nil)
		case r.Clicks != nil:
			err = loadClicks(counters, r.Clicks)
		// An empty value is not a valid envelope, so it reads as damaged.
		case r.Damage.Slot.Folded != "":
			err = links.Set(linkKey(r.Damage.Slot.Key()), nil, nil)
		case r.Damage.Collection != "":
			err = links.Set(control.key(r.Damage.Collection, r.Damage.ID), nil, nil)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(links.Commit(pebble.Sync), counters.Commit(pebble.Sync))
}

func loadClicks(b *pebble.Batch, c *store.Clicks) error {
	switch c.Period {
	case store.PeriodHour:
		return b.Set(appendPeriodKey(nil, hourPrefix, c.Subject, c.Start), c.Parts, nil)
	case store.PeriodDay:
		return b.Set(appendPeriodKey(nil, dayPrefix, c.Subject, c.Start), c.Parts, nil)
	case store.PeriodAllTime:
		return b.Set(appendSubjectKey(nil, totalPrefix, c.Subject), c.Parts, nil)
	default:
		return nil
	}
}

func (b backups) NonEmpty(ctx context.Context, ignored ...string) (nonEmpty store.NonEmptyStores, err error) {
	if err := b.db.gate.enter(ctx); err != nil {
		return nonEmpty, err
	}
	defer b.db.gate.leave()

	find := func(found *bool, from pebble.Reader, lower, upper byte, ignored []string) error {
		return scan(from, []byte{lower}, []byte{upper}, func(key, _ []byte) (bool, error) {
			collection, _, _ := bytes.Cut(key[1:], []byte{0})
			*found = !slices.Contains(ignored, string(collection))
			return !*found, nil
		})
	}
	links := b.db.records.db
	err = errors.Join(
		find(&nonEmpty.Links, links, linkPrefix, linkPrefix+1, nil),
		find(&nonEmpty.Control, links, controlPrefix, controlPrefix+1, ignored),
		find(&nonEmpty.State, links, statePrefix, statePrefix+1, ignored),
		find(&nonEmpty.Counters, b.db.counters.db, 0, 0xff, nil))
	return nonEmpty, err
}
