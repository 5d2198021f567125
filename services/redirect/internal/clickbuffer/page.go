package clickbuffer

import (
	"bytes"
	"hash/maphash"
	"net/netip"
	"runtime"
	"unsafe"

	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/redirect/internal/offheap"
)

// textPerClick leaves room for a link's domain and code, and for a new user agent with every second click.
const textPerClick = 96

// Visit is the unprocessed data of a click, as the request has it.
type Visit struct {
	// At is in Unix milliseconds.
	At        int64
	Link      *link.Ref
	Workspace string
	Campaign  string
	Address   netip.Addr
	// Agent and Referer are the headers.
	Agent, Referer []byte
	// Country is what a trusted proxy said, if anything.
	Country string
	// Variant is the destination that an A/B split chose.
	Variant string
}

// page holds the clicks between two flushes. It is allocated in advance, so that recording a click allocates
// nothing. It holds copies instead of pointers, because a link's strings are in the CPU's cache during its
// request but no longer at the flush.
type page struct {
	clicks []rawClick
	text   []byte
	// seen finds an agent, origin, variant or campaign that is already in text, by its hash.
	seen [2048]span
	// workspace is the workspace of the previous click.
	workspace span
}

// rawClick must hold no pointers, because it is stored outside the heap.
type rawClick struct {
	at                                                                 int64
	address                                                            [16]byte
	domain, code, workspace, agent, origin, country, variant, campaign span
}

type span struct{ from, to uint32 }

func (s span) of(text string) string { return text[s.from:s.to] }

// newPage reserves memory that is released with the page, and that the system provides only as it is filled.
func newPage(capacity int) *page {
	clickBytes := capacity * int(unsafe.Sizeof(rawClick{}))
	size := clickBytes + capacity*textPerClick
	memory, release, err := offheap.Reserve(size)
	if err != nil {
		memory, release = make([]byte, size), func() {}
	}
	p := &page{clicks: offheap.Slice[rawClick](memory[:clickBytes])[:0], text: memory[clickBytes:clickBytes]}
	runtime.AddCleanup(p, func(release func()) { release() }, release)
	return p
}

// hashes holds the hashes of the strings that often repeat between visits.
type hashes struct{ agent, origin, variant, campaign uint64 }

// trim shortens v to what a page keeps, and hashes its strings. It needs no lock.
func (v *Visit) trim(seed maphash.Seed) (h hashes) {
	v.Agent = v.Agent[:min(len(v.Agent), click.MaxAgent)]
	h.agent = maphash.Bytes(seed, v.Agent)
	if len(v.Referer) > 0 {
		v.Referer = originOf(v.Referer)
		h.origin = maphash.Bytes(seed, v.Referer)
	}
	if v.Variant != "" {
		v.Variant = click.VariantLabel(v.Variant)
		h.variant = maphash.String(seed, v.Variant)
	}
	if v.Campaign != "" {
		h.campaign = maphash.String(seed, v.Campaign)
	}
	return h
}

func (p *page) add(v *Visit, h hashes) bool {
	size := len(v.Link.Domain) + len(v.Link.Code) + len(v.Workspace) + len(v.Agent) + len(v.Referer) + len(v.Country) + len(v.Variant) + len(v.Campaign)
	if len(p.clicks) == cap(p.clicks) || size > cap(p.text)-len(p.text) {
		return false
	}
	p.clicks = append(p.clicks, rawClick{
		at:        v.At,
		address:   v.Address.As16(),
		domain:    appendText(p, v.Link.Domain),
		code:      appendText(p, v.Link.Code),
		country:   appendText(p, v.Country),
		workspace: p.internString(&p.workspace, v.Workspace),
		agent:     p.intern(p.seenEntry(h.agent), v.Agent),
		origin:    p.intern(p.seenEntry(h.origin), v.Referer),
		variant:   p.internString(p.seenEntry(h.variant), v.Variant),
		campaign:  p.internString(p.seenEntry(h.campaign), v.Campaign),
	})
	return true
}

func (p *page) seenEntry(hash uint64) *span { return &p.seen[hash%uint64(len(p.seen))] }

// intern returns the span of text in the page. It reuses known if that holds the same text, and otherwise
// appends the text and updates known.
func (p *page) intern(known *span, text []byte) span {
	if len(text) == 0 {
		return span{}
	}
	if !bytes.Equal(p.text[known.from:known.to], text) {
		*known = appendText(p, text)
	}
	return *known
}

func (p *page) internString(known *span, text string) span {
	if text == "" {
		return span{}
	}
	if string(p.text[known.from:known.to]) != text {
		*known = appendText(p, text)
	}
	return *known
}

func appendText[T string | []byte](p *page, text T) span {
	p.text = append(p.text, text...)
	return span{from: uint32(len(p.text) - len(text)), to: uint32(len(p.text))}
}
