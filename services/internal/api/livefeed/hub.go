// Package livefeed streams clicks to API clients as they happen.
//
// Each analytics instance passes the clicks that it reads to its Hub. For each watcher, a Server
// merges the clicks from the hubs of all instances.
package livefeed

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
)

// topic selects the clicks of one link or, if link is empty, of the whole workspace.
type topic struct {
	workspace string
	link      link.Ref
}

// Hub distributes one instance's clicks to its subscriptions. It implements stream.Observer.
type Hub struct {
	instance string
	region   string
	agents   *useragent.Classifier
	watched  atomic.Bool

	mu     sync.RWMutex
	topics map[topic]map[*subscription]struct{}
}

// NewHub returns a hub for clicks that were served in region.
func NewHub(region string, agents *useragent.Classifier) *Hub {
	return &Hub{instance: rand.Text(), region: region, agents: agents, topics: map[topic]map[*subscription]struct{}{}}
}

// WantsClicks reports whether there is any subscription.
func (h *Hub) WantsClicks() bool { return h.watched.Load() }

// Observe queues clicks for the subscriptions. It never waits for a reader, and keeps no reference
// to clicks.
func (h *Hub) Observe(clicks []click.Click) {
	if !h.WantsClicks() {
		return
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	batches := map[topic][]*kurzv1.Click{}
	for i := range clicks {
		c := &clicks[i]
		var message *kurzv1.Click
		for _, t := range [...]topic{{workspace: c.Workspace}, {c.Workspace, c.Link}} {
			if h.topics[t] == nil {
				continue
			}
			if message == nil {
				message = h.describe(c)
			}
			batches[t] = append(batches[t], message)
		}
	}
	for t, batch := range batches {
		for s := range h.topics[t] {
			s.offer(batch)
		}
	}
}

func (h *Hub) describe(c *click.Click) *kurzv1.Click {
	d := h.agents.Describe(c.Agent)
	return &kurzv1.Click{
		Time: timestamppb.New(time.UnixMilli(c.At)), Code: c.Link.Code, Domain: c.Link.Domain,
		Bot: d.Bot, Browser: d.Browser, System: d.System, Device: d.Device,
		Referrer: c.Referrer, Country: c.Country, Variant: c.Variant, Campaign: c.Campaign, Region: h.region,
	}
}

// subscribe adds s to the subscribers of t until unsubscribe is called.
func (h *Hub) subscribe(t topic, s *subscription) (unsubscribe func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.topics[t] == nil {
		h.topics[t] = map[*subscription]struct{}{}
	}
	h.topics[t][s] = struct{}{}
	h.watched.Store(true)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.topics[t], s)
		if len(h.topics[t]) == 0 {
			delete(h.topics, t)
		}
		h.watched.Store(len(h.topics) > 0)
	}
}
