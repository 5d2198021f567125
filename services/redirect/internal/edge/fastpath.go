package edge

import (
	"bytes"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/redirect/internal/httpserver"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
	"github.com/kurz-links/kurz/services/redirect/internal/route"
)

// serveFast is the fast path's counterpart of serve. It answers requests for plain links, cached or not, and
// for unknown codes. It declines other requests before it has counted anything.
func (h *Handler) serveFast(out []byte, r *httpserver.Request) ([]byte, bool) {
	if isFixed(r.Path) || !r.MayBlock && !h.options.Domains.IsFresh(r.Now) {
		return nil, false
	}
	domain := h.options.Domains.ForRequest(r.Host, r.Now)
	switch {
	case domain == nil:
		return h.appendPage(out, r, unavailable, "1"), true
	case domain.Retired:
		return h.appendPage(out, r, retired, ""), true
	}

	s := h.scratch.Get().(*scratch)
	defer h.scratch.Put(s)
	from := h.sourceOf(r.Peer, r.ForwardedFor(), &r.ExtraHeaders)
	now := r.Now
	e, cached := h.paths.peek(s, domain.Name, r.Path, now)
	if !cached {
		if !r.MayBlock {
			return nil, false
		}
		var refused *refusal
		if e, now, refused = h.findUncached(domain, r.Path, from, now); refused != nil {
			return h.appendPage(out, r, refused.page, refused.retryAfter()), true
		}
	}

	state := h.state(e, now)
	if state == link.Scheduled {
		if _, previewed := cutPreviewMark(r.Path); previewed || domain.NotFoundRedirect != "" {
			return nil, false
		}
	}
	switch {
	case state != link.Active:
		h.countIfUnknown(e, domain, r.Path)
		return h.appendPage(out, r, h.pageFor(e, state), ""), true
	case e.Smart != nil || hasLineBreak(e.URL) || bytes.HasPrefix(r.Query, cameFromPrefix) || isOwnPreview(r.Referer, r.Host):
		return nil, false
	}
	if !r.IsHead && !saysPrefetch(r.SecPurpose) && !saysPrefetch(r.Purpose) {
		h.recordClick(e, from, r.Agent, r.Referer, "", now)
	}
	return h.appendRedirect(out, r, e, h.cacheHeaders.of(r.Target, e, now)), true
}

func (h *Handler) appendRedirect(out []byte, r *httpserver.Request, e *lookup.Entry, cacheControl string) []byte {
	out = append(r.BeginAnswer(out, e.Status()), "Location: "...)
	if e.ForwardQuery && len(r.Query) > 0 {
		forwarder := h.forwarders.Get().(*route.Forwarder)
		out = append(out, forwarder.Forward(e.URL, r.Query)...)
		h.forwarders.Put(forwarder)
	} else {
		out = append(out, e.URL...)
	}
	out = append(append(append(out, "\r\nCache-Control: "...), cacheControl...), "\r\n"...)
	h.metrics.answered(e.Status())
	return r.EndAnswer(out, nil)
}

func (h *Handler) appendPage(out []byte, r *httpserver.Request, p page, retryAfter string) []byte {
	out = r.BeginAnswer(out, p.status)
	for _, header := range pageHeaders {
		out = appendHeader(out, header.name, header.value)
	}
	if retryAfter != "" {
		out = appendHeader(out, fasthttp.HeaderRetryAfter, retryAfter)
	}
	h.metrics.answered(p.status)
	return r.EndAnswer(out, p.body)
}

func appendHeader(out []byte, name, value string) []byte {
	return append(append(append(append(out, name...), ": "...), value...), "\r\n"...)
}

// hasLineBreak is false for every destination that the create service accepts. fasthttp sanitizes any other.
func hasLineBreak(url string) bool {
	return strings.IndexByte(url, '\n') >= 0 || strings.IndexByte(url, '\r') >= 0
}
