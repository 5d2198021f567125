// Package count turns batches of clicks into counters.
package count

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"

	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// Classifier reads user agents.
type Classifier interface {
	// Describe gives the same answer for the same agent, so that a replayed batch counts alike.
	Describe(userAgent string) useragent.Description
}

// Options is a Counter's dependencies.
type Options struct {
	Counters store.Counters
	Agents   Classifier
	// Region is the name of the region whose edges served the clicks.
	Region string
	// Compactor is told which links, workspaces and groups are active.
	Compactor *Compactor
	// Counted is called with each batch once it is stored, and must keep no reference to it.
	Counted func(*clickstats.Batch)
}

// Counter adds clicks to the counters.
type Counter struct {
	opts         Options
	builders     sync.Pool
	people, bots *atomic.Int64
}

// NewCounter returns a counter.
func NewCounter(opts Options) *Counter {
	counted := func(kind string) *atomic.Int64 {
		return telemetry.Counter("kurz.clicks.counted", "Clicks written to the counters. A replayed batch adds again here.", attribute.String("kind", kind))
	}
	return &Counter{
		opts:     opts,
		builders: sync.Pool{New: func() any { return &batchBuilder{agents: map[string]clickstats.Point{}} }},
		people:   counted("click"),
		bots:     counted("bot"),
	}
}

// Apply counts a batch.
func (c *Counter) Apply(ctx context.Context, batch stream.Batch) error {
	b := c.builders.Get().(*batchBuilder)
	defer c.builders.Put(b)
	bots := b.fill(batch.Clicks, &c.opts)
	if err := c.opts.Counters.Apply(ctx, batch.Shard, batch.Position, &b.batch); err != nil {
		return err
	}
	c.people.Add(int64(len(batch.Clicks)) - bots)
	c.bots.Add(bots)
	c.opts.Compactor.enqueueDue(&b.batch)
	c.opts.Counted(&b.batch)
	return nil
}

// batchBuilder converts clicks to a clickstats.Batch. It is pooled, to reuse its memory.
type batchBuilder struct {
	batch clickstats.Batch
	// agents caches, for each user agent, a point with the fields that depend on the agent.
	agents map[string]clickstats.Point
}

func (b *batchBuilder) fill(clicks []click.Click, opts *Options) (bots int64) {
	names := &b.batch.Names
	names.Reset()
	clear(b.agents)
	b.batch.Hits = b.batch.Hits[:0]

	var h clickstats.Hit
	for i := range clicks {
		c := &clicks[i]
		if i == 0 || c.Agent != clicks[i-1].Agent {
			h.Point = b.describe(c.Agent, opts)
		}
		if i == 0 || c.Workspace != clicks[i-1].Workspace {
			h.Workspace = names.Label(c.Workspace)
		}
		// A time past the year 10,000 must not wrap around into the present.
		h.Point.Minute = uint32(min(c.At/60_000, math.MaxUint32))
		h.Link = c.Link
		h.Point.Labels[clickstats.Campaign] = names.Label(c.Campaign)
		if h.Point.Bot {
			bots++
		} else {
			h.Point.Visitor = clickstats.VisitorHash(c.Visitor)
			h.Point.Labels[clickstats.Referrer] = names.Label(c.Referrer)
			h.Point.Labels[clickstats.Country] = names.Label(c.Country)
			h.Point.Labels[clickstats.Variant] = names.Label(c.Variant)
		}
		b.batch.Hits = append(b.batch.Hits, h)
	}
	return bots
}

func (b *batchBuilder) describe(userAgent string, opts *Options) clickstats.Point {
	p, ok := b.agents[userAgent]
	if ok {
		return p
	}
	d := opts.Agents.Describe(userAgent)
	names := &b.batch.Names
	p.Bot = d.Bot
	if !d.Bot {
		p.Labels[clickstats.Browser], p.Labels[clickstats.System] = names.Label(d.Browser), names.Label(d.System)
		p.Labels[clickstats.Device], p.Labels[clickstats.Region] = names.Label(d.Device), names.Label(opts.Region)
	}
	b.agents[userAgent] = p
	return p
}
