package count

import (
	"context"
	"hash/maphash"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// minuteRetention is how long counts are kept by the minute, before they are compacted to
	// quarter-hours.
	minuteRetention = 48 * time.Hour

	queueLength    = 4096
	compactions    = 200 // a second, at most
	compactors     = 8
	compactTimeout = 30 * time.Second
	seenSize       = 1 << 20
	sampleSize     = 2048
)

// Compactor compacts the counters of links, workspaces and groups when they get clicks, at most once a day.
// That way nothing has to scan for old buckets. A link that gets no more clicks keeps its last buckets
// uncompacted.
type Compactor struct {
	counters store.Counters
	log      *slog.Logger
	seed     maphash.Seed
	queue    chan store.Subject
	now      func() time.Time

	mu sync.Mutex
	// seen is a hash table of the subjects that were queued lately. An entry is a fingerprint of the
	// subject and the day. A subject whose entry is overwritten by another is just queued again.
	seen []uint32
}

// NewCompactor returns a compactor with nothing to do.
func NewCompactor(counters store.Counters, log *slog.Logger) *Compactor {
	return &Compactor{
		counters: counters, log: log, seed: maphash.MakeSeed(), now: time.Now,
		queue: make(chan store.Subject, queueLength), seen: make([]uint32, seenSize),
	}
}

// enqueueDue queues the batch's subjects that are due for compaction. One that does not fit in the
// queue, or is not in the sample, waits for a later click.
func (c *Compactor) enqueueDue(batch *clickstats.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	hours := c.now().Unix() / (60 * 60)
	day := uint32(hours / 24)
	offer := func(subject store.Subject, room int) {
		if len(c.queue) >= room {
			return
		}
		hash := maphash.Comparable(c.seed, subject)
		if entry, mark := &c.seen[hash%seenSize], uint32(hash>>32)+day; *entry != mark {
			*entry = mark
			c.queue <- subject
		}
	}
	// owners are the subjects that count a click besides its link.
	type owners struct {
		workspace, campaign clickstats.Label
		domain              string
	}
	offered := map[owners]bool{}
	for h := range batch.Sample(sampleSize) {
		if o := (owners{h.Workspace, h.Point.Labels[clickstats.Campaign], h.Link.Domain}); o.workspace != 0 && !offered[o] {
			offered[o] = true
			workspace := batch.Names.Name(o.workspace)
			offer(store.Subject{Workspace: workspace}, queueLength)
			if o.campaign != 0 {
				offer(store.CampaignSubject(workspace, batch.Names.Name(o.campaign)), queueLength)
			}
			if o.domain != "" {
				offer(store.DomainSubject(workspace, o.domain), queueLength)
			}
		}
		// Links leave room for workspaces and groups, whose hours cost the most to read.
		if c.hourOf(h.Link, day) == hours%24 {
			offer(store.Subject{Link: h.Link}, queueLength/2)
		}
	}
}

// hourOf returns the one hour of the day in which a click makes a link due. Checking for old buckets
// costs a read, and most links have too few to be worth it. This way a link is checked about once for
// every 24 hours in which it has clicks. The hour differs from day to day, because many links only get
// clicks during office hours.
func (c *Compactor) hourOf(ref link.Ref, day uint32) int64 {
	type linkDay struct {
		link.Ref
		day uint32
	}
	return int64(maphash.Comparable(c.seed, linkDay{ref, day}) % 24)
}

// Run compacts until ctx ends.
func (c *Compactor) Run(ctx context.Context) error {
	pace := rate.NewLimiter(compactions, compactions)
	sometimes := rate.Sometimes{Interval: time.Minute}
	var workers sync.WaitGroup
	for range compactors {
		workers.Go(func() {
			for pace.Wait(ctx) == nil {
				select {
				case <-ctx.Done():
				case subject := <-c.queue:
					if err := c.compact(ctx, subject); err != nil && ctx.Err() == nil {
						sometimes.Do(func() { c.log.Warn("old counters were not compacted; totals are unaffected", "error", err) })
					}
				}
			}
		})
	}
	workers.Wait()
	return nil
}

func (c *Compactor) compact(ctx context.Context, subject store.Subject) error {
	ctx, cancel := context.WithTimeout(ctx, compactTimeout)
	defer cancel()
	return c.counters.Compact(ctx, subject, clickstats.MinuteOf(time.Now().Add(-minuteRetention).Truncate(time.Hour)))
}
