package clickstats

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// Label is an index into Names. Label 0 is the empty name.
type Label uint32

// Point is one click without its link. It holds no pointer, so the garbage collector need not scan
// millions of them.
type Point struct {
	Minute uint32
	// Visitor is a uniform hash, or 0 if there is none.
	Visitor uint32
	// Labels has one label for each dimension. The store fills in the one for Link. A bot needs only the
	// one for Campaign.
	Labels [dimensions]Label
	Bot    bool
	// Role is filled in by the store.
	Role Role
}

// Hit is one click.
type Hit struct {
	Link link.Ref
	// Workspace is 0 for a click that counts for none.
	Workspace Label
	Point     Point
}

// Batch is clicks to be counted.
type Batch struct {
	Names Names
	Hits  []Hit
}

// Sample yields at most limit hits, evenly spaced from a random start. With each it yields the number
// of hits that it represents.
func (b *Batch) Sample(limit int) iter.Seq2[*Hit, int] {
	return func(yield func(*Hit, int) bool) {
		stride := 1 + max(len(b.Hits)-1, 0)/limit
		for i := rand.N(stride); i < len(b.Hits); i += stride {
			if !yield(&b.Hits[i], stride) {
				return
			}
		}
	}
}

// Names is a table of names. The zero value has only the empty one.
type Names struct {
	list   []string
	labels map[string]Label
}

// Label returns the label of name, and adds a copy of it if it is new.
func (n *Names) Label(name string) Label {
	if name == "" {
		return 0
	}
	label, ok := n.labels[name]
	if !ok {
		if n.labels == nil {
			n.labels = map[string]Label{}
		}
		name = strings.Clone(name)
		label = n.Add(name)
		n.labels[name] = label
	}
	return label
}

// Add appends name and returns its label. It is a faster Label for a caller that knows that name is
// new, and will not look it up again.
func (n *Names) Add(name string) Label {
	n.list = append(n.list, name)
	return Label(len(n.list))
}

// Name returns the name that has label.
func (n *Names) Name(label Label) string {
	if label == 0 {
		return ""
	}
	return n.list[label-1]
}

// Len is one more than the highest label.
func (n *Names) Len() int { return len(n.list) + 1 }

// Reset forgets all names, and keeps the memory.
func (n *Names) Reset() {
	clear(n.list)
	clear(n.labels)
	n.list = n.list[:0]
}

// LinkName returns a link's name in the dimension Link.
func LinkName(ref link.Ref) string { return ref.Domain + "/" + ref.Code }

// ParseLinkName undoes LinkName. No domain has a slash.
func ParseLinkName(name string) link.Ref {
	domain, code, _ := strings.Cut(name, "/")
	return link.Ref{Domain: domain, Code: code}
}

const (
	// batchMark comes before the version of an encoded batch. Version 1 has neither, and no campaigns. It
	// would read the mark as a list with the empty name, which it never wrote.
	batchMark    = "\x01\x00"
	batchVersion = 2
)

// AppendTo appends b's encoding to dst. That is its version, the number of names, the names, and then for
// each hit: its domain, code and workspace, its minute and visitor in four bytes each, a byte that is 1
// for a bot, and its labels except the one for Link.
func (b *Batch) AppendTo(dst []byte) []byte {
	dst = append(append(dst, batchMark...), batchVersion)
	dst = binary.AppendUvarint(dst, uint64(len(b.Names.list)))
	for _, name := range b.Names.list {
		dst = appendString(dst, name)
	}
	for i := range b.Hits {
		h := &b.Hits[i]
		dst = binary.AppendUvarint(appendString(appendString(dst, h.Link.Domain), h.Link.Code), uint64(h.Workspace))
		dst = append(binary.LittleEndian.AppendUint64(dst, uint64(h.Point.Visitor)<<32|uint64(h.Point.Minute)), 0)
		if h.Point.Bot {
			dst[len(dst)-1] = 1
		}
		for _, label := range h.Point.Labels[:Link] {
			dst = binary.AppendUvarint(dst, uint64(label))
		}
		dst = binary.AppendUvarint(dst, uint64(h.Point.Labels[Campaign]))
	}
	return dst
}

// Decode replaces b by what AppendTo wrote.
func (b *Batch) Decode(encoded []byte) error {
	b.Names.Reset()
	b.Hits = b.Hits[:0]
	encoded, hasCampaigns := bytes.CutPrefix(encoded, []byte(batchMark))
	r := reader{rest: encoded}
	if hasCampaigns {
		if err := r.version(batchVersion); err != nil {
			return err
		}
	}
	for n := r.size(); n > 0 && !r.damaged; n-- {
		b.Names.Add(r.text())
	}
	for len(r.rest) > 0 {
		h := Hit{Link: link.Ref{Domain: r.text(), Code: r.text()}, Workspace: Label(r.below(b.Names.Len()))}
		if fixed := r.take(9); fixed != nil {
			both := binary.LittleEndian.Uint64(fixed)
			h.Point = Point{Minute: uint32(both & math.MaxUint32), Visitor: uint32(both >> 32), Bot: fixed[8] == 1}
		}
		for d := range Link {
			h.Point.Labels[d] = Label(r.below(b.Names.Len()))
		}
		if hasCampaigns {
			h.Point.Labels[Campaign] = Label(r.below(b.Names.Len()))
		}
		b.Hits = append(b.Hits, h)
	}
	return r.err()
}
