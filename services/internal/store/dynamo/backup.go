package dynamo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

type backups struct{ db *DB }

// emitter receives the records of a dump. It is safe for concurrent use.
type emitter func(store.Record) error

// Dump scans one table after another, with consistent reads. It scans the control table after the links, so
// that the dump has every domain, workspace and code range that the links use.
func (b backups) Dump(ctx context.Context, emit func(store.Record) error) ([]string, error) {
	var mu sync.Mutex
	d := emitter(func(r store.Record) error {
		mu.Lock()
		defer mu.Unlock()
		return emit(r)
	})
	others, err := b.otherRegions(ctx)
	if err != nil {
		return nil, err
	}
	if err := b.db.links.eachItem(ctx, d.link); err != nil {
		return nil, err
	}
	if err := b.db.control.eachItem(ctx, d.document); err != nil {
		return nil, err
	}
	othersWithCounts, err := counters{table: b.db.counters}.dump(ctx, d)
	return slices.Compact(slices.Sorted(slices.Values(append(others, othersWithCounts...)))), err
}

// otherRegions returns the other regions that have a replica of the links table.
func (b backups) otherRegions(ctx context.Context) ([]string, error) {
	d, err := b.db.links.describe(ctx)
	if err != nil {
		return nil, err
	}
	regions := slices.Clone(b.db.regions.Others)
	for _, replica := range d.Replicas {
		regions = append(regions, aws.ToString(replica.RegionName))
	}
	return slices.DeleteFunc(regions, func(name string) bool { return name == b.db.cfg.Region }), nil
}

func (emit emitter) link(it item) error {
	l, err := decodeLink(it)
	if !errors.Is(err, envelope.ErrDamaged) {
		if err != nil {
			return err
		}
		return emit(store.Record{Link: &l})
	}
	k := readItem(it).key()
	ref := parseRef(k.pk)
	slot := link.Slot{Domain: ref.Domain, Folded: ref.Code}
	if spelling, sibling := strings.CutPrefix(k.sk, "="); sibling {
		slot.Spelling = spelling
	}
	if slotKey(slot) != k {
		return emit(store.Record{Damage: &store.Damage{Description: fmt.Sprintf("the item pk=%q sk=%q of the links table", k.pk, k.sk)}})
	}
	return emit(store.DamagedLink(slot))
}

func (emit emitter) document(it item) error {
	d, err := decodeDocument(it)
	switch {
	case isTermCollection(d.Collection):
		return nil // A restore makes these from the links.
	case errors.Is(err, envelope.ErrDamaged):
		return emit(store.DamagedDocument(d.Collection, d.ID))
	case err != nil:
		return err
	}
	return emit(store.Record{Document: &d})
}

// parseRef is the inverse of joinRef.
func parseRef(joined string) link.Ref {
	domain, code, _ := strings.Cut(joined, "/")
	if plain, err := url.PathUnescape(domain); err == nil {
		domain = plain
	}
	return link.Ref{Domain: domain, Code: code}
}
