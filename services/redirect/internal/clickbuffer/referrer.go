package clickbuffer

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/kurz-links/kurz/services/internal/model/click"
)

// maxOrigin has room for the longest host with its scheme and port.
const maxOrigin = 512

// ReferrerHost returns the referrer that a click with this Referer header is counted under, or "".
func ReferrerHost(referer []byte) string { return hostOf(string(originOf(referer))) }

// originOf returns a Referer up to its path, or nothing if that is too long to hold a host.
func originOf(referer []byte) []byte {
	// The first two slashes follow the scheme.
	start := min(bytes.IndexByte(referer, '/')+2, len(referer))
	end := len(referer)
	if i := bytes.IndexByte(referer[start:], '/'); i >= 0 {
		end = start + i
	}
	if end <= maxOrigin {
		return referer[:end]
	}
	if i := bytes.IndexAny(referer[:maxOrigin], "?#"); i >= 0 {
		return referer[:i]
	}
	return nil
}

// hostOf returns the host name of a web page or Android app, in lower-case ASCII. An IP
// address gives "", since it may be the visitor's own.
func hostOf(origin string) string {
	scheme, host, _ := strings.Cut(strings.ToLower(origin), "://")
	if scheme != "https" && scheme != "http" && scheme != "android-app" || !utf8.ValidString(origin) {
		return ""
	}
	if end := strings.IndexAny(host, `/\?#`); end >= 0 {
		host = host[:end]
	}
	host, port, _ := strings.Cut(host[strings.LastIndexByte(host, '@')+1:], ":")
	if strings.ContainsFunc(host, func(c rune) bool { return c >= utf8.RuneSelf }) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil {
			return ""
		}
	}
	if host = strings.TrimSuffix(host, "."); !isName(host) || !consistsOf(port, digits) {
		return ""
	}
	return host
}

const digits = "0123456789"

func isName(host string) bool {
	var last string
	for last = range strings.SplitSeq(host, ".") {
		if last == "" || !consistsOf(last, "abcdefghijklmnopqrstuvwxyz-_"+digits) {
			return false
		}
	}
	// A host that ends in a number is an IPv4 address, in one of its many spellings.
	hex, isHex := strings.CutPrefix(last, "0x")
	number := consistsOf(last, digits) || isHex && consistsOf(hex, digits+"abcdef")
	return !number && len(host) <= click.MaxLabel
}

func consistsOf(text, allowed string) bool { return strings.TrimLeft(text, allowed) == "" }
