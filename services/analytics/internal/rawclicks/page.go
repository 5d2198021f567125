package rawclicks

import (
	"cmp"
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// Key orders clicks: the newest first, and within a millisecond by a hash of all that they hold. It does not depend
// on where a click is stored. Clicks with the same key can't be told apart, and are all in one region.
type Key struct {
	// At is in Unix milliseconds.
	At   int64
	Hash uint64
}

func (k Key) compare(o Key) int { return cmp.Or(cmp.Compare(o.At, k.At), cmp.Compare(o.Hash, k.Hash)) }

// Position is where a page starts: after the first Skip clicks that have Key.
type Position struct {
	Key

	Skip int64
}

// Before returns the position of the newest click that is earlier than a time.
func Before(at int64) Position { return Position{Key: Key{At: at - 1, Hash: 1<<64 - 1}} }

// Entry is a click on a page.
type Entry struct {
	Key

	Click *kurzv1.Click
}

func sortEntries(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return a.compare(b.Key) })
}

// Page is the first clicks from a position on.
type Page struct {
	Entries []Entry
	// SearchedFrom, unless it is 0, means that the search reached its limit on work. It then has left out the
	// clicks before this time.
	SearchedFrom int64
}

// Join returns the first size clicks of the regions' pages, and the position after them, which is nil at the end.
// Each region must have been asked for size+1 clicks from start.
func Join(pages []Page, start Position, size int) (entries []Entry, next *Position) {
	var searchedFrom int64
	for _, p := range pages {
		entries, searchedFrom = append(entries, p.Entries...), max(searchedFrom, p.SearchedFrom)
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.At < searchedFrom })
	sortEntries(entries)
	if len(entries) <= size {
		if searchedFrom != 0 {
			next = new(Before(searchedFrom))
		}
		return entries, next
	}
	entries, next = entries[:size], &Position{Key: entries[size].Key}
	for i := size - 1; i >= 0 && entries[i].Key == next.Key; i-- {
		next.Skip++
	}
	if next.Key == start.Key {
		next.Skip += start.Skip
	}
	return entries, next
}
