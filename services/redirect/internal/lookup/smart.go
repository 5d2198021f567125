package lookup

import (
	"encoding/binary"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// Smart holds the settings that make a link's answer depend on the visitor.
type Smart struct {
	PasswordHash     string
	MaxClicks        int64
	Rules            []link.Rule
	Variants         []link.Variant
	TrackConversions bool

	cache *Cache
}

func (c *Cache) smartOf(l *link.Link) *Smart {
	if l.Plain() && !l.TrackConversions {
		return nil
	}
	return &Smart{
		PasswordHash: l.PasswordHash, MaxClicks: l.MaxClicks, Rules: l.Rules, Variants: l.Variants, TrackConversions: l.TrackConversions, cache: c,
	}
}

// Locked reports whether the link has a password.
func (e *Entry) Locked() bool { return e.Smart != nil && e.Smart.PasswordHash != "" }

// Limited reports whether the link has a click limit.
func (e *Entry) Limited() bool { return e.Smart != nil && e.Smart.MaxClicks > 0 }

// TracksConversions reports whether each click on the link gets an id.
func (e *Entry) TracksConversions() bool { return e.Smart != nil && e.Smart.TrackConversions }

// Guarded reports whether the link has a password or a click limit, so that its destination must not be
// revealed.
func (e *Entry) Guarded() bool { return e.Locked() || e.Limited() }

// RememberUsedUp sets UsedUp in the cached entry for this version of a link with a click limit.
func (e *Entry) RememberUsedUp() { e.Smart.cache.updateHeader(e, func(f *header) { f.UsedUp = true }) }

func (s *Smart) appendTo(record []byte) []byte {
	record = appendTexts(record, s.PasswordHash)
	var tracks int64
	if s.TrackConversions {
		tracks = 1
	}
	for _, n := range [...]int64{s.MaxClicks, tracks, int64(len(s.Rules)), int64(len(s.Variants))} {
		record = binary.AppendUvarint(record, uint64(n))
	}
	for _, r := range s.Rules {
		record = appendTexts(record, r.URL, r.Country, r.System, r.Device, r.Language)
	}
	for _, v := range s.Variants {
		record = binary.AppendUvarint(appendTexts(record, v.URL), uint64(v.Weight))
	}
	return record
}

func (c *Cache) readSmart(r *recordReader) *Smart {
	s := &Smart{PasswordHash: r.text(), MaxClicks: r.number(), TrackConversions: r.number() == 1, cache: c}
	s.Rules = make([]link.Rule, r.number())
	s.Variants = make([]link.Variant, r.number())
	for i := range s.Rules {
		s.Rules[i] = link.Rule{URL: r.text(), Country: r.text(), System: r.text(), Device: r.text(), Language: r.text()}
	}
	for i := range s.Variants {
		s.Variants[i] = link.Variant{URL: r.text(), Weight: int(r.number())}
	}
	return s
}
