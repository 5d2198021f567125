package lookup

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"time"
	"unsafe"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	minLifetime      = 6 * time.Hour
	maxLifetime      = 24 * time.Hour
	minEmptyLifetime = 5 * time.Second
	maxEmptyLifetime = 10 * time.Second
)

// Entry is a copy of what the cache holds for one slot. If Peek filled it with a plain link, its strings are
// valid only until it is filled again.
type Entry struct {
	header

	Ref                             link.Ref
	URL, Workspace, Title, Campaign string
	// Smart is nil for a plain link.
	Smart *Smart

	record []byte
}

// header is the fixed-size part of an entry. It has no pointers, so its bytes are cached as they are.
type header struct {
	Lifetime link.Lifetime
	// version is 0 if the slot is empty.
	version int64
	// asOf is when the entry was last known to be current, on the cache's clock.
	asOf      time.Duration
	ttlMillis uint32
	// blockCheck is the result of the last check against the blocklist. The lowest bit is set if the link was
	// listed, and the other bits are the version of the list.
	blockCheck   uint32
	status       uint16
	kind         link.Kind
	ForwardQuery bool
	// UsedUp is set if the link has no clicks left. Only an edit can add clicks, and an edit replaces the
	// entry.
	UsedUp bool
}

const headerBytes = int(unsafe.Sizeof(header{}))

func (f *header) bytes() []byte { return (*[headerBytes]byte)(unsafe.Pointer(f))[:] }

// Exists reports whether the slot holds a link, in any state.
func (f *header) Exists() bool { return f.version > 0 }

// Status returns the HTTP status of the link's redirect.
func (f *header) Status() int { return int(f.status) }

func (c *Cache) newEntry(l *link.Link, asOf time.Time) *Entry {
	now := time.Now()
	e := &Entry{
		// A time from another process has no monotonic reading, and the wall clock may have been set since
		// this process started. So only the age is taken from it.
		header: header{
			Lifetime: l.Lifetime(), version: l.Version, asOf: c.clock(now) - now.Sub(asOf),
			status: uint16(l.RedirectStatus), kind: l.Kind, ForwardQuery: l.ForwardQuery,
		},
		Ref: l.Ref, URL: l.URL, Workspace: l.Workspace, Title: l.Title, Campaign: l.Campaign, Smart: c.smartOf(l),
	}
	// Jitter keeps entries that were loaded together from expiring together.
	ttl := minEmptyLifetime + rand.N(maxEmptyLifetime-minEmptyLifetime)
	if e.Exists() {
		ttl = minLifetime + rand.N(maxLifetime-minLifetime)
	}
	e.ttlMillis = uint32(ttl.Milliseconds())
	e.blockCheck = c.checkBlocklist(e)
	return e
}

func (e *Entry) key() string {
	l := link.Link{Ref: e.Ref, Kind: e.kind}
	return l.Slot().Key()
}

// appendRecord appends the cached form, which never leaves the process.
func (e *Entry) appendRecord(record []byte) []byte {
	record = appendTexts(append(record, e.bytes()...), e.Ref.Domain, e.Ref.Code, e.Workspace, e.URL, e.Title, e.Campaign)
	if e.Smart != nil {
		record = e.Smart.appendTo(record)
	}
	return record
}

// unpack fills e from its record.
func (c *Cache) unpack(e *Entry) {
	r := recordReader(e.record[copy(e.bytes(), e.record):])
	e.readTexts(&r)
	e.Smart = nil
	if len(r) > 0 {
		// The password checker keeps a smart link's Ref, so its strings must not share the reused record.
		r = bytes.Clone(e.record[headerBytes:])
		e.readTexts(&r)
		e.Smart = c.readSmart(&r)
	}
}

func (e *Entry) readTexts(r *recordReader) {
	e.Ref.Domain, e.Ref.Code, e.Workspace = r.text(), r.text(), r.text()
	e.URL, e.Title, e.Campaign = r.text(), r.text(), r.text()
}

func appendTexts(record []byte, texts ...string) []byte {
	for _, text := range texts {
		record = append(binary.AppendUvarint(record, uint64(len(text))), text...)
	}
	return record
}

// recordReader is the unread part of a record.
type recordReader []byte

func (r *recordReader) number() int64 {
	n, size := binary.Uvarint(*r)
	*r = (*r)[size:]
	return int64(n)
}

// text reads a string, which shares the record's memory.
func (r *recordReader) text() string {
	n := r.number()
	text := (*r)[:n]
	*r = (*r)[n:]
	if n == 0 {
		return ""
	}
	return unsafe.String(&text[0], n)
}
