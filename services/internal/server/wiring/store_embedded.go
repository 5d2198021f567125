package wiring

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/base/openfiles"
	"github.com/kurz-links/kurz/services/internal/base/process"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/server/datadir"
	"github.com/kurz-links/kurz/services/internal/server/settings"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
)

// essentialCollections are the documents that every redirect, create or count depends on. A server
// that could not read them would look ready and do nothing, so it refuses to start.
var essentialCollections = []string{secrets.Collection, store.RestoreCollection, "domains", "domains-revision", "workspaces", "cache"}

type embeddedBackend struct{ db *embedded.DB }

// openEmbedded opens the store in the data directory, which the caller has locked.
func openEmbedded(s *settings.Settings, log *slog.Logger) (*Store, error) {
	db, err := embedded.OpenWith(datadir.Store(s.DataDir), embedded.Options{
		DiskReserve: int64(s.DiskReserve), MaxOpenFiles: openfiles.CurrentBudget().Store, Essential: essentialCollections, Log: log,
	})
	if err != nil {
		return nil, InDataDir(err)
	}
	return &Store{
		Stores: db.Stores(), Region: cmp.Or(s.Region, "local"), Location: "the data directory " + s.DataDir,
		backend: embeddedBackend{db},
	}, nil
}

func (embeddedBackend) provision(context.Context, *slog.Logger) error { return nil }
func (embeddedBackend) check(context.Context) error                   { return nil }
func (b embeddedBackend) close() error                                { return b.db.Close() }

func (b embeddedBackend) start(_ context.Context, p *process.Process) error {
	p.Go("verify the store's files", b.db.VerifyDaily)
	telemetry.Gauge("kurz.store.damaged_files", "Files of the embedded store that are known to be damaged.",
		func() float64 { return float64(b.db.DamagedFiles()) })
	telemetry.Gauge("kurz.store.disk_free_bytes", "Free space on the embedded store's disk.",
		func() float64 { return float64(b.db.FreeBytes()) })
	telemetry.BoolGauge("kurz.store.disk_full", "1 while writes are refused because the disk is nearly full.",
		func() bool { return b.db.CheckRoom(context.Background()) != nil })
	return nil
}
