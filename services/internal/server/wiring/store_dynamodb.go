package wiring

import (
	"context"
	"log/slog"
	"slices"

	"github.com/kurz-links/kurz/services/internal/base/awsconfig"
	"github.com/kurz-links/kurz/services/internal/base/process"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/server/settings"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/dynamo"
	"github.com/kurz-links/kurz/services/internal/stream/dynamostream"
)

type dynamoBackend struct{ db *dynamo.DB }

func openDynamoDB(ctx context.Context, s *settings.Settings, log *slog.Logger) (*Store, error) {
	config, err := awsconfig.Load(ctx)
	if err != nil {
		return nil, err
	}
	db := dynamo.NewInRegion(config, s.TablePrefix, dynamo.RegionConfig{Name: s.Region, Home: s.HomeRegion, Others: s.FallbackRegions})
	stores := db.Stores()
	changes := dynamostream.New(config, db.LinksTable(), stores.State, log)
	changes.Merging = s.HomeRegion != "" && s.HomeRegion != config.Region
	stores.Changes = db.RepairingIndex(changes)

	var replicas []store.Replica
	for _, region := range slices.Concat([]string{config.Region}, s.FallbackRegions) {
		// All regions can be given the same list, so it may include this one.
		if slices.ContainsFunc(replicas, func(r store.Replica) bool { return r.Region == region }) {
			continue
		}
		regional := config.Copy()
		regional.Region = region
		tables := dynamo.NewInRegion(regional, s.TablePrefix, dynamo.RegionConfig{Home: s.HomeRegion})
		reads := stores
		if region != config.Region {
			reads = tables.Stores()
		}
		replicas = append(replicas, store.Replica{Region: region, Links: reads.Links, Control: reads.Control, EventualControl: tables.EventualControl()})
	}
	return &Store{
		Stores: stores, Region: db.Region(), Location: "the tables " + s.TablePrefix + "-*", Replicas: replicas,
		backend: dynamoBackend{db},
	}, nil
}

func (b dynamoBackend) provision(ctx context.Context, log *slog.Logger) error {
	return b.db.Provision(ctx, log)
}
func (b dynamoBackend) check(ctx context.Context) error { return b.db.Check(ctx) }
func (dynamoBackend) close() error                      { return nil }

func (b dynamoBackend) start(ctx context.Context, p *process.Process) error {
	telemetry.BoolGauge("kurz.store.cut_off", "Whether the global tables have stopped answering writes and consistent reads.", b.db.CutOff)
	return checkProvisioned(ctx, p.Log, "DynamoDB", b.db.Check, dynamo.ErrNotProvisioned, dynamo.ErrNeedsHome)
}
