package edge

import (
	"context"
	"errors"
	"time"

	"github.com/kurz-links/kurz/services/internal/store/domains"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
	"github.com/kurz-links/kurz/services/redirect/internal/misslimit"
)

// findUncached looks up a path that is not in the edge's own cache. A source that has missed too often is
// served only from the caches.
func (h *Handler) findUncached(domain *domains.Domain, path []byte, from source, start time.Time) (*lookup.Entry, time.Time, *refusal) {
	burst := misslimit.Burst
	if h.options.Links.MissBudgetSpent(start) {
		burst = misslimit.StrictBurst
	}
	scope := lookup.Store
	wait := h.missLimiter.Wait(from.address, burst, start)
	if wait > 0 {
		scope = lookup.CachesOnly
	}
	if from.untrustedProxy && (wait > 0 || from.address.IsPrivate()) {
		h.warnAboutProxy()
	}

	e, err := h.paths.find(context.Background(), domain.Name, path, scope)
	now := time.Now()
	h.metrics.timeMiss(now.Sub(start))
	if scope == lookup.Store && (err == nil && e == nil || errors.Is(err, lookup.ErrUnconfirmed)) {
		h.missLimiter.RecordMiss(from.address, now)
	}
	switch {
	case err == nil || errors.Is(err, errNoCode):
		return e, now, nil
	case errors.Is(err, lookup.ErrNotCached):
		return nil, now, &refusal{throttled, wait}
	default:
		return nil, now, &refusal{unavailable, time.Second}
	}
}

// countIfUnknown counts a visit to path if e, the link that was found for it, is nil. A link that is not active
// yet gets the same answer, but is not counted.
func (h *Handler) countIfUnknown(e *lookup.Entry, domain *domains.Domain, path []byte) {
	if e == nil {
		h.options.Misses.Count(domain, path)
	}
}

// warnAboutProxy logs no address, because it may be a visitor's.
func (h *Handler) warnAboutProxy() {
	h.proxyWarning.Do(func() {
		h.options.Log.Warn("requests bring X-Forwarded-For from an address that is not in --trusted-proxies; " +
			"if that is your proxy, add it, or all its visitors count as one and share one --miss-rate")
	})
}
