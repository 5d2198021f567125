package pathtally

import (
	"bytes"
	"slices"
)

// MaxPath is the length in bytes of the longest path that is counted.
const MaxPath = 256

// Browsers and crawlers ask every site for these on their own.
var (
	routinePaths = []string{
		"/", "/robots.txt", "/sitemap.xml", "/sitemap_index.xml", "/ads.txt", "/app-ads.txt", "/llms.txt", "/browserconfig.xml",
		"/manifest.json", "/site.webmanifest", "/apple-app-site-association", "/favicon.ico", "/favicon.png", "/favicon.svg",
	}
	routinePrefixes = []string{"/.well-known/", "/apple-touch-icon"}
)

// Clean returns the form in which a requested path is counted, and builds it in buf. It reports false for a path
// that is too long, or that clients ask for without a person's wish.
//
// The result has a leading slash, and each byte that is not printable ASCII is percent-encoded, as a browser would
// have sent it. So it holds no space, no control character and no invalid UTF-8.
func Clean(buf *[MaxPath]byte, requested []byte) ([]byte, bool) {
	const hex = "0123456789ABCDEF"
	buf[0] = '/'
	path := buf[:1]
	for _, c := range bytes.TrimPrefix(requested, []byte("/")) {
		switch printable := '!' <= c && c <= '~'; {
		case printable && len(path)+1 <= MaxPath:
			path = append(path, c)
		case !printable && len(path)+3 <= MaxPath:
			path = append(path, '%', hex[c>>4], hex[c&15])
		default:
			return nil, false
		}
	}
	return path, !isRoutine(path)
}

func isRoutine(path []byte) bool {
	return slices.ContainsFunc(routinePaths, func(routine string) bool { return string(path) == routine }) ||
		slices.ContainsFunc(routinePrefixes, func(prefix string) bool { return bytes.HasPrefix(path, []byte(prefix)) })
}
