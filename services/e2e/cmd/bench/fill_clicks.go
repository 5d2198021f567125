package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/server/datadir"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
)

// compactedClicks stands in for the service's rule, which compacts a link about once for every 24 hours in which
// it has clicks.
const compactedClicks = 48

// clickedGroup is links that share a campaign or a tag, or a single link. fillClicks sets its last two fields.
type clickedGroup struct {
	campaign, tag string
	links, clicks int
	// zipf spreads the clicks over the links by Zipf 1.0, and not evenly.
	zipf bool

	codes        []string
	clicksByCode map[string]int64
}

// fillClicks writes the groups' links and counts directly to a data directory's store, because the edge can't
// serve a click in the past. The clicks are spread evenly over groupPeriod, and compacted as the service would.
func fillClicks(ctx context.Context, dataDir string, start time.Time, groups []*clickedGroup) error {
	withStores := func(use func(store.Stores) error) error {
		db, err := embedded.Open(datadir.Store(dataDir), slog.New(slog.DiscardHandler))
		if err != nil {
			return err
		}
		return errors.Join(use(db.Stores()), db.Close())
	}
	if err := withStores(func(s store.Stores) error {
		for _, g := range groups {
			if err := g.insert(ctx, s.Links); err != nil {
				return err
			}
		}
		return countClicks(ctx, s.Counters, clickstats.MinuteOf(start), groups)
	}); err != nil {
		return err
	}
	// Closing has flushed the journal, whose clicks can't be compacted.
	return withStores(func(s store.Stores) error {
		subjects := []store.Subject{{Workspace: link.DefaultWorkspace}}
		for _, g := range groups {
			subjects = append(subjects, store.CampaignSubject(link.DefaultWorkspace, g.campaign))
			for code, clicks := range g.clicksByCode {
				if clicks >= compactedClicks {
					subjects = append(subjects, store.Subject{Link: link.Ref{Code: code}})
				}
			}
		}
		before := clickstats.MinuteOf(start.Add(groupPeriod)) - 2*clickstats.Day
		return inParallel(ctx, 16, len(subjects), func(ctx context.Context, i int) error { return s.Counters.Compact(ctx, subjects[i], before) })
	})
}

func (g *clickedGroup) insert(ctx context.Context, to store.Links) error {
	links := make([]link.Link, g.links)
	for i := range links {
		links[i] = newLink(1 + i)
		links[i].Campaign = g.campaign
		if g.tag != "" {
			links[i].Tags = []string{g.tag}
		}
		g.codes = append(g.codes, links[i].Code)
	}
	g.clicksByCode = map[string]int64{}
	for batch := range slices.Chunk(links, fillBatch) {
		if err := errors.Join(to.InsertMany(ctx, batch)...); err != nil {
			return err
		}
	}
	return nil
}

// countClicks applies one batch for each hour. Every click has a new visitor.
func countClicks(ctx context.Context, counters store.Counters, start clickstats.Minute, groups []*clickedGroup) error {
	const hours = int(groupPeriod / time.Hour)
	random := rand.New(rand.NewPCG(1, 1))
	zipf := func(n int) int { return int(math.Pow(float64(n+1), random.Float64())) - 1 }
	batch := &clickstats.Batch{}
	var labels [clickstats.Variant][]clickstats.Label
	for d, n := range [len(labels)]int{
		clickstats.Referrer: 2000, clickstats.Country: 200, clickstats.Browser: 12, clickstats.System: 6, clickstats.Device: 3, clickstats.Region: 1,
	} {
		for i := range n {
			labels[d] = append(labels[d], batch.Names.Label(fmt.Sprintf("name%d.example", i)))
		}
	}
	for hour := range hours {
		batch.Hits = batch.Hits[:0]
		for _, g := range groups {
			h := clickstats.Hit{Workspace: batch.Names.Label(link.DefaultWorkspace)}
			h.Point.Labels[clickstats.Campaign] = batch.Names.Label(g.campaign)
			for n := g.clicks * hour / hours; n < g.clicks*(hour+1)/hours; n++ {
				h.Link.Code = g.codes[random.IntN(g.links)]
				if g.zipf {
					h.Link.Code = g.codes[zipf(g.links)]
				}
				h.Point.Minute, h.Point.Visitor = uint32(int(start)+n*hours*60/g.clicks), random.Uint32()
				for d, names := range labels {
					h.Point.Labels[d] = names[zipf(len(names))]
				}
				batch.Hits = append(batch.Hits, h)
				g.clicksByCode[h.Link.Code]++
			}
		}
		if err := counters.Apply(ctx, "bench", fmt.Sprintf("%06d", hour), batch); err != nil {
			return err
		}
	}
	return nil
}
