package edge

import (
	"bytes"
	"net/url"

	"github.com/valyala/fasthttp"

	"github.com/kurz-links/kurz/services/redirect/internal/clickbuffer"
)

// A visitor who leaves the password page or the preview sends that page as the Referer. So each of them passes on
// the origin that the visitor came from, under this name: in a field of the form, or first in the query.
const cameFrom = "kurz_from"

var cameFromPrefix, schemeEnd = []byte(cameFrom + "="), []byte("://")

// arrival returns the Referer to count for a request, and its query without what the preview added.
func arrival(ctx *fasthttp.RequestCtx) (referer, query []byte) {
	referer, query = ctx.Referer(), ctx.URI().QueryString()
	if rest, ok := bytes.CutPrefix(query, cameFromPrefix); ok {
		var escaped []byte
		escaped, query, _ = bytes.Cut(rest, []byte("&"))
		// Otherwise anybody could publish a URL whose visitors count under a referrer of their choice.
		if isFromOwnPage(ctx) {
			referer = fasthttp.AppendUnquotedArg(nil, escaped)
		}
	}
	if ctx.IsPost() {
		if posted, ok := postedField(ctx, cameFrom); ok {
			return []byte(posted), query
		}
		if isOnHost(referer, ctx.Host()) {
			return nil, query
		}
	}
	if isOwnPreview(referer, ctx.Host()) {
		return nil, query
	}
	return referer, query
}

// originToPassOn returns what a page that answers ctx's request should pass on, or "". It has only the referrer's
// host, which is all that a click keeps.
func originToPassOn(ctx *fasthttp.RequestCtx) string {
	referer, _ := arrival(ctx)
	if host := clickbuffer.ReferrerHost(referer); host != "" {
		return "https://" + host
	}
	return ""
}

// continuePath returns where the preview of code leads on to.
func continuePath(ctx *fasthttp.RequestCtx, code string) string {
	path := "/" + url.PathEscape(code)
	if origin := originToPassOn(ctx); origin != "" {
		path += "?" + cameFrom + "=" + url.QueryEscape(origin)
	}
	return path
}

// isFromOwnPage also asks Sec-Fetch-Site, because a proxy may rewrite the Host or tell browsers to send no Referer.
func isFromOwnPage(ctx *fasthttp.RequestCtx) bool {
	return isOnHost(ctx.Referer(), ctx.Host()) || string(ctx.Request.Header.Peek("Sec-Fetch-Site")) == "same-origin"
}

// isOwnPreview does not match other pages on host, because a proxy may serve a site beside the short links.
func isOwnPreview(referer, host []byte) bool {
	if !isOnHost(referer, host) {
		return false
	}
	page, _, _ := bytes.Cut(referer, []byte("?"))
	_, previewed := cutPreviewMark(page)
	return previewed
}

func isOnHost(referer, host []byte) bool {
	_, rest, ok := bytes.Cut(referer, schemeEnd)
	return ok && len(rest) >= len(host) && bytes.EqualFold(rest[:len(host)], host) && (len(rest) == len(host) || rest[len(host)] == '/')
}
