// Package local carries clicks through a durable log on the local disk, within one process.
//
// Its directory holds numbered segments (segment.go), the consumer's cursor (cursor.go),
// a lock file, and bad/ for the bytes that could not be read (damage.go).
package local

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/kurz-links/kurz/services/internal/base/atomicfile"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/stream"
)

var (
	_ stream.Publisher = (*Log)(nil)
	_ stream.Consumer  = (*Log)(nil)
)

type limits struct {
	logBytes, segmentBytes int64
	// A batch ends with the record that makes it reach batchClicks or batchBytes.
	batchClicks int
	batchBytes  int64
	// interval is the pause between batches, unless there is a backlog.
	interval time.Duration
	// segmentAge is how old a segment may get before it is ended so that it can be deleted. Without that limit,
	// a quiet server would keep counted clicks, and so those of purged links, for months.
	segmentAge time.Duration
	// drain is how long Consume goes on after its context ends.
	drain time.Duration
}

var defaultLimits = limits{
	logBytes:     1 << 30,
	segmentBytes: 16 << 20,
	batchClicks:  128 << 10,
	batchBytes:   4 << 20,
	interval:     500 * time.Millisecond,
	segmentAge:   30 * time.Second,
	drain:        10 * time.Second,
}

// Log is both the publisher and the consumer of the stream. It keeps its directory locked until it is
// closed and no Consume is running.
type Log struct {
	dir     string
	log     *slog.Logger
	limits  limits
	metrics *metrics
	lock    *flock.Flock

	writer writer
	// consuming is a semaphore that a running Consume holds. It guards the fields from here down to
	// mu.
	consuming chan struct{}
	cursor    cursor
	clicks    []click.Click
	// cursorUnsaved is set while the cursor that was loaded is not known to be on disk.
	cursorUnsaved bool

	mu sync.Mutex
	// users counts the publisher and the consumer.
	users int
	// segments are oldest first.
	segments []segment
}

// Open opens the log in dir, and makes it if need be. It fails if another process has it
// open, and with envelope.ErrNewer if a later release wrote it.
func Open(dir string, log *slog.Logger) (*Log, error) {
	metrics, err := newMetrics()
	if err != nil {
		return nil, fmt.Errorf("click log: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("click log: %w", err)
	}
	if err := atomicfile.SyncDir(filepath.Dir(dir)); err != nil {
		log.Debug("could not sync the click log's parent directory", "error", err)
	}
	l := &Log{
		dir: dir, log: log, limits: defaultLimits, metrics: metrics,
		lock: flock.New(filepath.Join(dir, "lock")), consuming: make(chan struct{}, 1),
	}
	if err := l.acquire(); err != nil {
		return nil, err
	}
	l.writer = writer{create: createFile, salt: l.cursor.salt(), number: l.cursor.Segment}
	if n := len(l.segments); n > 0 {
		l.writer.number = l.segments[n-1].number
	}
	return l, nil
}

// acquire adds a user. The first one locks the directory and reads it, so a Consume that
// starts only after Close still finds what was published.
func (l *Log) acquire() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users == 0 {
		locked, err := l.lock.TryLock()
		if err != nil {
			return fmt.Errorf("lock the click log in %s: %w", l.dir, err)
		}
		if !locked {
			return fmt.Errorf("the click log in %s is in use; stop the other kurz or choose another directory", l.dir)
		}
		if err := l.load(); err != nil {
			return errors.Join(fmt.Errorf("open the click log in %s: %w", l.dir, err), l.lock.Unlock())
		}
	}
	l.users++
	return nil
}

func (l *Log) release() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users--; l.users > 0 {
		return nil
	}
	return l.lock.Unlock()
}
