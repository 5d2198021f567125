package analytics

import (
	"context"
	"fmt"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/analytics/internal/rawclicks"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// openArchive sets s.rawClicks, unless the archive is off. It must be called before counting starts. Components
// stop in reverse order, so the archive then stops after counting, and writes the last batch.
func (s *service) openArchive(ctx context.Context) (stage batchHandler, err error) {
	p, config := s.process, s.config.Archive
	if config.Location == "" {
		gaps := archive.NewGapLog(s.Stores.State)
		return func(ctx context.Context, batch stream.Batch) error {
			return gaps.LeaveOut(ctx, batch.Clicks, archive.NotOn)
		}, nil
	}
	target, err := archive.OpenTarget(ctx, config.Location, p.Log)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flags.Name("archive"), err)
	}
	a := archive.New(archive.Options{
		Origin: clickfile.Origin{Describe: s.agents.Describe, DefaultHost: s.config.BaseURL.Host, Region: s.Region},
		Target: target, Location: config.Location, Retention: config.Retention, MaxBytes: config.MaxBytes,
		State: s.Stores.State, NewStore: s.NewStore, Erasures: s.eraser.log, RequestScrub: s.Stores.RequestScrub,
		RegisteredDomains: s.registeredDomains, Log: p.Log,
	})
	p.Go("archive clicks", a.Run)

	var others []string
	for _, peer := range s.config.AnalyticsPeers {
		if peer.Region != s.Region {
			others = append(others, peer.Region)
		}
	}
	s.rawClicks = rawclicks.New(rawclicks.Options{Archive: a, Counters: s.Stores.Counters, MaxRows: config.ScanLimit, OtherRegions: others})
	return a.Stage, nil
}

func (s *service) registeredDomains(ctx context.Context) ([]string, error) {
	reply, err := peerv1.NewPeerServiceClient(s.Create).ListDomainNames(ctx, &peerv1.ListDomainNamesRequest{})
	return reply.GetNames(), err
}

// CheckArchive decodes every file of an archive in a directory, and reports the damaged ones. It changes nothing.
func CheckArchive(ctx context.Context, dir string, damaged func(path string, problem error)) error {
	return archive.Check(ctx, dir, damaged)
}
