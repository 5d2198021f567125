// Package embedded keeps every store on the local disk, for a single process.
//
// The store's directory holds two pebble databases. links/ has the links, the outbox of their changes, and
// the documents. counters/ has the click counts, so that counting never stalls a create. Next to each
// database is its witness file (see witness.go), which lets Open detect that the database has lost
// acknowledged writes. In this package, a table is one of pebble's sstable files, and a log is one of its
// write-ahead logs.
package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/store"
)

// Options are a store's settings. Only Log is required.
type Options struct {
	// DiskReserve is the free space, in bytes, below which writes fail with store.ErrDiskFull.
	DiskReserve int64
	// MaxOpenFiles is how many descriptors the store may use.
	MaxOpenFiles int
	// Essential names the collections of documents without which the server is of no use.
	// If one lies in a damaged file, Open fails.
	Essential []string
	Log       *slog.Logger
}

// DB is an open set of stores.
type DB struct {
	gate      *gate
	databases []*database
	records   *recordStore
	changes   *changes
	inserter  *inserter
	counters  *counters
	scrubber  *scrubber
	log       *slog.Logger

	// dumping is read-locked during a dump, which can take long. becomeWritable waits for dumps on this lock
	// and not on the gate, where it would block all other calls meanwhile.
	dumping sync.RWMutex
	// background tracks the goroutines that end when the store closes.
	background sync.WaitGroup
}

// Open is OpenWith with no disk reserve.
func Open(dir string, log *slog.Logger) (*DB, error) { return OpenWith(dir, Options{Log: log}) }

// OpenWith opens the stores in dir, and creates them if they do not exist. It fails if another process has
// them open, with envelope.ErrNewer if a later release wrote them, and with a *DamageError if opening them
// would lose data. In the last two cases it has changed no file.
//
// On a full disk it opens them read-only, and writes start to work once there is free space. If a sync fails
// later on, the process logs the cause and exits, because pebble cannot recover from that. No acknowledged
// write is lost.
func OpenWith(dir string, o Options) (*DB, error) { return open(vfs.Default, dir, o) }

func open(fs vfs.FS, dir string, o Options) (*DB, error) {
	// The control documents hold secrets.
	if err := fs.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the store's directory: %w", err)
	}
	if err := syncDir(fs, fs.PathDir(dir)); err != nil {
		o.Log.Debug("could not sync the store's parent directory", "error", err)
	}
	space := newDiskSpace(fs, dir, o.DiskReserve, o.Log)
	db := &DB{gate: &gate{space: space}, databases: newDatabases(fs, dir, o), log: o.Log}
	if err := db.inspect(o.Essential); err != nil {
		return nil, errors.Join(err, db.closeDatabases())
	}

	// Opening a database for writing needs free space, and blocks until there is some.
	opened := make(chan error, 1)
	go func() { opened <- db.openWritable() }()
	select {
	case err := <-opened:
		if err == nil {
			err = db.useWritable()
		}
		if err == nil {
			err = db.start()
		}
		if err != nil {
			return nil, errors.Join(err, db.closeDatabases())
		}
		db.maintain()
	case <-space.blocked():
		if err := db.startReadOnly(); err != nil {
			go func() {
				<-opened
				_ = db.closeDatabases()
			}()
			return nil, fmt.Errorf("open %s: %w", dir, err)
		}
		db.background.Go(func() { db.becomeWritable(<-opened) })
	}
	return db, nil
}

// inspect opens the databases that exist for reading, unless one is too damaged to use.
func (db *DB) inspect(essential []string) error {
	var problems []Problem
	for _, d := range db.databases {
		found, err := d.inspect(metadataOnly)
		if err != nil {
			return fmt.Errorf("open %s: %w", d.dir, err)
		}
		if !anyFatal(found) {
			found = append(found, d.readEssential(essential)...)
		}
		problems = append(problems, found...)
	}
	problems = append(problems, lostLinksDatabase(db.databases, problems)...)
	if anyFatal(problems) {
		return &DamageError{Problems: problems}
	}
	for _, p := range problems {
		db.log.Warn("a file that holds no data is damaged or missing, and will be replaced", "file", p.Path, "problem", p.Detail)
	}
	return nil
}

func (db *DB) openWritable() error {
	for _, d := range db.databases {
		if err := d.openWritable(db.gate.space); err != nil {
			return fmt.Errorf("open %s: %w", d.dir, err)
		}
	}
	return nil
}

func (db *DB) useWritable() (err error) {
	for _, d := range db.databases {
		err = errors.Join(err, d.useWritable())
	}
	db.gate.space.writable.Store(true)
	return err
}

// start builds the stores on the open databases.
func (db *DB) start() error {
	db.records = newRecordStore(db.databases[0], db.gate)
	outbox, err := openOutbox(db.records, db.log)
	if err != nil {
		return err
	}
	db.changes = newChanges(outbox)
	db.inserter = startInserter(outbox, db.changes.closed)
	db.counters = openCounters(db.databases[1], db.gate, db.log)
	db.scrubber = newScrubber(db)
	return nil
}

func (db *DB) startReadOnly() error {
	if slices.ContainsFunc(db.databases, func(d *database) bool { return d.DB == nil }) {
		return fmt.Errorf("%w, so a new store can't be created", store.ErrDiskFull)
	}
	return db.start()
}

// becomeWritable switches a store that started on a full disk to its writable databases. err is the result of
// opening them.
func (db *DB) becomeWritable(err error) {
	if err != nil {
		db.log.Error("the store can't be opened for writing, and stays read-only until the next start", "error", err)
		return
	}
	db.dumping.Lock()
	defer db.dumping.Unlock()
	// The replay of the journal does not enter the gate, so wait for it on the lock that it holds.
	db.counters.writing.Lock()
	defer db.counters.writing.Unlock()
	if err := db.gate.exclusively(db.useWritable); err != nil {
		db.log.Warn("could not close the read-only databases", "error", err)
	}
	db.maintain()
}

// maintain starts the background work that writable databases need.
func (db *DB) maintain() {
	for _, d := range db.databases {
		d.compactions.start()
		db.background.Go(func() { every(compactionCheckInterval, db.changes.closed, d.checkCompactions) })
		db.background.Go(func() { every(witnessInterval, db.changes.closed, d.updateWitness) })
	}
	db.background.Go(func() { db.scrubber.run(db.changes.closed) })
}

// Stores returns the stores, which work until Close.
func (db *DB) Stores() store.Stores {
	return store.Stores{
		Links:    links{db.records, db.changes, db.inserter},
		Indexer:  indexer{db.records},
		Changes:  db.changes,
		Control:  documents{db.records, controlPrefix},
		State:    documents{db.records, statePrefix},
		Counters: db.counters,
		Backups:  backups{db},
		Scrubber: db.scrubber,
	}
}

// Close waits for the calls in progress and closes the stores. Later calls, to Close
// too, return an error, and so does a Follow that is still running.
//
// Close does not wait for free space on a full disk. The files are then left as they would be after a crash,
// and still hold every acknowledged write.
func (db *DB) Close() error {
	closed := make(chan error, 1)
	go func() { closed <- db.close() }()
	select {
	case err := <-closed:
		return err
	case <-db.gate.space.blocked():
		db.log.Warn("the store was not closed cleanly, because the disk is full; nothing that was acknowledged is lost")
		return nil
	}
}

func (db *DB) close() error {
	if !db.gate.close() {
		return errClosed
	}
	close(db.changes.closed)
	<-db.inserter.stopped
	db.background.Wait()
	return errors.Join(db.counters.flushAtClose(), db.closeDatabases())
}

func (db *DB) closeDatabases() (err error) {
	for _, d := range db.databases {
		err = errors.Join(err, d.close())
	}
	return err
}
