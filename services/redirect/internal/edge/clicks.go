package edge

import (
	"bytes"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/kurz-links/kurz/services/redirect/internal/clickbuffer"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
)

func (h *Handler) recordClick(e *lookup.Entry, from source, agent, referer []byte, variant string, now time.Time) {
	h.options.Clicks.Record(&clickbuffer.Visit{
		At: now.UnixMilli(), Link: &e.Ref, Workspace: e.Workspace, Campaign: e.Campaign,
		Address: from.address, Country: from.country, Agent: agent, Referer: referer, Variant: variant,
	})
}

var prefetch, secPurpose, purpose = []byte("prefetch"), []byte("Sec-Purpose"), []byte("Purpose")

// isPrefetch checks the standard header and the one that older browsers send.
func isPrefetch(head *fasthttp.RequestHeader) bool {
	return saysPrefetch(head.PeekCanonical(secPurpose)) || saysPrefetch(head.PeekCanonical(purpose))
}

func saysPrefetch(value []byte) bool { return len(value) > 0 && bytes.Contains(value, prefetch) }
