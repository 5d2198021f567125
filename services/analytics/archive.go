package analytics

import (
	"context"
	"fmt"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// openArchive must be called before counting starts. Components stop in reverse order, so the archive
// then stops after counting, and writes the last batch.
func (s *service) openArchive(ctx context.Context) (batchHandler, error) {
	p := s.process
	if s.config.Archive == "" {
		return func(context.Context, stream.Batch) error { return nil }, nil
	}
	target, err := archive.OpenTarget(ctx, s.config.Archive, p.Log)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flags.Name("archive"), err)
	}
	a := archive.New(archive.Options{
		Target: target, State: s.Stores.State, Retention: s.config.ArchiveRetention,
		Describe: s.agents.Describe, DefaultHost: s.config.BaseURL.Host, Region: s.Region, Log: p.Log,
		Erasures: s.eraser.log, RequestScrub: s.Stores.RequestScrub,
	})
	p.Go("archive clicks", a.Run)
	return a.Stage, nil
}
