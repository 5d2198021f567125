package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kurz-links/kurz/services/e2e/cmd/bench/internal/load"
)

const (
	// cacheMiB is the default of --cache-size.
	cacheMiB = 256
	// spareMB is the memory that a server may use beyond its cache.
	spareMB = 300
)

// loadedServer is `kurz serve` on a data set.
type loadedServer struct {
	*single
	links load.Links
}

// startSizes starts a server on the largest data set, and one on a tenth of it.
func (b *bench) startSizes(ctx context.Context) (small, large loadedServer, err error) {
	var servers [2]loadedServer
	var sets [2]dataset
	for i, r := range []datasetSpec{b.smallSet(), b.largeSet()} {
		if sets[i], err = b.dataset(ctx, r); err != nil {
			return small, large, err
		}
	}
	for i, d := range sets {
		s, err := b.serveCopy(ctx, d, b.serverCore)
		if err != nil {
			return small, large, err
		}
		servers[i] = loadedServer{s, d.links}
	}
	return servers[0], servers[1], nil
}

func (b *bench) scale(ctx context.Context) error {
	small, large, err := b.startSizes(ctx)
	if err != nil {
		return err
	}
	if err := b.awaitFeed(ctx, small.edge, large.edge); err != nil {
		return err
	}
	// A long-running cache holds the most popular links, which a few seconds of Zipf load would not
	// achieve.
	for _, s := range []loadedServer{small, large} {
		if err := s.warm(ctx, s.links.First(b.links/20)); err != nil {
			return err
		}
	}
	newScenario := func(s loadedServer, how string, links load.Links, order load.Order) *scenario {
		return &scenario{
			name: number(s.links.Count) + " links, " + how, server: s.server, job: load.Job{Links: links, Order: order},
			around: func(run func() error) error { return errors.Join(readTables(s.dataDir), run()) },
		}
	}
	few, many := newScenario(small, "Zipf", small.links, load.Zipf), newScenario(large, "Zipf", large.links, load.Zipf)
	if err := b.compare(ctx, b.runs, few, many); err != nil {
		return err
	}
	hot := large.links.First(b.links / 100)
	cached, uniform := newScenario(large, "Zipf on the top "+number(hot.Count), hot, load.Zipf), newScenario(large, "uniform", large.links, load.Uniform)
	if err := errors.Join(large.warm(ctx, hot), b.compare(ctx, b.runs, cached, uniform)); err != nil {
		return err
	}
	if err := errors.Join(small.checkClicks(ctx), large.checkClicks(ctx)); err != nil {
		return err
	}
	peak := peakMiB(large.pid)
	if err := large.stop(ctx); err != nil || peak == 0 {
		return errors.Join(errors.New("the server did not last until its peak memory was read and it was stopped"), err)
	}
	start := time.Now()
	if err := large.edge.Start(ctx); err != nil {
		return err
	}
	ready, at := max(large.ready, time.Since(start)), " at "+number(large.links.Count)+" links"

	const allowedMiB = cacheMiB + spareMB*1_000_000>>20
	b.add(
		byCPU("Zipf"+at, many, few, "at "+number(small.links.Count), 0.8),
		row{
			work: fmt.Sprintf("Peak memory%s, cache of %d MiB", at, cacheMiB), kurz: fmt.Sprintf("%d MiB", peak),
			target: fmt.Sprintf("≤ %d MiB", allowedMiB), outcome: outcome(peak <= allowedMiB),
		},
		row{work: "Time to ready" + at, kurz: number(ready.Seconds()) + " s", target: "≤ 2 s", outcome: outcome(ready <= 2*time.Second)},
		byCPU(fmt.Sprintf("Uniform reads%s, %.0f%% misses", at, 100-100*uniform.hitShare()), uniform, cached, "cached", 0.4),
	)
	return cached.checkTier(0.99)
}
