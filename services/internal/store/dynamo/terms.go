package dynamo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A global index can hold a link only once, so tags, owners and the bin are indexed by items of their own, called
// term entries. They are documents of the control table, which keeps them out of the links table's stream. Their
// collection is "link-index/<workspace>#<partition number>", and their id is the term, store.TermEnd and a rank.
//
// There are no transactions. So an entry is written before its link, and removed after its link has lost the
// term. In between it is stale, which readers notice when they load the link. Each entry has the version of the
// link that it was written for, and only a link of at least that version can show that it is stale.
const (
	termCollections = "link-index/"
	termPartitions  = 8

	termWritesInFlight = 16
	// abandonedAfter is the age at which the write that an entry was made for has certainly ended.
	abandonedAfter = time.Hour
)

// termEntry is one of a link's entries.
type termEntry struct {
	key key
	termBody
}

// termBody is the body of an entry's document, in JSON.
type termBody struct {
	// PK and SK are the link's key.
	PK  string `json:"pk"`
	SK  string `json:"sk"`
	Tag string `json:"tag,omitempty"`
	// Written is a Unix time. It is set only in a stored entry.
	Written int64 `json:"at"`
}

func isTermCollection(pk string) bool { return strings.HasPrefix(pk, termCollections) }

func termPartition(workspace string, hash int) string {
	return fmt.Sprintf("%s%s#%x", termCollections, workspace, hash%termPartitions)
}

// termEntries returns the entries that l should have. A nil link has none.
func termEntries(l *link.Link) (entries []termEntry) {
	if l == nil {
		return nil
	}
	for _, p := range store.Postings(l) {
		rank, hash := rankAt(p.Time, l.Slot())
		record := slotKey(l.Slot())
		entries = append(entries, termEntry{
			key:      key{termPartition(l.Workspace, hash), string(p.Term) + store.TermEnd + rank},
			termBody: termBody{PK: record.pk, SK: record.sk, Tag: p.Tag},
		})
	}
	return entries
}

func hasEntry(l *link.Link, k key) bool {
	return slices.ContainsFunc(termEntries(l), func(e termEntry) bool { return e.key == k })
}

// addedEntries returns the entries of l that previous does not have.
func addedEntries(l, previous *link.Link) []termEntry {
	old := termEntries(previous)
	return slices.DeleteFunc(termEntries(l), func(e termEntry) bool { return slices.Contains(old, e) })
}

// staleEntries returns the entries that current does not have.
func staleEntries(entries []termEntry, current *link.Link) []termEntry {
	own := termEntries(current)
	return slices.DeleteFunc(slices.Clone(entries), func(e termEntry) bool {
		return slices.ContainsFunc(own, func(o termEntry) bool { return o.key == e.key })
	})
}

func (e termEntry) item(version int64, now time.Time) item {
	e.Written = now.Unix()
	body, _ := json.Marshal(e.termBody) // Strings and a number can always be encoded.
	it := encodeDocument(&store.Document{Token: link.NewToken(), Body: body})
	it[attrVersion] = number(version)
	return it
}

// storedEntry is an entry as it was read.
type storedEntry struct {
	termEntry
	token link.Token
}

func decodeTermEntry(it item) (storedEntry, error) {
	d, err := decodeDocument(it)
	e := storedEntry{termEntry: termEntry{key: key{d.Collection, d.ID}}, token: d.Token}
	if err == nil {
		err = json.Unmarshal(d.Body, &e.termBody)
	}
	return e, err
}

func (e termEntry) termAndRank() (term store.Term, rank string) {
	text, rank, _ := strings.Cut(e.key.sk, store.TermEnd)
	return store.Term(text), rank
}

// notNewer is the condition that an entry was not written for a later version of its link.
func notNewer(version int64) condition {
	return condition{"attribute_not_exists(ver) OR ver <= :ver", item{":ver": number(version)}}
}

// addEntries stores entries for a version of their link. For a link that is yet to be inserted, that is 0.
func (s links) addEntries(ctx context.Context, entries []termEntry, version int64) error {
	return inParallel(ctx, len(entries), termWritesInFlight, func(ctx context.Context, i int) error {
		return ignoreFailedCondition(s.terms.put(ctx, entries[i].key, entries[i].item(version, s.now()), notNewer(version)))
	})
}

// removeStale removes those of the entries that current does not have. current is the link in their slot, now or
// at any earlier time.
func (s links) removeStale(ctx context.Context, entries []termEntry, current *link.Link) error {
	if current == nil {
		return nil
	}
	stale := staleEntries(entries, current)
	return inParallel(ctx, len(stale), termWritesInFlight, func(ctx context.Context, i int) error {
		return ignoreFailedCondition(s.terms.delete(ctx, stale[i].key, notNewer(current.Version)))
	})
}

// removeIfAbandoned removes a stale entry whose writer failed before it had written the link.
func (s links) removeIfAbandoned(ctx context.Context, e *storedEntry) error {
	if s.now().Sub(time.Unix(e.Written, 0)) < abandonedAfter {
		return nil
	}
	current, err := s.current(ctx, key{e.PK, e.SK})
	if err != nil || hasEntry(current, e.key) {
		return err
	}
	return ignoreConflict(documents{table: s.terms}.Delete(ctx, e.key.pk, e.key.sk, e.token))
}
