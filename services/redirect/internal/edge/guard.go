package edge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
	"github.com/kurz-links/kurz/services/redirect/internal/passwordcheck"
)

// serveGuarded answers a request for an active link that has a password, a click limit or both.
func (h *Handler) serveGuarded(ctx *fasthttp.RequestCtx, e *lookup.Entry) {
	prefetched := isPrefetch(&ctx.Request.Header)
	person := !prefetched && !ctx.IsHead() && !h.agents.IsBot(string(ctx.UserAgent()))
	if person && !e.Locked() {
		h.takeClickAndRedirect(ctx, e, e.Status())
		return
	}
	if !h.hasClick(ctx, e, h.options.Limits.HasLeft) {
		return
	}
	switch {
	case prefetched && e.Limited():
		// A browser would later show a successfully prefetched page instead of asking again.
		h.metrics.prefetchesDeclined.Add(1)
		h.retryLater(ctx, privateLink.withStatus(http.StatusServiceUnavailable))
	case e.Locked() && !ctx.IsPost():
		h.send(ctx, passwordForm.pageFor(ctx))
	case !person:
		h.send(ctx, privateLink)
	case h.hasPassword(ctx, e):
		// With a status such as 307, the browser would post the password to the destination.
		h.takeClickAndRedirect(ctx, e, http.StatusSeeOther)
	}
}

func (h *Handler) takeClickAndRedirect(ctx *fasthttp.RequestCtx, e *lookup.Entry, status int) {
	if h.hasClick(ctx, e, h.options.Limits.Take) {
		h.redirect(ctx, e, status, h.destination(ctx, e), noStore, time.Now())
	}
}

// hasClick reports whether e has no click limit, or ask grants a click. If it reports false, it has sent the
// response.
func (h *Handler) hasClick(ctx *fasthttp.RequestCtx, e *lookup.Entry, ask func(context.Context, *lookup.Entry) (bool, error)) bool {
	if !e.Limited() {
		return true
	}
	granted, err := ask(context.Background(), e)
	if err != nil {
		h.retryLater(ctx, unavailable)
	} else if !granted {
		h.send(ctx, usedUp)
	}
	return granted
}

// hasPassword reports whether the form holds e's password. If it reports false, it has sent the response.
func (h *Handler) hasPassword(ctx *fasthttp.RequestCtx, e *lookup.Entry) bool {
	guess, _ := postedField(ctx, "password")
	outcome, err := h.passwords.Check(context.Background(), passwordcheck.Guess{
		From: h.source(ctx).address, Link: e.Ref, Hash: e.Smart.PasswordHash, Password: guess,
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		h.retryLater(ctx, busyForm.pageFor(ctx))
	case err != nil:
		h.options.Log.Error("a link's password can't be checked", "domain", e.Ref.Domain, "code", e.Ref.Code, "error", err)
		h.retryLater(ctx, unavailable)
	case outcome.RetryAfter > 0:
		h.refuse(ctx, &refusal{lockedOutForm.pageFor(ctx), outcome.RetryAfter})
	case !outcome.Right:
		h.send(ctx, wrongForm.pageFor(ctx))
	}
	return outcome.Right
}

// postedField reads a field from the body only. A password must not come in the query, which is logged by proxies
// and may be forwarded to the destination.
func postedField(ctx *fasthttp.RequestCtx, name string) (value string, ok bool) {
	// The limit applies to the body after decompression.
	if form, err := ctx.MultipartFormWithLimit(maxBodyBytes); err == nil && len(form.Value[name]) > 0 {
		return form.Value[name][0], true
	}
	return string(ctx.PostArgs().Peek(name)), ctx.PostArgs().Has(name)
}
