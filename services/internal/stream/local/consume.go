package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/base/retry"
	"github.com/kurz-links/kurz/services/internal/stream"
)

const (
	firstRetry = 20 * time.Millisecond
	lastRetry  = 5 * time.Second
	// drainTries is how often in a row a stopping consumer may fail before it leaves the
	// rest for the next start.
	drainTries = 3
)

// Consume implements stream.Consumer. Once ctx ends it applies all that is left in the log, for up to
// ten seconds. Only one call runs at a time, and others wait.
func (l *Log) Consume(ctx context.Context, apply func(context.Context, stream.Batch) error) error {
	if !l.becomeConsumer(ctx) {
		return nil
	}
	defer func() { <-l.consuming }()
	if err := l.acquire(); err != nil {
		return err
	}

	var deadline sync.WaitGroup
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	deadline.Go(func() {
		select {
		case <-ctx.Done():
			_ = clock.Sleep(work, l.limits.drain)
			cancel()
		case <-work.Done():
		}
	})
	defer deadline.Wait()
	defer cancel()

	c := consumer{Log: l, apply: apply, frames: frameReader{salt: l.cursor.salt()}}
	c.follow(ctx, work)
	c.drain(work)
	// Without this the last batch would be offered again, which is harmless.
	if err := errors.Join(l.cursor.save(l.dir), l.release()); err != nil {
		l.log.Warn("could not save the click log's cursor or release its lock", "error", err)
	}
	return nil
}

// becomeConsumer waits until no other Consume runs. If none does, it succeeds even if ctx has ended,
// so that the log is drained.
func (l *Log) becomeConsumer(ctx context.Context) bool {
	select {
	case l.consuming <- struct{}{}:
		return true
	default:
	}
	select {
	case l.consuming <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// consumer is the state of one call to Consume.
type consumer struct {
	*Log
	apply  func(context.Context, stream.Batch) error
	frames frameReader
	// reported is the location of the last damage that was reported, so that reading a batch again
	// does not report it twice.
	reported location
}

func (c *consumer) follow(ctx, work context.Context) {
	backoff := retry.NewBackoff(firstRetry, lastRetry)
	for ctx.Err() == nil {
		began := time.Now()
		backlog, err := c.step(work)
		if err != nil {
			pause := backoff.NextBackOff()
			c.log.Warn("could not count clicks; they stay in the log", "error", err, "retry_in", pause)
			_ = clock.Sleep(ctx, pause)
			continue
		}
		backoff.Reset()
		if !backlog {
			c.metrics.caughtUp.Store(began.UnixNano())
			_ = clock.Sleep(ctx, c.limits.interval-time.Since(began))
		}
	}
}

func (c *consumer) drain(work context.Context) {
	err := work.Err()
	for failures := 0; failures < drainTries && work.Err() == nil; {
		var backlog bool
		backlog, err = c.step(work)
		switch {
		case err != nil:
			failures++
			_ = clock.Sleep(work, firstRetry)
		case backlog:
			failures = 0
		default:
			return
		}
	}
	c.log.Warn("clicks remain in the log; they will be counted at the next start", "error", errors.Join(err, work.Err()))
}

// step applies at most one batch, and reports whether more is known to be waiting.
func (c *consumer) step(ctx context.Context) (backlog bool, err error) {
	s, ok := c.oldest()
	if !ok {
		return false, nil
	}
	if s.growing {
		if err := c.endIfOld(s); err != nil {
			return false, fmt.Errorf("click log: %w", err)
		}
	}
	if c.cursorUnsaved {
		if err := c.cursor.save(c.dir); err != nil {
			return false, fmt.Errorf("click log: %w", err)
		}
		c.cursorUnsaved = false
	}
	next := c.cursor
	if next.Segment != s.number {
		next.Segment, next.Start, next.End = s.number, segmentHeader, segmentHeader
	}
	replay := next.pending()
	if !replay && next.Start >= s.size {
		if s.growing {
			return false, nil
		}
		return true, c.deleteOldest(s)
	}

	if replay {
		_, err = c.read(ctx, location{s.number, next.Start}, next.End, false)
	} else {
		next.Batches++
		if next.End, err = c.read(ctx, location{s.number, next.Start}, s.size, true); err == nil {
			err = next.save(c.dir)
		}
	}
	if err != nil {
		return false, fmt.Errorf("click log: %w", err)
	}
	c.cursor = next
	if len(c.clicks) > 0 {
		if err := c.apply(ctx, stream.Batch{Shard: next.shard(), Position: next.position(), Clicks: c.clicks}); err != nil {
			return false, err
		}
	}
	c.cursor.Start = next.End
	return next.End < s.size || !s.growing, nil
}

func (c *consumer) oldest() (segment, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.segments) == 0 {
		return segment{}, false
	}
	return c.segments[0], true
}

// deleteOldest deletes a segment that has been applied. It saves the cursor first, so that after a
// crash the cursor never points to a batch whose records are gone.
func (c *consumer) deleteOldest(s segment) error {
	if err := c.cursor.save(c.dir); err != nil {
		return fmt.Errorf("click log: %w", err)
	}
	if err := os.Remove(c.segmentPath(s.number)); err != nil && !errors.Is(err, os.ErrNotExist) {
		c.log.Warn("could not delete a counted part of the click log; the next start will", "error", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.segments = c.segments[1:]
	return nil
}
