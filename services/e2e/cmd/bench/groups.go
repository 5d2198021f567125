package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

const (
	groupPeriod = 30 * 24 * time.Hour
	// groupTopLinks is how many top links a reply has by default.
	groupTopLinks = 25
)

// groups times the stats of campaigns, each beside one link with as many clicks, and the stats of a tag.
func (b *bench) groups(ctx context.Context) error {
	links := b.links / 200
	campaigns := []*clickedGroup{
		{campaign: "clicked alike", links: links, clicks: 4 * links},
		{campaign: "under Zipf", links: links, clicks: 20 * links, zipf: true},
	}
	tagged := &clickedGroup{tag: "autumn", links: links / 50, clicks: 5 * links, zipf: true}
	all, peers := []*clickedGroup{tagged}, map[*clickedGroup]*clickedGroup{}
	for _, c := range campaigns {
		peers[c] = &clickedGroup{links: 1, clicks: c.clicks}
		all = append(all, c, peers[c])
	}
	dataDir, start := filepath.Join(b.dir, "data"), time.Now().Add(-groupPeriod)
	if err := fillClicks(ctx, dataDir, start, all); err != nil {
		return err
	}
	s, err := b.startSingle(ctx, b.binaries.Kurz, dataDir)
	if err != nil {
		return err
	}
	if err := awaitTextFilters(ctx, s.api); err != nil {
		return err
	}
	if err := awaitQuiet(ctx, s.pid, min(b.run/2, time.Second)); err != nil {
		return err
	}

	month := timestamppb.New(start.Truncate(time.Hour))
	for _, c := range campaigns {
		for _, window := range []struct {
			name string
			from *timestamppb.Timestamp
		}{{"30 days", month}, {"no window", nil}} {
			times, err := timeStats(ctx, s, 20*b.runs, window.from, c, peers[c])
			if err != nil {
				return err
			}
			b.add(row{
				work: fmt.Sprintf("Stats of a campaign of %s links %s, %s clicks, %s", number(c.links), c.campaign, number(c.clicks), window.name),
				kurz: number(times[0]) + " ms", peer: number(times[1]) + " ms for one link",
			}.atMost(times[0]/times[1], 2))
		}
	}
	times, err := timeStats(ctx, s, 3*b.runs, month, tagged)
	if err != nil {
		return err
	}
	b.add(row{
		work: fmt.Sprintf("Stats of a tag on %s links, %s clicks, 30 days", number(tagged.links), number(tagged.clicks)),
		kurz: number(times[0]) + " ms", target: "≤ 200 ms", outcome: outcome(times[0] <= 200),
	})
	return nil
}

// timeStats asks about each group in turn, checks the replies, and returns the median times in milliseconds.
func timeStats(ctx context.Context, s *single, rounds int, from *timestamppb.Timestamp, groups ...*clickedGroup) ([]float64, error) {
	times := make([][]float64, len(groups))
	for range rounds {
		for i, g := range groups {
			start := time.Now()
			stats, err := g.stats(ctx, s, from)
			times[i] = append(times[i], millis(time.Since(start)))
			if err == nil {
				err = g.check(stats)
			}
			if err != nil {
				return nil, fmt.Errorf("the stats of %d links: %w", g.links, err)
			}
		}
	}
	medians := make([]float64, len(groups))
	for i := range medians {
		medians[i] = median(times[i])
	}
	return medians, nil
}

func (g *clickedGroup) stats(ctx context.Context, s *single, from *timestamppb.Timestamp) (*kurzv1.Stats, error) {
	if g.links == 1 {
		return s.api.GetLinkStats(ctx, &kurzv1.GetLinkStatsRequest{Code: g.codes[0], From: from})
	}
	return s.api.GetWorkspaceStats(ctx, &kurzv1.GetWorkspaceStatsRequest{Campaign: g.campaign, Tag: g.tag, From: from})
}

func (g *clickedGroup) check(stats *kurzv1.Stats) error {
	if stats.GetClicks() != int64(g.clicks) {
		return fmt.Errorf("they have %d clicks, not %d", stats.GetClicks(), g.clicks)
	}
	if n := len(stats.GetTopLinks()); g.links > 1 && n != min(g.links, groupTopLinks) {
		return fmt.Errorf("they have %d top links", n)
	}
	for _, l := range stats.GetTopLinks() {
		if want := g.clicksByCode[l.GetCode()]; l.GetClicks() != want {
			return fmt.Errorf("the top link %s has %d clicks, not %d", l.GetCode(), l.GetClicks(), want)
		}
	}
	return nil
}
