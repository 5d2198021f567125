package click

import (
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/gen/storedv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	recordVersion = 1

	// These are upper bounds on the bytes for a record's column headers, for one click's numbers, and
	// for one string's header and index.
	recordOverhead = envelope.Overhead + 70
	clickOverhead  = 49
	stringOverhead = 8
)

type ownedLink struct {
	link.Ref

	workspace string
}

// encoder is Encode's working memory, kept between calls.
type encoder struct {
	record         storedv1.Clicks
	links          map[ownedLink]uint32
	agents, labels map[string]uint32
	// size is an upper bound on the size of the encoded record.
	size    int
	payload []byte
}

var encoders = sync.Pool{New: func() any {
	return &encoder{links: map[ownedLink]uint32{}, agents: map[string]uint32{}, labels: map[string]uint32{}}
}}

func (e *encoder) release() {
	r := &e.record
	clear(e.links)
	clear(e.agents)
	clear(e.labels)
	r.Domains, r.Codes, r.Agents, r.Labels = r.Domains[:0], r.Codes[:0], r.Agents[:0], r.Labels[:0]
	r.TimeSteps, r.LinkIndexes, r.AgentIndexes, r.Visitors = r.TimeSteps[:0], r.LinkIndexes[:0], r.AgentIndexes[:0], r.Visitors[:0]
	r.WorkspaceLabels, r.ReferrerLabels = r.WorkspaceLabels[:0], r.ReferrerLabels[:0]
	r.CountryLabels, r.VariantLabels, r.CampaignLabels = r.CountryLabels[:0], r.VariantLabels[:0], r.CampaignLabels[:0]
	encoders.Put(e)
}

// Encode packs the first clicks into one record of at most maxBytes, and returns how many it took. It
// takes at least one, unless clicks is empty. Each link, agent and label is written once.
func Encode(clicks []Click, maxBytes int) (record []byte, taken int, err error) {
	e := encoders.Get().(*encoder)
	defer e.release()
	r := &e.record
	e.size = recordOverhead
	for last := int64(0); taken < len(clicks); taken++ {
		c := &clicks[taken]
		if taken > 0 && e.size+maxEncodedSize(c) > maxBytes {
			break
		}
		e.size += clickOverhead
		r.TimeSteps = append(r.TimeSteps, c.At-last)
		last = c.At
		r.LinkIndexes = append(r.LinkIndexes, e.link(ownedLink{c.Link, c.Workspace}))
		r.AgentIndexes = append(r.AgentIndexes, e.agent(c.Agent))
		r.Visitors = append(r.Visitors, c.Visitor)
		r.ReferrerLabels = append(r.ReferrerLabels, e.label(c.Referrer))
		r.CountryLabels = append(r.CountryLabels, e.label(c.Country))
		r.VariantLabels = append(r.VariantLabels, e.label(c.Variant))
		r.CampaignLabels = append(r.CampaignLabels, e.label(c.Campaign))
	}
	r.Visitors, r.WorkspaceLabels = omitIfZero(r.Visitors), omitIfZero(r.WorkspaceLabels)
	r.ReferrerLabels, r.CountryLabels = omitIfZero(r.ReferrerLabels), omitIfZero(r.CountryLabels)
	r.VariantLabels, r.CampaignLabels = omitIfZero(r.VariantLabels), omitIfZero(r.CampaignLabels)
	if e.payload, err = (proto.MarshalOptions{}).MarshalAppend(e.payload[:0], r); err != nil {
		return nil, 0, fmt.Errorf("encode clicks: %w", err)
	}
	return envelope.Seal(recordVersion, e.payload), taken, nil
}

// maxEncodedSize is the most that c can add to a record, which is when all eight of its strings are
// new.
func maxEncodedSize(c *Click) int {
	return clickOverhead + 8*stringOverhead + len(c.Campaign) +
		len(c.Link.Domain) + len(c.Link.Code) + len(c.Workspace) + len(c.Agent) + len(c.Referrer) + len(c.Country) + len(c.Variant)
}

func (e *encoder) link(l ownedLink) uint32 {
	at, ok := e.links[l]
	if !ok {
		r := &e.record
		at = uint32(len(r.Codes))
		e.links[l] = at
		r.Domains, r.Codes = append(r.Domains, l.Domain), append(r.Codes, l.Code)
		r.WorkspaceLabels = append(r.WorkspaceLabels, e.label(l.workspace))
		e.size += 2*stringOverhead + len(l.Domain) + len(l.Code)
	}
	return at
}

func (e *encoder) agent(agent string) uint32 {
	at, ok := e.agents[agent]
	if !ok {
		at = uint32(len(e.record.Agents))
		e.agents[agent] = at
		e.record.Agents = append(e.record.Agents, []byte(agent))
		e.size += stringOverhead + len(agent)
	}
	return at
}

func (e *encoder) label(label string) uint32 {
	if label == "" {
		return 0
	}
	at, ok := e.labels[label]
	if !ok {
		e.record.Labels = append(e.record.Labels, label)
		at = uint32(len(e.record.Labels))
		e.labels[label] = at
		e.size += stringOverhead + len(label)
	}
	return at
}

func omitIfZero[N uint32 | uint64](column []N) []N {
	if slices.ContainsFunc(column, func(n N) bool { return n != 0 }) {
		return column
	}
	return column[:0]
}
