// Package blocklist checks destinations against an operator's file of forbidden hosts and URLs.
package blocklist

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// List is a blocklist file, as last read. It is safe for concurrent use.
//
// A line holds one of:
//
//	evil.example               the host and its subdomains; also *.host, .host and ||host^
//	https://site.example/bad   that URL and what lies beneath it, on that host alone
//	site.example/get?id=7      that path, with at least those parameters in any order
//	192.0.2.1 or 192.0.2.0/24  an address or a range; names are not resolved
//	0.0.0.0 a.example b.test   the names, as in a hosts file
//
// "#", "!" and ";" start comments. Scheme, port, fragment and letter case make no
// difference. The file is UTF-8, or UTF-16 with a byte order mark, and at most [MaxBytes] long.
type List struct {
	path string
	log  *slog.Logger

	active atomic.Pointer[set]
	// opened is the version that Open read. Run starts from it.
	opened *version

	subscribers subscribers
}

// Open reads the list at path. With no path, the list blocks nothing.
func Open(path string, log *slog.Logger) (*List, error) {
	l := &List{path: path, log: log}
	if path == "" {
		return l, nil
	}
	v, err := readVersion(path, nil)
	if err != nil {
		return nil, fmt.Errorf("read the blocklist: %w", err)
	}
	l.opened = v
	l.active.Store(v.all())
	l.logVersion(v)
	return l, nil
}

// Blocks reports whether the list forbids url, which comes from destination.Normalize.
// Its cost does not grow with the list.
func (l *List) Blocks(url string) bool {
	s := l.active.Load()
	return s != nil && s.blocks(parseTarget(url))
}

// InUse reports whether a blocklist was loaded. Without one, no URL is blocked.
func (l *List) InUse() bool { return l.active.Load() != nil }

func (l *List) logVersion(v *version) {
	l.log.Info("blocklist read", "file", l.path, "entries", v.entries)
	if v.skipped > 0 {
		l.log.Warn("blocklist has lines that are neither a host nor a URL; they are skipped",
			"file", l.path, "count", v.skipped, "lines", v.skippedLines)
	}
}
