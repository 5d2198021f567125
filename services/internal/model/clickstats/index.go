package clickstats

import "hash/maphash"

var indexSeed = maphash.MakeSeed()

// nameIndex finds the entries of a breakdown by name. Merging parts is mostly such look-ups, and this takes half
// the time of a map. The zero value is empty.
type nameIndex struct {
	// cells is a hash table with linear probing, at most half full. A cell has the high half of a name's hash
	// and, in its low half, the entry's position plus one.
	cells []uint64
	// size is how many of the first entries are in cells.
	size int
}

// reset must be called whenever entries are moved or removed.
func (x *nameIndex) reset() {
	if x.size > 0 {
		clear(x.cells)
		x.size = 0
	}
}

// find first indexes the entries that were appended since its last call.
func (x *nameIndex) find(entries []entry, name []byte) (at int, found bool) {
	if x.size < len(entries) {
		x.catchUp(entries)
	}
	hash, mask := maphash.Bytes(indexSeed, name)>>32, uint64(len(x.cells)-1)
	for i := hash & mask; x.cells[i] != 0; i = (i + 1) & mask {
		if cell := x.cells[i]; cell>>32 == hash && entries[uint32(cell)-1].Name == string(name) {
			return int(uint32(cell) - 1), true
		}
	}
	return 0, false
}

func (x *nameIndex) catchUp(entries []entry) {
	if old := x.cells; 2*len(entries) > len(old) {
		size := max(4*len(old), 64)
		for size < 2*len(entries) {
			size *= 2
		}
		x.cells = make([]uint64, size)
		for _, cell := range old {
			if cell != 0 {
				x.insert(cell)
			}
		}
	}
	for ; x.size < len(entries); x.size++ {
		x.insert(maphash.String(indexSeed, entries[x.size].Name)>>32<<32 | uint64(x.size+1))
	}
}

func (x *nameIndex) insert(cell uint64) {
	mask := uint64(len(x.cells) - 1)
	i := cell >> 32 & mask
	for x.cells[i] != 0 {
		i = (i + 1) & mask
	}
	x.cells[i] = cell
}
