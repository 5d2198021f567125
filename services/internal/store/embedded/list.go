package embedded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A cursor is an envelope around the time and slot of the last link that was scanned. It names no workspace,
// so it can only refer to a position in the caller's own.
const (
	cursorVersion = 1
	indexTimeSize = 8
)

// One call of List stops once it has read this many links or this many bytes, or has ruled out this many links
// one by one through the indexes.
const (
	maxScannedLinks = 10_000
	maxScannedBytes = 32 << 20
	maxSkippedLinks = 500_000
)

// workspacePrefix returns the start of a workspace's keys of one kind.
func workspacePrefix(kind byte, workspace string) []byte {
	key := append(make([]byte, 0, 64), kind)
	key = binary.AppendUvarint(key, uint64(len(workspace)))
	return append(append(key, workspace...), 0)
}

// cutWorkspace splits a key that starts with a workspacePrefix.
func cutWorkspace(key []byte) (workspace string, rest []byte, ok bool) {
	length, n := binary.Uvarint(key[1:])
	if n <= 0 || length >= uint64(len(key)-1-n) {
		return "", nil, false
	}
	name := key[1+n:]
	return string(name[:length]), name[length+1:], true
}

// indexKey returns the key of l's entry in the workspace index, given the key of l's record. It returns nil
// for a tombstone.
func indexKey(l *link.Link, key []byte) []byte {
	if l.Deleted() {
		return nil
	}
	return append(appendTime(workspacePrefix(indexPrefix, l.Workspace), l.CreatedAt.UnixMicro()), key[1:]...)
}

// indexedLink is the inverse of indexKey. It returns the key of the link that an entry refers to, or nil if
// the entry is malformed.
func indexedLink(entry []byte) []byte {
	_, position, ok := cutWorkspace(entry)
	if !ok || len(position) <= indexTimeSize {
		return nil
	}
	return linkKey(string(position[indexTimeSize:]))
}

// appendTime appends eight bytes that sort the newest first.
func appendTime(key []byte, micros int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(micros)^math.MaxInt64)
}

// positionOf returns the position of a link that is listed under the time t, given the key of its record.
func positionOf(t time.Time, key []byte) []byte {
	return append(appendTime(make([]byte, 0, indexTimeSize+len(key)), t.UnixMicro()), key[1:]...)
}

// olderThan returns the position at which the links created before t begin.
func olderThan(t time.Time) []byte { return appendTime(nil, t.Add(-time.Nanosecond).UnixMicro()) }

// readIndexed returns the link at a position, and its stored size.
func readIndexed(from pebble.Reader, position []byte) (link.Link, int, error) {
	return readReferenced(from, linkKey(string(position[min(indexTimeSize, len(position)):])))
}

// listBounds returns the positions between which the answer to q lies. A nil upper bound is no limit. A cursor
// only narrows the bounds.
func listBounds(q *store.ListQuery) (lower, upper []byte, err error) {
	if !q.CreatedTo.IsZero() && !q.Bin {
		lower = olderThan(q.CreatedTo)
	}
	if !q.CreatedFrom.IsZero() && !q.Bin {
		upper = olderThan(q.CreatedFrom)
	}
	if len(q.Cursor) > 0 {
		last, err := envelope.Open(cursorVersion, q.Cursor)
		if err != nil || len(last) <= indexTimeSize {
			return nil, nil, store.ErrBadCursor
		}
		if resume := after(last); bytes.Compare(resume, lower) > 0 {
			lower = resume
		}
	}
	return lower, upper, nil
}

func (s links) List(ctx context.Context, q store.ListQuery) (store.Page, error) {
	if q.Limit < 1 {
		return store.Page{}, fmt.Errorf("list links: the limit is %d; it must be at least 1", q.Limit)
	}
	lower, upper, err := listBounds(&q)
	if err != nil {
		return store.Page{}, err
	}
	// This is read before the snapshot is taken, so that the snapshot has every index that counts as usable.
	usable := s.records.indexes.usable()
	w := listScan{query: &q, upper: upper}
	err = s.records.readMany(ctx, allLinks, func(from pebble.Reader) error {
		return withIterators(from, func(its *iterators) error {
			if w.conditions, err = openConditions(ctx, its, &q, usable); err != nil {
				return err
			}
			return w.run(ctx, from, lower)
		})
	})
	if err != nil {
		return store.Page{}, err
	}
	return w.page, nil
}

// openConditions returns the candidates for each of q's conditions that has a usable index. The first holds
// only positions of links.
func openConditions(ctx context.Context, its *iterators, q *store.ListQuery, usable usableIndexes) (conditions []candidates, err error) {
	if q.Bin && !usable.terms {
		bin, err := scanForBin(ctx, its.from, q.Workspace)
		return []candidates{bin}, err
	}
	prefixes := [][]byte{workspacePrefix(indexPrefix, q.Workspace)}
	if terms := q.Terms(); len(terms) > 0 && usable.terms {
		prefixes = nil
		for _, term := range terms {
			prefixes = append(prefixes, termEntries(q.Workspace, term))
		}
	}
	for _, prefix := range prefixes {
		x, err := its.index(prefix)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, x)
	}
	if probes := queryProbes(q); len(probes) > 0 && usable.text && !q.Bin {
		text, err := openTextSearch(ctx, its, q.Workspace, probes)
		return append(conditions, text), err
	}
	return conditions, nil
}

// listScan holds the progress of one call of List.
type listScan struct {
	query      *store.ListQuery
	conditions []candidates
	upper      []byte

	page                           store.Page
	scanned, scannedBytes, skipped int
}

// run reads the links whose positions are candidates for all conditions, from the position at on.
func (w *listScan) run(ctx context.Context, from pebble.Reader, at []byte) error {
	selects := w.query.Selector()
	var last []byte
	for {
		position, err := w.conditions[0].seek(at)
		if position == nil || w.upper != nil && bytes.Compare(position, w.upper) >= 0 {
			return err
		}
		if at, err = w.furthest(position); at == nil {
			return err
		}
		isCandidate := bytes.Equal(at, position)
		if w.skipped == maxSkippedLinks || isCandidate && w.full() {
			w.page.Next = envelope.Seal(cursorVersion, last)
			return nil
		}
		last = append(last[:0], position...)
		if !isCandidate {
			w.skipped++
			continue
		}
		l, size, err := readIndexed(from, position)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		w.scanned++
		w.scannedBytes += size
		if selects(&l) {
			w.page.Links = append(w.page.Links, l)
		}
		at = after(position)
	}
}

// furthest returns a copy of position if it is a candidate for all other conditions. Otherwise it returns a later
// position before which no link can match, or nil if none can.
func (w *listScan) furthest(position []byte) (_ []byte, err error) {
	for _, c := range w.conditions[1:] {
		if position, err = c.seek(position); position == nil {
			return nil, err
		}
	}
	return bytes.Clone(position), nil
}

func (w *listScan) full() bool {
	return len(w.page.Links) == w.query.Limit || w.scanned == maxScannedLinks || w.scannedBytes >= maxScannedBytes
}
