package erasures

import (
	"hash/maphash"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// MaxLinks is about how many links a Set should hold at most. They take about 5 MB.
const MaxLinks = 250_000

// Set says which links some erasures cover. It is not safe for concurrent use while Add is called.
type Set struct {
	// workspaces has each workspace with an erasure, and says whether all of it is erased.
	workspaces map[string]bool
	// links holds 64-bit hashes. The chance that another link has one of them is too small to matter.
	links map[uint64]struct{}
	seed  maphash.Seed
}

// NewSet returns an empty set.
func NewSet() *Set {
	return &Set{workspaces: map[string]bool{}, links: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
}

// Add adds what e covers.
func (s *Set) Add(e Erasure) {
	s.workspaces[e.Workspace] = s.workspaces[e.Workspace] || e.WholeWorkspace
	for _, ref := range e.Links {
		s.links[maphash.Comparable(s.seed, ref)] = struct{}{}
	}
}

// Has reports whether a link of a workspace is erased.
func (s *Set) Has(workspace string, ref link.Ref) bool {
	whole, listed := s.workspaces[workspace]
	if whole || !listed {
		return whole
	}
	_, erased := s.links[maphash.Comparable(s.seed, ref)]
	return erased
}

// Full reports whether s has reached MaxLinks.
func (s *Set) Full() bool { return len(s.links)+len(s.workspaces) >= MaxLinks }
