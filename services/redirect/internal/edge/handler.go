package edge

import (
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/password"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store/domains"
	"github.com/kurz-links/kurz/services/redirect/internal/clickbuffer"
	"github.com/kurz-links/kurz/services/redirect/internal/clicklimit"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
	"github.com/kurz-links/kurz/services/redirect/internal/misscount"
	"github.com/kurz-links/kurz/services/redirect/internal/misslimit"
	"github.com/kurz-links/kurz/services/redirect/internal/passwordcheck"
	"github.com/kurz-links/kurz/services/redirect/internal/route"
)

// Options configures a Handler.
type Options struct {
	Links   *lookup.Cache
	Domains *domains.Registry
	Clicks  *clickbuffer.Buffer
	Misses  *misscount.Counter
	Limits  *clicklimit.Client
	// ClickIDKey returns the key for click ids, or nil while it can't be read.
	ClickIDKey func() clickid.Key
	// Region is the name under which this edge's clicks are counted.
	Region string
	// Countries may be nil, and then only a trusted proxy can name a country.
	Countries      *route.Countries
	TrustedProxies []netip.Prefix
	// CountryHeader is the header in which the proxy names it. Empty means the headers of Cloudflare and
	// CloudFront.
	CountryHeader string
	// CDNMaxAge is how long a CDN may cache a plain link's redirect. Zero forbids it.
	CDNMaxAge time.Duration
	// MissRate is how many unknown codes a minute one source may ask for; 0 is no limit.
	MissRate int
	// Challenge, unless nil, answers ACME's HTTP-01.
	Challenge func(token string) (answer string, ok bool)
	Ready     func() bool
	// RegionHealthy reports whether links that are not cached can be read. It must not block.
	RegionHealthy func() bool
	Log           *slog.Logger
}

// Handler turns requests into redirects.
type Handler struct {
	options      Options
	paths        *paths
	cacheHeaders *cacheHeaders
	agents       *useragent.Classifier
	passwords    *passwordcheck.Checker
	forwarders   sync.Pool
	scratch      sync.Pool
	missLimiter  *misslimit.Limiter
	proxyWarning sync.Once
	metrics      *metrics

	countryHeaders [][]byte
	// noHealthLink has the names of the domains known to have no link at regionHealthPath.
	noHealthLink sync.Map
}

// NewHandler returns a handler that answers from o.Links and records into o.Clicks.
func NewHandler(o Options) *Handler {
	return &Handler{
		options:      o,
		paths:        newPaths(o.Links),
		cacheHeaders: newCacheHeaders(o.CDNMaxAge),
		agents:       useragent.New(),
		passwords:    passwordcheck.New(password.Verify),
		forwarders:   sync.Pool{New: func() any { return new(route.Forwarder) }},
		scratch:      sync.Pool{New: func() any { return new(scratch) }},
		missLimiter:  misslimit.New(o.MissRate),
		metrics:      newMetrics(),

		countryHeaders: countryHeaders(o.CountryHeader),
	}
}

// serve is the fasthttp handler, which can answer any request. For a plain, cached link it neither allocates
// nor blocks.
func (h *Handler) serve(ctx *fasthttp.RequestCtx) {
	if !ctx.IsGet() && !ctx.IsHead() && !ctx.IsPost() {
		h.refuseMethod(ctx)
		return
	}
	uri := ctx.URI()
	path := uri.PathOriginal()
	if h.serveFixed(ctx, path) {
		return
	}
	domain := h.options.Domains.ForRequest(uri.Host(), ctx.Time())
	switch {
	case domain == nil:
		// The domains have not been read yet. The host may be a registered one, where the same code is another
		// link.
		h.retryLater(ctx, unavailable)
		return
	case domain.Retired:
		h.send(ctx, retired)
		return
	case h.serveDomain(ctx, domain, path):
		return
	}

	s := h.scratch.Get().(*scratch)
	defer h.scratch.Put(s)
	e, now, refused := h.find(ctx, s, domain, path)
	if refused != nil {
		h.refuse(ctx, refused)
		return
	}
	switch state := h.state(e, now); {
	case state == link.Active:
		h.serveActive(ctx, e, now)
	case state != link.Scheduled:
		h.send(ctx, h.pageFor(e, state))
	default:
		if previewed, ok := cutPreviewMark(path); ok {
			h.preview(ctx, s, domain, previewed)
		} else {
			h.countIfUnknown(e, domain, path)
			h.serveDomainRedirect(ctx, domain, domain.NotFoundRedirect)
		}
	}
}

// find returns the link at path, or nil, and the time at which the lookup ended.
func (h *Handler) find(ctx *fasthttp.RequestCtx, s *scratch, domain *domains.Domain, path []byte) (*lookup.Entry, time.Time, *refusal) {
	if e, cached := h.paths.peek(s, domain.Name, path, ctx.Time()); cached {
		return e, ctx.Time(), nil
	}
	return h.findUncached(domain, path, h.source(ctx), ctx.Time())
}

// state treats a missing link like one that is not active yet, because visitors must not be able to tell them
// apart. A link that only its workspace's suspension keeps from working counts as disabled.
func (h *Handler) state(e *lookup.Entry, now time.Time) link.State {
	if e == nil {
		return link.Scheduled
	}
	state := h.options.Links.State(e, now)
	if h.options.Domains.Suspended(e.Workspace) && (state == link.Active || state == link.Scheduled) {
		return link.Disabled
	}
	return state
}

// serveActive answers a request for an active link.
func (h *Handler) serveActive(ctx *fasthttp.RequestCtx, e *lookup.Entry, now time.Time) {
	switch {
	case ctx.IsPost() && !e.Locked():
		h.refuseMethod(ctx)
	case e.Smart == nil:
		h.redirect(ctx, e, e.Status(), target{url: e.URL}, h.cacheHeaders.of(ctx.Request.Header.RequestURI(), e, now), now)
	case e.Guarded():
		h.serveGuarded(ctx, e)
	default:
		h.redirect(ctx, e, e.Status(), h.destination(ctx, e), noStore, now)
	}
}

func (h *Handler) redirect(ctx *fasthttp.RequestCtx, e *lookup.Entry, status int, to target, cacheControl string, now time.Time) {
	referer, query := arrival(ctx)
	isClick := !ctx.IsHead() && !isPrefetch(&ctx.Request.Header)
	if e.ForwardQuery && len(query) > 0 {
		forwarder := h.forwarders.Get().(*route.Forwarder)
		defer h.forwarders.Put(forwarder)
		to.url = unsafeString(forwarder.Forward(to.url, query))
	}
	if e.TracksConversions() {
		var id string
		if isClick {
			id = h.newClickID(ctx, e, referer, to.variant, now)
		}
		to.url = route.ReplaceParameter(to.url, clickid.Parameter, id)
	}
	h.sendTo(ctx, status, to.url, cacheControl)
	if isClick {
		h.recordClick(e, h.source(ctx), ctx.UserAgent(), referer, to.variant, now)
	}
}

// sendTo writes a redirect to url, which it copies.
func (h *Handler) sendTo(ctx *fasthttp.RequestCtx, status int, url, cacheControl string) {
	head := &ctx.Response.Header
	head.SetStatusCode(status)
	// The URL is sent exactly as it is stored, because parsing it would rewrite some valid URLs.
	head.Add(fasthttp.HeaderLocation, url)
	head.Add(fasthttp.HeaderCacheControl, cacheControl)
	head.SetContentLength(0)
	h.metrics.answered(status)
}
