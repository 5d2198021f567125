package embedded

import (
	"errors"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"
)

// schema holds the settings in which the links database and the counters database differ.
type schema struct {
	name    string
	format  int
	options func() *pebble.Options
	// essential returns the prefixes of the keys that must be readable for a server to start, given
	// the essential collections of documents.
	essential func(collections []string) [][]byte
}

var (
	linksSchema    = schema{"links", linksFormat, linksOptions, documentPrefixes}
	countersSchema = schema{"counters", countersFormat, countersOptions, func([]string) [][]byte {
		return [][]byte{{journalPrefix}, {positionPrefix}}
	}}
)

// database is one pebble database. It is first opened read-only, which changes no file. It is opened for
// writing only if that shows it to be intact.
type database struct {
	// DB is the instance that calls use. It changes only while no call is inside the gate.
	*pebble.DB
	schema

	fs           vfs.FS
	dir          string
	maxOpenFiles int
	log          *slog.Logger
	// logLimit keeps a failure that repeats from flooding the log.
	logLimit rate.Sometimes

	witness     *witness
	compactions *compactionScheduler
	damaged     damagedFiles
	scrubbing   atomic.Bool

	// previousStart and thisStart are the numbers of the options files that pebble wrote when the database
	// was last opened for writing before this process, and in it. thisStart is set with writable.
	previousStart, thisStart uint64

	// writable holds the writable instance from when it is opened until useWritable moves it to DB.
	writable *pebble.DB
	// writeFS is the file system that the writable instance uses.
	writeFS vfs.FS
}

// newDatabases returns the links database and the counters database in dir, unopened.
func newDatabases(fs vfs.FS, dir string, o Options) []*database {
	return []*database{newDatabase(fs, dir, linksSchema, o), newDatabase(fs, dir, countersSchema, o)}
}

func newDatabase(fs vfs.FS, dir string, s schema, o Options) *database {
	dir = fs.PathJoin(dir, s.name)
	log := o.Log.With("database", dir)
	return &database{
		schema: s, fs: fs, dir: dir, maxOpenFiles: o.MaxOpenFiles / 2, log: log, logLimit: rate.Sometimes{Interval: time.Minute},
		witness:     &witness{path: dir + witnessSuffix, marks: map[string]syncMark{}},
		compactions: &compactionScheduler{suspended: true},
		damaged:     damagedFiles{log: log},
	}
}

// pebbleOptions returns the options for an instance on fs, with the defaults filled in.
func (d *database) pebbleOptions(fs vfs.FS) *pebble.Options {
	opts := d.options()
	opts.FS, opts.MaxOpenFiles, opts.Logger = fs, d.maxOpenFiles, pebbleLog{d.log}
	// The version is fixed, so that upgrading pebble does not change the format on disk.
	opts.FormatMajorVersion = pebble.FormatTableFormatV6
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // The other levels inherit it.
	// If a damaged table keeps compactions from finishing, pebble would stop all writes for good. So its
	// limit is turned off, and compactionScheduler.awaitBacklog delays writers instead.
	opts.L0StopWritesThreshold = math.MaxInt32
	// Pebble then starts a manifest as soon as the old one is mostly about deleted tables, which a scrub needs.
	opts.MaxManifestFileSize = 1
	opts.EventListener = &pebble.EventListener{
		// By default pebble exits on corruption, but one bad block should fail only the reads that need it.
		DataCorruption:  func(info pebble.DataCorruptionInfo) { d.damaged.add(info.Path, info.Details) },
		BackgroundError: d.logBackgroundError,
		CompactionEnd:   func(info pebble.CompactionInfo) { d.compactions.ended(info.Err) },
	}
	opts.EnsureDefaults()
	return opts
}

func (d *database) logBackgroundError(err error) {
	d.logLimit.Do(func() { d.log.Error("the database's background work is failing", "error", err.Error()) })
}

// openReadOnly opens the database without changing any file.
func (d *database) openReadOnly() (err error) {
	opts := d.pebbleOptions(unlockedFS{d.fs})
	opts.ReadOnly = true
	d.DB, err = pebble.Open(d.dir, opts)
	return err
}

// openWritable opens the database for writing. On a full disk it waits for free space, and the read-only
// instance can be used in the meantime.
func (d *database) openWritable(space *diskSpace) (err error) {
	fs := waitingFS{d.fs, space}
	d.witness.fs = fs
	d.writeFS = scrubbingFS{tunedFS{witnessFS{fs, d.witness}}, &d.scrubbing}
	opts := d.pebbleOptions(d.writeFS)
	opts.Experimental.CompactionScheduler = d.compactions
	if d.writable, err = pebble.Open(d.dir, opts); err != nil {
		return readError(err)
	}
	if err := d.raiseFormat(fs); err != nil {
		return err
	}
	return d.witnessSmallFiles()
}

// witnessSmallFiles records the manifest, options and format files in the witness, because they may have been
// written without going through witnessFS.
func (d *database) witnessSmallFiles() error {
	desc, err := pebble.Peek(d.dir, d.fs)
	if err != nil {
		return err
	}
	_, d.thisStart = parseFileName(d.fs.PathBase(desc.OptionsFilename))
	for _, path := range []string{desc.ManifestFilename, desc.OptionsFilename, d.fs.PathJoin(d.dir, formatFile)} {
		m, err := computeMark(d.fs, path, math.MaxInt64)
		if err != nil {
			return err
		}
		// A process that was killed may have left bytes that are not synced.
		f, err := d.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		if err := errors.Join(f.Sync(), f.Close()); err != nil {
			return err
		}
		d.witness.record(d.fs.PathBase(path), m)
	}
	return d.witness.save()
}

// useWritable closes the read-only instance and replaces it with the writable one.
func (d *database) useWritable() (err error) {
	if d.DB != nil {
		err = d.Close()
	}
	d.DB, d.writable = d.writable, nil
	return err
}

func (d *database) updateWitness() {
	if err := d.witness.save(); err != nil {
		d.logBackgroundError(err)
	}
}

func (d *database) checkCompactions() { d.compactions.check(int(d.Metrics().Levels[0].Sublevels)) }

func (d *database) close() (err error) {
	for _, instance := range []*pebble.DB{d.DB, d.writable} {
		if instance != nil {
			err = errors.Join(err, instance.Close())
		}
	}
	return errors.Join(err, d.witness.close())
}

// every calls f at an interval until stop is closed.
func every(interval time.Duration, stop <-chan struct{}, f func()) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			f()
		case <-stop:
			return
		}
	}
}
