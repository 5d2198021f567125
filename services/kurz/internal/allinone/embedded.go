package allinone

import (
	"context"
	"errors"
	"fmt"

	"github.com/kurz-links/kurz/services/internal/process"
	"github.com/kurz-links/kurz/services/internal/secrets"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/telemetry"
	"github.com/kurz-links/kurz/services/kurz/internal/cli"
	"github.com/kurz-links/kurz/services/kurz/internal/datadir"
)

// essentialCollections are the documents that every redirect, create or count depends on. A server
// that could not read them would look ready and do nothing, so it refuses to start.
var essentialCollections = []string{secrets.Collection, store.RestoreCollection, "domains", "domains-revision", "workspaces", "cache"}

// openEmbedded opens the embedded store until the process stops, and watches over its disk and its files.
func openEmbedded(p *process.Process) (*embedded.DB, error) {
	dir := p.Settings.DataDir
	db, err := embedded.OpenWith(datadir.Store(dir), embedded.Options{
		DiskReserve: int64(p.Settings.DiskReserve), MaxOpenFiles: p.FileBudget().Store, Essential: essentialCollections, Log: p.Log,
	})
	if _, damaged := errors.AsType[*embedded.DamageError](err); damaged {
		err = cli.WithExitCode(cli.ExitDamage, fmt.Errorf("%w\nRestore a backup into a new directory with `kurz restore`. "+
			"To make one of all that can still be read, run `kurz check --data-dir %s --salvage FILE`", err, shellWord(dir)))
	}
	if err != nil {
		return nil, err
	}
	p.OnStop(func(context.Context) error { return db.Close() })
	p.Go("verify the store's files", db.Scrub)

	telemetry.Gauge("kurz.store.damaged_files", "Files of the embedded store that are known to be damaged.",
		func() float64 { return float64(db.DamagedFiles()) })
	telemetry.Gauge("kurz.store.disk_free_bytes", "Free space on the embedded store's disk.",
		func() float64 { return float64(db.FreeBytes()) })
	telemetry.Gauge("kurz.store.disk_full", "1 while writes are refused because the disk is nearly full.", func() float64 {
		if db.CheckRoom(context.Background()) != nil {
			return 1
		}
		return 0
	})
	return db, nil
}
