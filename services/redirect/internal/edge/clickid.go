package edge

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/redirect/internal/clickbuffer"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
)

// newClickID returns the id of the click that ctx's request makes. It returns "" if the key has not been read, and
// for a bot, whose conversion would have no click to go with it.
func (h *Handler) newClickID(ctx *fasthttp.RequestCtx, e *lookup.Entry, referer []byte, variant string, now time.Time) string {
	// The values must be the very ones that the click is counted under.
	agent := h.agents.Describe(string(ctx.UserAgent()[:min(len(ctx.UserAgent()), click.MaxAgent)]))
	if agent.Bot {
		return ""
	}
	key := h.options.ClickIDKey()
	if key == nil {
		return ""
	}
	from := h.source(ctx)
	if from.country == "" {
		from.country = h.options.Countries.Of(from.address)
	}
	values := [...]string{
		clickstats.Referrer: clickbuffer.ReferrerHost(referer), clickstats.Country: from.country,
		clickstats.Browser: agent.Browser, clickstats.System: agent.System, clickstats.Device: agent.Device,
		clickstats.Region: h.options.Region, clickstats.Variant: click.VariantLabel(variant),
	}
	c := clickid.Click{Minute: clickstats.MinuteOf(now), Link: e.Ref, Campaign: clickid.CampaignDigest(e.Campaign)}
	for i, d := range clickid.Dimensions {
		c.Digests[i] = clickid.Digest(d, values[d])
	}
	return key.Seal(&c)
}
