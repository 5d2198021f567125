package scan

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"
)

const (
	firstPause   = time.Second
	longestPause = 30 * time.Minute
)

// pause keeps requests away from a service that has just failed.
type pause struct {
	mu     sync.Mutex
	length time.Duration
	until  time.Time
	cause  error
}

// check returns an error while the pause lasts.
func (p *pause) check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := time.Until(p.until); left > 0 {
		return fmt.Errorf("backing off for %s after: %w", left.Round(time.Millisecond), p.cause)
	}
	return nil
}

// failed starts a pause. retryAfter is the answer's header of that name, if any.
func (p *pause) failed(cause error, retryAfter string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Requests that fail together count as one failure.
	if time.Now().Before(p.until) {
		return
	}
	p.length = min(max(2*p.length, firstPause), longestPause)
	wait := p.length + rand.N(p.length/2)
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		wait = max(wait, time.Duration(seconds)*time.Second)
	}
	p.until, p.cause = time.Now().Add(min(wait, longestPause)), cause
}

func (p *pause) succeeded() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.length = 0
}
