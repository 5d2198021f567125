// Package rawclicks answers questions about one region's raw clicks, which the archive keeps.
package rawclicks

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// queriesAtATime bounds the memory. Further queries wait for up to maxWait.
	queriesAtATime = 4
	maxWait        = 4 * time.Second
	// maxNameBytes bounds a tally's memory, and lets it fit one message to another region. It is enough for
	// about two million links.
	maxNameBytes = 28 << 20
)

// ErrBusy means that too many queries are running.
var ErrBusy = errors.New("the server is busy with other questions about raw clicks")

// TooMuchWorkError refuses a query that is past a limit. Its text says which.
type TooMuchWorkError string

func (e TooMuchWorkError) Error() string { return string(e) }

var (
	errTooManyNames = TooMuchWorkError("these clicks have too many different links and referrers to count each")
	errTooManyFiles = TooMuchWorkError(fmt.Sprintf("these clicks are in over %s files", humanize.Comma(archive.MaxFiles)))
)

// Query chooses clicks.
type Query struct {
	Links  clickquery.Links
	Filter clickquery.Filter
	// From is included and To is excluded. Both are in Unix milliseconds.
	From, To int64
}

// Options configure a Reader.
type Options struct {
	Archive *archive.Archive
	// Counters tells whether a gap in the archive has any clicks.
	Counters store.Counters
	// MaxRows is how many rows of files one query may read.
	MaxRows int64
	// OtherRegions answer for their own clicks, so their rows are left out if they share the archive's location.
	OtherRegions []string
}

// Reader answers queries. It is safe for concurrent use.
type Reader struct {
	opts    Options
	queries *semaphore.Weighted
	// cores limits how many goroutines decode at once, so that queries can't crowd out the redirects.
	cores *semaphore.Weighted
}

// New returns a reader.
func New(opts Options) *Reader {
	return &Reader{opts: opts, queries: semaphore.NewWeighted(queriesAtATime), cores: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
}

// answer calls read with a scan for q, perhaps more than once, and then finds out what the answer lacks. part is q, unless
// read narrows it to the window that it answers for.
func (r *Reader) answer(ctx context.Context, q Query, part *Query, read func(*scan) error) (Coverage, error) {
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	if r.queries.Acquire(waiting, 1) != nil {
		return Coverage{}, ErrBusy
	}
	defer r.queries.Release(1)
	damaged, err := r.read(ctx, q, read)
	if err != nil {
		return Coverage{}, err
	}
	coverage, err := r.coverage(ctx, q, *part)
	if damaged {
		coverage.Gaps = append(coverage.Gaps, damagedSentence)
	}
	return coverage, err
}

func (r *Reader) read(ctx context.Context, q Query, read func(*scan) error) (damaged bool, err error) {
	err = r.opts.Archive.Read(ctx, func(view *archive.View) error {
		s := newScan(r, view, q)
		defer func() { damaged = s.damaged.Load() }()
		return read(s)
	})
	if errors.Is(err, archive.ErrTooManyFiles) {
		err = errTooManyFiles
	}
	return damaged, err
}
