package embedded

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/base/clock"
)

const (
	verifyInterval = 24 * time.Hour
	// At verifyBytesPerSecond, verifying ten million links takes about five minutes.
	verifyBytesPerSecond = 8 << 20
)

// DamagedFiles returns how many tables are known to be damaged.
func (db *DB) DamagedFiles() (n int) {
	for _, d := range db.databases {
		n += len(d.damaged.problems(d.fs))
	}
	return n
}

// FreeBytes returns the free space on the store's disk, or 0 if the file system does not report it.
func (db *DB) FreeBytes() uint64 {
	usage, _ := db.gate.space.fs.GetDiskUsage(db.gate.space.dir)
	return usage.AvailBytes
}

// CheckRoom returns store.ErrDiskFull if a write under ctx would be refused.
func (db *DB) CheckRoom(ctx context.Context) error { return db.gate.space.admit(ctx) }

// VerifyDaily verifies every table when it is called and then once a day, until ctx ends. That way, damage to a
// record that nobody reads is found while a backup still has the record.
func (db *DB) VerifyDaily(ctx context.Context) error {
	limiter := rate.NewLimiter(verifyBytesPerSecond, verifyBytesPerSecond/8)
	for {
		for _, d := range db.databases {
			if err := db.verifyTables(ctx, d, limiter); err != nil && ctx.Err() == nil {
				d.log.Warn("could not verify the database's files", "error", err)
			}
		}
		if clock.Sleep(ctx, verifyInterval) != nil {
			return nil //nolint:nilerr // Being stopped is not a failure.
		}
	}
}

func (db *DB) verifyTables(ctx context.Context, d *database, limiter *rate.Limiter) error {
	if err := db.gate.enter(ctx); err != nil {
		return err
	}
	live, err := d.liveTables()
	db.gate.leave()
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(live)) {
		p, err := d.verifyTable(ctx, path, allBlocks, limiter)
		// A compaction may have replaced the table by now.
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if p != nil {
			d.damaged.add(path, errors.New(p.String()))
		}
	}
	return nil
}
