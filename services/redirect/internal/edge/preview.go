package edge

import (
	"bytes"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// cutPreviewMark returns the link's path if path asks for a preview, and reports whether it does.
func cutPreviewMark(path []byte) ([]byte, bool) {
	path = bytes.TrimRight(path, link.TrailingPunctuation)
	for _, mark := range [...]string{"+", "%2B", "%2b"} {
		if rest, ok := bytes.CutSuffix(path, []byte(mark)); ok {
			return rest, true
		}
	}
	return nil, false
}

// preview shows where the link at path leads, unless it has a password or a click limit.
func (h *Handler) preview(ctx *fasthttp.RequestCtx, s *scratch, domain *domains.Domain, path []byte) {
	if ctx.IsPost() {
		h.refuseMethod(ctx)
		return
	}
	e, now, refused := h.find(ctx, s, domain, path)
	if refused != nil {
		h.refuse(ctx, refused)
		return
	}
	if state := h.state(e, now); state != link.Active {
		h.countIfUnknown(e, domain, ctx.URI().PathOriginal())
		h.send(ctx, h.pageFor(e, state))
		return
	}
	if !h.hasClick(ctx, e, h.options.Limits.HasLeft) {
		return
	}

	c := content{Label: "LINK PREVIEW", Title: "Where this link leads", Continue: continuePath(ctx, e.Ref.Code)}
	switch {
	case e.Locked():
		c.Title, c.Text = "This link needs a password", "Its destination is only for those who know it."
	case e.Limited():
		c.Title, c.Text = "This link has a limit", "It opens a limited number of times, so its destination isn’t shown. Continuing uses one."
	default:
		if e.Title != "" {
			c.Title = e.Title
		}
		c.Destination = h.destination(ctx, e).url
		if varies(e) {
			c.Note = "The destination varies from visitor to visitor. This is yours."
		}
	}
	h.send(ctx, c.render(http.StatusOK))
}
