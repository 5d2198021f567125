package clickbuffer

import (
	"encoding/binary"
	"net/netip"

	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/redirect/internal/route"
)

// converter turns a page's raw clicks into those of the stream, which contain no IP addresses.
type converter struct {
	countries *route.Countries

	// agents and hosts are cleared for each page.
	agents       resultCache[span, block]
	hosts        resultCache[span, string]
	countryCodes resultCache[block, string]
}

// convert appends p's clicks to dst. Without a key, their Visitor is 0.
func (f *converter) convert(dst []click.Click, p *page, key *visitorHasher) []click.Click {
	clear(f.agents[:])
	clear(f.hosts[:])
	text := string(p.text)
	begin := func(agent span) block { return key.begin(agent.of(text)) }
	host := func(origin span) string { return hostOf(origin.of(text)) }
	country := func(address block) string { return f.countries.Of(netip.AddrFrom16(address).Unmap()) }
	for i := range p.clicks {
		raw := &p.clicks[i]
		c := click.Click{
			At:        raw.at,
			Link:      link.Ref{Domain: raw.domain.of(text), Code: raw.code.of(text)},
			Workspace: raw.workspace.of(text),
			Agent:     raw.agent.of(text),
			Country:   raw.country.of(text),
			Variant:   raw.variant.of(text),
			Campaign:  raw.campaign.of(text),
		}
		if key != nil {
			c.Visitor = key.finish(f.agents.get(raw.agent, uint64(raw.agent.from), begin), raw.address)
		}
		if raw.origin != (span{}) {
			c.Referrer = f.hosts.get(raw.origin, uint64(raw.origin.from), host)
		}
		if c.Country == "" && f.countries != nil {
			halves := binary.BigEndian.Uint64(raw.address[:]) ^ binary.BigEndian.Uint64(raw.address[8:])
			c.Country = f.countryCodes.get(raw.address, halves, country)
		}
		dst = append(dst, c)
	}
	return dst
}

const resultCacheBits = 10

// resultCache is a direct-mapped cache of a function's results. A key replaces the one at its position.
type resultCache[K comparable, V any] [1 << resultCacheBits]struct {
	key   K
	value V
	set   bool
}

func (m *resultCache[K, V]) get(key K, hash uint64, compute func(K) V) V {
	const golden = 0x9e3779b97f4a7c15 // Multiplying by it spreads out numbers that are close together.
	entry := &m[hash*golden>>(64-resultCacheBits)]
	if !entry.set || entry.key != key {
		entry.key, entry.value, entry.set = key, compute(key), true
	}
	return entry.value
}
