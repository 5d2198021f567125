package dynamo

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	maxListLimit = 1000

	// One call of List stops once it has scanned this many links or this many bytes.
	maxScannedLinks = 2000
	maxScannedBytes = 4 << 20

	// A search reads the index in rounds of growing size, so that it costs little if matches are common.
	firstRound  = 128
	roundGrowth = 4

	// The index does not hold the sizes of records, so a chunk of them can overshoot maxScannedBytes. The
	// first chunk is therefore small, and later chunks are sized by the average record so far.
	firstChunk = 50
	maxChunk   = 200
)

func (s links) List(ctx context.Context, q store.ListQuery) (store.Page, error) {
	if q.Limit < 1 || q.Limit > maxListLimit {
		return store.Page{}, fmt.Errorf("list links: the limit is %d; use 1 to %d", q.Limit, maxListLimit)
	}
	within := allRanks
	if !q.Bin {
		within = createdBetween(q.CreatedFrom, q.CreatedTo)
	}
	if len(q.Cursor) > 0 {
		rank, err := decodeCursor(q.Cursor)
		if err != nil {
			return store.Page{}, err
		}
		within = within.below(rank)
	}
	newest, err := s.sourceFor(ctx, &q)
	if err != nil {
		return store.Page{}, err
	}
	w := listScan{links: s, limit: q.Limit, selects: q.Selector(), maxScanned: q.Limit}
	round := q.Limit
	if q.Filtered() {
		w.maxScanned = maxScannedLinks
		round = max(round, firstRound)
	}
	for ; ; round = min(round*roundGrowth, w.maxScanned-w.scanned) {
		// The one extra entry tells whether anything follows.
		entries, err := newest(ctx, within, round+1)
		if err != nil {
			return store.Page{}, err
		}
		n, err := w.scan(ctx, entries[:min(round, len(entries))])
		if err != nil {
			return store.Page{}, err
		}
		if n == len(entries) {
			return store.Page{Links: w.matches}, nil
		}
		last := entries[n-1].rank
		next, err := encodeCursor(last)
		if err != nil {
			return store.Page{}, err
		}
		if w.done() {
			return store.Page{Links: w.matches, Next: next}, nil
		}
		within = within.below(last)
	}
}

// listScan holds the progress of one call of List.
type listScan struct {
	links      links
	limit      int
	selects    func(*link.Link) bool
	maxScanned int

	matches        []link.Link
	scanned, bytes int
}

func (w *listScan) done() bool {
	return len(w.matches) == w.limit || w.scanned == w.maxScanned || w.bytes >= maxScannedBytes
}

// scan loads and filters the links of entries until the scan is done. It returns how many entries it used.
func (w *listScan) scan(ctx context.Context, entries []indexEntry) (n int, err error) {
	for n < len(entries) && !w.done() {
		size := firstChunk
		if w.bytes > 0 {
			size = min(maxChunk, 1+(maxScannedBytes-w.bytes)/(1+w.bytes/w.scanned))
		}
		chunk := entries[n:min(n+size, len(entries))]
		found, err := w.links.load(ctx, chunk)
		if err != nil {
			return 0, err
		}
		for _, e := range chunk {
			if len(w.matches) == w.limit {
				break
			}
			l, ok := found[e.key]
			n++
			w.scanned++
			w.bytes += l.size
			if e.term != nil && (!ok || !hasEntry(&l.Link, e.term.key)) {
				_ = w.links.removeIfAbandoned(ctx, e.term) // The next list tries again.
				continue
			}
			delete(found, e.key)
			// An index lags, so it can name a link that has since been deleted or changed.
			if ok && w.selects(&l.Link) {
				w.matches = append(w.matches, l.Link)
			}
		}
	}
	return n, nil
}

// sizedLink is a link and the size of its record.
type sizedLink struct {
	link.Link
	size int
}

// load reads the links that entries refer to. An eventually consistent read can miss a link that the index
// already has, and the cursor would then skip that link for good. So any missing links are read again with a
// consistent read.
func (s links) load(ctx context.Context, entries []indexEntry) (map[key]sizedLink, error) {
	found := make(map[key]sizedLink, len(entries))
	for _, c := range []store.Consistency{store.Eventual, store.Strong} {
		var keys []key
		asked := make(map[key]bool)
		for _, e := range entries {
			if _, ok := found[e.key]; !ok && !asked[e.key] {
				keys = append(keys, e.key)
				asked[e.key] = true
			}
		}
		items, err := s.table.getAll(ctx, keys, c)
		if err != nil {
			return nil, err
		}
		for _, it := range items {
			l, err := decodeLink(it)
			if err != nil {
				return nil, err
			}
			found[slotKey(l.Slot())] = sizedLink{l, len(readItem(it).blob(attrRecord))}
		}
	}
	return found, nil
}

// encodeCursor wraps the last scanned rank in an envelope. A cursor names no workspace, so it can't give
// access to another one.
func encodeCursor(rank string) ([]byte, error) {
	raw, err := hex.DecodeString(rank)
	if err != nil || len(raw) != rankBytes {
		return nil, fmt.Errorf("index %s: %w: rank %q", byWorkspace.name, envelope.ErrDamaged, rank)
	}
	return envelope.Seal(format, raw), nil
}

func decodeCursor(cursor []byte) (rank string, err error) {
	raw, err := envelope.Open(format, cursor)
	if err != nil || len(raw) != rankBytes {
		return "", store.ErrBadCursor
	}
	return hex.EncodeToString(raw), nil
}
