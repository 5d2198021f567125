package embedded

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// The memory that pendingClicks needs for a subject and for a name, in addition to their text.
const (
	subjectBytes = 112
	nameBytes    = 64
)

// pendingClicks holds the clicks of the journal in memory, by subject. They are not in the subjects' keys
// yet.
//
// It has its own hash table because most of its cost is CPU cache misses. With a Go map they would happen one
// after another. add works in several short passes instead, in which the CPU overlaps them.
type pendingClicks struct {
	links []pendingSubject
	// groups has the workspaces, campaigns and domains.
	groups map[store.Subject]*pendingSubject
	names  clickstats.Names
	// bytes is about how much memory it holds.
	bytes   int
	encoder clickstats.Encoder
	// slab is memory for points that has not been used yet. spare holds slices that can be reused, indexed by
	// the bit length of their capacity.
	slab  []clickstats.Point
	spare [16][][]clickstats.Point

	seed maphash.Seed
	// cells is a hash table with linear probing. Its size is a power of two, and it is at most half full.
	cells []cell
}

type cell struct {
	hash uint32
	// link is an index into links, plus one. It is zero in a free cell.
	link uint32
}

// newPendingClicks returns an empty pendingClicks with capacity for that many links.
func newPendingClicks(links int) *pendingClicks {
	pc := &pendingClicks{links: make([]pendingSubject, 0, links), groups: map[store.Subject]*pendingSubject{}, seed: maphash.MakeSeed()}
	pc.reserve(links)
	return pc
}

// reserve grows the hash table, if necessary, to hold that many links.
func (pc *pendingClicks) reserve(links int) {
	if 2*links < len(pc.cells) {
		return
	}
	old := pc.cells
	pc.cells = make([]cell, 1<<bits.Len(uint(2*links)))
	mask := uint32(len(pc.cells) - 1)
	for _, s := range old {
		if s.link != 0 {
			at := s.hash & mask
			for pc.cells[at].link != 0 {
				at = (at + 1) & mask
			}
			pc.cells[at] = s
		}
	}
}

func (pc *pendingClicks) hash(ref link.Ref) uint32 { return uint32(maphash.Comparable(pc.seed, ref)) }

// probe returns the cell of ref, or the free cell where it belongs.
func (pc *pendingClicks) probe(ref link.Ref, hash uint32) *cell {
	mask := uint32(len(pc.cells) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		if s := &pc.cells[at]; s.link == 0 || s.hash == hash && pc.links[s.link-1].ref == ref {
			return s
		}
	}
}

// find returns nil if the subject has no pending clicks.
func (pc *pendingClicks) find(subject store.Subject) *pendingSubject {
	if subject.Workspace != "" {
		return pc.groups[subject]
	}
	if s := pc.probe(subject.Link, pc.hash(subject.Link)); s.link != 0 {
		return &pc.links[s.link-1]
	}
	return nil
}

func (pc *pendingClicks) add(batch *clickstats.Batch) {
	labels := pc.translateLabels(&batch.Names)
	groups := batchGroups{pending: pc, names: &batch.Names, byLabel: make([]labelGroups, batch.Names.Len())}
	var found [128]*pendingSubject
	for hits := range slices.Chunk(batch.Hits, len(found)) {
		pc.findAll(hits, &found)
		for i := range hits {
			h := &hits[i]
			p := h.Point
			for d := range clickstats.Link {
				p.Labels[d] = labels[p.Labels[d]]
			}
			p.Labels[clickstats.Campaign], p.Role = labels[p.Labels[clickstats.Campaign]], clickstats.InLink
			pc.addPoint(found[i], &p, maxLinkPoints)
			if h.Workspace == 0 {
				continue
			}
			p.Labels[clickstats.Link], p.Role = found[i].label, clickstats.InWorkspaceDefaultDomain
			if h.Link.Domain != "" {
				p.Role = clickstats.InGroup
				pc.addPoint(groups.domain(h), &p, maxGroupPoints)
				p.Role = clickstats.InWorkspaceOtherDomain
			}
			pc.addPoint(groups.workspace(h), &p, maxGroupPoints)
			if p.Labels[clickstats.Campaign] != 0 {
				p.Labels[clickstats.Campaign], p.Role = 0, clickstats.InGroup
				pc.addPoint(groups.campaign(h), &p, maxGroupPoints)
			}
		}
	}
}

// translateLabels maps each label of a batch's names to the label that the same name has here.
func (pc *pendingClicks) translateLabels(names *clickstats.Names) []clickstats.Label {
	labels := make([]clickstats.Label, names.Len())
	for i := range labels {
		name := names.Name(clickstats.Label(i))
		known := pc.names.Len()
		labels[i] = pc.names.Label(name)
		if pc.names.Len() > known {
			pc.bytes += nameBytes + len(name)
		}
	}
	return labels
}

// group finds or adds a workspace, a campaign or a domain.
func (pc *pendingClicks) group(s store.Subject) *pendingSubject {
	found := pc.groups[s]
	if found == nil {
		found = &pendingSubject{}
		pc.groups[s] = found
		pc.bytes += 2*subjectBytes + len(s.Group)
	}
	return found
}

// findAll finds or adds the link of each hit. The pointers are valid until the next call.
func (pc *pendingClicks) findAll(hits []clickstats.Hit, found *[128]*pendingSubject) {
	var (
		hashes [len(found)]uint32
		first  [len(found)]cell
		likely [len(found)]bool
	)
	pc.reserve(len(pc.links) + len(hits))
	pc.links = slices.Grow(pc.links, len(hits))
	for i := range hits {
		hashes[i] = pc.hash(hits[i].Link)
	}
	for i := range hits {
		first[i] = pc.cells[hashes[i]&uint32(len(pc.cells)-1)]
	}
	// Most hits are for the link in the first cell probed.
	for i := range hits {
		if n := first[i].link; n != 0 {
			likely[i] = len(pc.links[n-1].ref.Code) == len(hits[i].Link.Code)
		}
	}
	for i := range hits {
		ref, n := hits[i].Link, first[i].link
		if !likely[i] || first[i].hash != hashes[i] || pc.links[n-1].ref != ref {
			s := pc.probe(ref, hashes[i])
			if s.link == 0 {
				name := clickstats.LinkName(ref)
				pc.links = append(pc.links, pendingSubject{ref: clickstats.ParseLinkName(name), label: pc.names.Add(name)})
				pc.bytes += subjectBytes + len(name)
				*s = cell{hash: hashes[i], link: uint32(len(pc.links))}
			}
			n = s.link
		}
		found[i] = &pc.links[n-1]
	}
}
