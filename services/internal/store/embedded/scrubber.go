package embedded

import (
	"context"
	"errors"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// scrubDelay lets the other writes of an erasure, and the next few erasures, share a scrub.
	scrubDelay = 2 * time.Second

	// A scrub may rewrite the whole store. So it is followed by a pause that grows with the store's size, which
	// limits its writes to scrubBytesPerSecond on average until the pause reaches its upper limit.
	minScrubPause       = 10 * time.Second
	maxScrubPause       = 12 * time.Hour
	scrubBytesPerSecond = 256 << 10

	// failedScrubPause is long because the usual causes, a damaged table or a full disk, last.
	failedScrubPause = time.Hour

	scrubRequestID = "request"
)

// scrubber implements store.Scrubber. A request is a state document, so that it survives a restart. Each
// request gives the document a new token, and a scrub deletes it only if that has not changed.
type scrubber struct {
	db       *DB
	requests store.Collection[time.Time]
	wake     chan struct{}
}

func newScrubber(db *DB) *scrubber {
	return &scrubber{
		db: db, requests: store.NewCollection[time.Time](documents{db.records, statePrefix}, "embedded.scrub"),
		wake: make(chan struct{}, 1),
	}
}

func (s *scrubber) RequestScrub(ctx context.Context) error {
	ctx = store.UseDiskReserve(ctx)
	request, err := s.requests.Get(ctx, scrubRequestID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	request.Value = time.Now()
	if _, err = s.requests.Save(ctx, request); errors.Is(err, store.ErrConflict) {
		return s.RequestScrub(ctx)
	}
	s.wakeUp()
	return err
}

func (s *scrubber) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// run serves the requests until stop is closed, beginning with one that the last process left.
func (s *scrubber) run(stop <-chan struct{}) {
	ctx, cancel := context.WithCancel(store.UseDiskReserve(context.Background()))
	s.db.background.Go(func() {
		<-stop
		cancel()
	})
	for clock.Sleep(ctx, scrubDelay) == nil {
		worked, err := s.serve(ctx)
		switch {
		case ctx.Err() != nil || errors.Is(err, errClosed):
			return
		case err != nil:
			pause := max(s.pause(), failedScrubPause)
			s.db.log.Error("erased data may still be in the store's files", "error", err, "retry_in", pause)
			s.wakeUp()
			_ = clock.Sleep(ctx, pause)
		case worked:
			_ = clock.Sleep(ctx, s.pause())
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
		}
	}
}

// serve scrubs both databases if there is a request, and reports whether there was one.
func (s *scrubber) serve(ctx context.Context) (worked bool, err error) {
	request, err := s.requests.Get(ctx, scrubRequestID)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if s.db.gate.space.room() != enoughRoom {
		return false, store.ErrDiskFull
	}
	began := time.Now()
	err = s.db.counters.removeAbandonedIngestion()
	for _, d := range s.db.databases {
		err = errors.Join(err, d.scrub(ctx))
	}
	if err != nil {
		return true, err
	}
	s.db.log.Info("removed erased data from the store's files", "took", time.Since(began).Round(time.Millisecond))
	if err := s.requests.Delete(ctx, request); !errors.Is(err, store.ErrConflict) {
		return true, err
	}
	return true, nil // A later request is waiting, and has called wakeUp.
}

func (s *scrubber) pause() time.Duration {
	var size uint64
	for _, d := range s.db.databases {
		size += d.Metrics().Table.Local.LiveSize
	}
	return min(minScrubPause+time.Duration(size/scrubBytesPerSecond)*time.Second, maxScrubPause)
}
