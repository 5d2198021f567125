// Package analytics is the service that counts clicks and reports them.
package analytics

import (
	"context"

	"google.golang.org/grpc"

	"github.com/kurz-links/kurz/services/analytics/internal/conversions"
	"github.com/kurz-links/kurz/services/analytics/internal/hotlinks"
	"github.com/kurz-links/kurz/services/analytics/internal/rawclicks"
	"github.com/kurz-links/kurz/services/internal/base/process"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// Parts is the service's dependencies.
type Parts struct {
	Clicks stream.Consumer
	Stores store.Stores
	// NewStore means that Stores was created by this start, and so has no clicks that the archive lacks.
	NewStore bool
	// Region is the name of the region whose edges served the clicks.
	Region string
	// Create is a connection to the create service, which knows who owns a link.
	Create grpc.ClientConnInterface
}

// service is what counting, the archive and the live feed share.
type service struct {
	Parts

	config      Config
	process     *process.Process
	server      grpc.ServiceRegistrar
	agents      *useragent.Classifier
	owners      *owners
	hottest     *hotlinks.Links
	eraser      *eraser
	conversions *conversions.Store
	// rawClicks is nil if the archive is off.
	rawClicks *rawclicks.Reader
}

// batchHandler processes a batch. It may be given the same batch again.
type batchHandler func(context.Context, stream.Batch) error

// Register adds the service to server, and starts counting.
func Register(ctx context.Context, p *process.Process, config Config, server grpc.ServiceRegistrar, parts Parts) error {
	if err := store.CheckRestored(ctx, parts.Stores.State); err != nil {
		return err
	}
	s := &service{Parts: parts, config: config, process: p, server: server, agents: useragent.New(), owners: newOwners(parts.Create)}
	s.hottest = hotlinks.New(parts.Stores.State, p.Log)
	s.conversions = conversions.New(parts.Stores, p.Log)
	s.eraser = newEraser(parts.Stores, s.hottest, s.conversions, p.Log)
	p.Go("follow erasures", s.eraser.follow)
	s.registerConversions()
	stage, err := s.openArchive(ctx)
	if err != nil {
		return err
	}
	count, err := s.registerStats()
	if err != nil {
		return err
	}
	observe, err := s.registerLive()
	if err != nil {
		return err
	}

	p.Go("count clicks", func(ctx context.Context) error {
		return parts.Clicks.Consume(ctx, skipRestored(parts.Stores.State, func(ctx context.Context, batch stream.Batch) error {
			if err := s.eraser.withoutErased(ctx, batch, func(ctx context.Context, unerased stream.Batch) error {
				// Staging comes first, so that a filtered answer has every click that the counters show.
				if err := stage(ctx, batch); err != nil {
					return err
				}
				return count(ctx, unerased)
			}); err != nil {
				return err
			}
			observe(batch.Clicks)
			return nil
		}))
	})
	return nil
}
