// Package pathtally counts the visits to a domain's unknown paths in bounded memory.
//
// A tally is exact until it has seen more than Capacity paths. It then drops paths, and one that comes back
// starts again at zero, so a count is never too high. Two kinds of path are never dropped:
//
//   - The Capacity/2 with the highest counts, so that a flood of single visits can't push out what is known.
//   - Any with over 1/(Capacity/2+1) of all visits, so that a new path gets in however full the tally is. The
//     Misra-Gries algorithm finds these. No count is too low by more than that share, also after merges.
package pathtally

import (
	"cmp"
	"iter"
	"slices"
)

const (
	// Capacity is how many paths a tally keeps.
	Capacity = 500
	// slack is how many more Add lets it have, so that a flood does not sort it for every visit.
	slack = Capacity / 4
)

// Tally holds the visits of each path. The zero value is empty. It is not safe for concurrent use.
type Tally struct {
	paths map[string]*count
}

type count struct {
	visits int64
	// credit is the Misra-Gries counter. It grows with visits, and shrinks whenever paths are dropped.
	credit int64
}

// Add counts a visit to a path that Clean has returned. It allocates only for a new path.
func (t *Tally) Add(path []byte) {
	if c := t.paths[string(path)]; c != nil {
		c.visits++
		c.credit++
		return
	}
	t.add(string(path), count{visits: 1, credit: 1})
	if len(t.paths) > Capacity+slack {
		t.shrink()
	}
}

// Merge adds the visits of other, which it does not change.
func (t *Tally) Merge(other *Tally) {
	for path, c := range other.paths {
		t.add(path, *c)
	}
	if len(t.paths) > Capacity {
		t.shrink()
	}
}

// All yields each path with its visits, in no order.
func (t *Tally) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for path, c := range t.paths {
			if !yield(path, c.visits) {
				return
			}
		}
	}
}

func (t *Tally) add(path string, more count) {
	if c := t.paths[path]; c != nil {
		c.visits += more.visits
		c.credit += more.credit
		return
	}
	if t.paths == nil {
		t.paths = map[string]*count{}
	}
	t.paths[path] = new(more)
}

// shrink drops all but Capacity paths. Ties fall as the map's random order has it, so no spelling is favoured.
func (t *Tally) shrink() {
	type entry struct {
		*count
		path string
	}
	entries := make([]entry, 0, len(t.paths))
	for path, c := range t.paths {
		entries = append(entries, entry{c, path})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(b.credit, a.credit) })
	charge, inCredit := entries[Capacity/2].credit, 0
	for _, e := range entries {
		e.credit = max(e.credit-charge, 0)
		if e.credit > 0 {
			inCredit++
		}
	}
	slices.SortFunc(entries[inCredit:], func(a, b entry) int { return cmp.Compare(b.visits, a.visits) })
	for _, e := range entries[Capacity:] {
		delete(t.paths, e.path)
	}
}
