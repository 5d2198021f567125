package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/server/datadir"
	"github.com/kurz-links/kurz/services/internal/stream/local"
)

const rawPeriod = 30 * 24 * time.Hour

var (
	rawCountries = []string{"US", "DE", "GB", "IN", "FR", "BR", "JP", "CA", "ES", "IT", "NL", "MX", "AU", "PL", "SE", ""}
	// rawAgents starts with the two that are mobile.
	rawAgents = []string{
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1",
		"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Mobile Safari/537.36",
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 Safari/537.36",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.5 Safari/605.1.15",
		"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
		"Twitterbot/1.0",
	}
)

// rawCode returns the code of the link with that rank. The codes are scattered, as generated ones are.
func rawCode(rank uint64) string { return fmt.Sprintf("%08x", uint32(rank+1)*2654435761) }

// raw times filtered stats and the list of clicks over the archive, and measures its size.
func (b *bench) raw(ctx context.Context) error {
	clicks, dataDir, start := b.links, filepath.Join(b.dir, "data"), time.Now().Add(-rawPeriod)
	matching, err := logClicks(ctx, dataDir, start, clicks)
	if err != nil {
		return err
	}
	s, err := b.archiveLog(ctx, dataDir, clicks)
	if err != nil {
		return err
	}
	from := timestamppb.New(start)
	measure := func(work string, target float64, want int64, ask func() (int64, error)) error {
		before, err := cpuTime(s.pid)
		if err != nil {
			return err
		}
		var times []float64
		for range 1 + b.runs {
			began := time.Now()
			if got, err := ask(); err != nil || got != want {
				return errors.Join(err, fmt.Errorf("%s: there are %d clicks, not %d", work, got, want))
			}
			times = append(times, millis(time.Since(began)))
		}
		after, err := cpuTime(s.pid)
		r := row{work: work, kurz: number(median(times)) + " ms, " + number(millis(after-before)/float64(len(times))) + " ms of CPU"}
		if target > 0 {
			r.target, r.outcome = "≤ "+number(target)+" ms", outcome(median(times) <= target)
		}
		b.add(r)
		return err
	}

	var all int64
	for _, n := range matching {
		all += n
	}
	err = measure("Two filters over "+number(clicks)+" raw clicks, 30 days", 1000, all, func() (int64, error) {
		stats, err := s.api.GetWorkspaceStats(ctx, &kurzv1.GetWorkspaceStatsRequest{From: from, Country: "US", Device: "mobile"})
		return stats.GetClicks(), err
	})
	for rank, which := range map[uint64]string{0: "the busiest link", 100: "the link of rank 100"} {
		_, createErr := s.api.CreateLink(ctx, &kurzv1.CreateLinkRequest{Url: "https://example.com/", Alias: rawCode(rank)})
		err = errors.Join(err, createErr, measure("Two filters on "+which+" among them", 100, matching[rank], func() (int64, error) {
			stats, err := s.api.GetLinkStats(ctx, &kurzv1.GetLinkStatsRequest{Code: rawCode(rank), From: from, Country: "US", Device: "mobile"})
			return stats.GetClicks(), err
		}))
	}
	err = errors.Join(err, measure("The newest 100 of them", 0, 100, func() (int64, error) {
		page, err := s.api.ListClicks(ctx, &kurzv1.ListClicksRequest{})
		return int64(len(page.GetClicks())), err
	}))
	size, sizeErr := sizeOfFiles(datadir.Archive(dataDir))
	each := float64(size) / float64(clicks)
	b.add(row{work: "Disk for a raw click", kurz: number(each) + " bytes", target: "≤ 30 bytes", outcome: outcome(each <= 30)})
	return errors.Join(err, sizeErr)
}

// logClicks writes clicks to the click log of a new data directory. They are spread evenly over rawPeriod, and by
// Zipf's law over a hundredth as many links. Half as many visitors make them. It returns, for each link by its
// rank, how many came from phones in the US.
func logClicks(ctx context.Context, dataDir string, start time.Time, clicks int) (matching []int64, err error) {
	log, err := local.Open(datadir.Clicks(dataDir), slog.Default())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, log.Close(ctx)) }()
	random := rand.New(rand.NewPCG(1, 2))
	zipf := func(n int) *rand.Zipf { return rand.NewZipf(random, 1.01, 1, uint64(n-1)) }
	matching = make([]int64, clicks/100)
	links, referrers, countries, agents := zipf(len(matching)), zipf(2000), zipf(len(rawCountries)), zipf(len(rawAgents))
	var batch []click.Click
	for i := range clicks {
		rank, agent := links.Uint64(), agents.Uint64()
		c := click.Click{
			At: start.UnixMilli() + rawPeriod.Milliseconds()*int64(i)/int64(clicks), Workspace: link.DefaultWorkspace, Link: link.Ref{Code: rawCode(rank)},
			Agent: rawAgents[agent], Visitor: (1 + random.Uint64N(uint64(clicks/2))) * 0x9e3779b97f4a7c15,
			Country: rawCountries[countries.Uint64()], Campaign: fmt.Sprint("campaign ", rank%20),
		}
		if random.IntN(3) > 0 {
			c.Referrer = fmt.Sprintf("site%d.example", referrers.Uint64())
		}
		if c.Country == "US" && agent < 2 {
			matching[rank]++
		}
		if batch = append(batch, c); len(batch) == 10_000 || i == clicks-1 {
			if _, err := log.Publish(batch); err != nil {
				return nil, err
			}
			batch = batch[:0]
		}
	}
	return matching, nil
}

// archiveLog returns a server that has moved the click log's clicks to files, and has merged those.
func (b *bench) archiveLog(ctx context.Context, dataDir string, clicks int) (*single, error) {
	s, err := b.startSingle(ctx, b.binaries.Kurz, dataDir)
	if err != nil {
		return nil, err
	}
	for counted := int64(0); counted < int64(clicks); {
		stats, err := s.api.GetWorkspaceStats(ctx, &kurzv1.GetWorkspaceStatsRequest{TopLinksLimit: 1})
		if err := errors.Join(err, clock.Sleep(ctx, b.run)); err != nil {
			return nil, err
		}
		counted = stats.GetClicks() + stats.GetBotClicks()
	}
	// A stop writes the last file, and a start looks for files to merge.
	if err := s.stop(ctx); err != nil {
		return nil, err
	}
	if s, err = b.startSingle(ctx, b.binaries.Kurz, dataDir); err != nil {
		return nil, err
	}
	return s, awaitQuiet(ctx, s.pid, min(b.run/2, time.Second))
}

func sizeOfFiles(dir string) (size int64, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}
