package importedclicks

import (
	"context"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	pageSize = 1000
	// MaxCampaigns is how many of a workspace's campaigns get a sum.
	MaxCampaigns = 10_000
	// maxSum keeps a sum from overflowing, even when the counted clicks are added to it.
	maxSum = 1 << 62
)

// limits can be changed by tests.
type limits struct {
	// Callers wait for a count until it has run for waitTime, or has read waitLinks links.
	waitTime  time.Duration
	waitLinks int
	// retryAfter is how long after its end a failed count is the answer.
	retryAfter time.Duration
	campaigns  int
}

var defaultLimits = limits{waitTime: 2 * time.Second, waitLinks: 100_000, retryAfter: 5 * time.Second, campaigns: MaxCampaigns}

// Sums holds the imported clicks of a workspace's links, deleted ones included.
type Sums struct {
	total                int64
	byDomain, byCampaign map[string]int64
	tooManyCampaigns     bool
}

// Total returns the sum of the whole workspace.
func (s *Sums) Total() int64 { return s.total }

// Domain returns the sum of the links on a domain, given by its stored name.
func (s *Sums) Domain(name string) int64 { return s.byDomain[name] }

// Campaign returns the sum of the links that have the campaign now. known is false if the sum may have been left
// out for being past MaxCampaigns.
func (s *Sums) Campaign(name string) (clicks int64, known bool) {
	clicks, known = s.byCampaign[name]
	return clicks, known || !s.tooManyCampaigns
}

func (s *Sums) add(l *link.Link, maxCampaigns int) {
	plus := func(sum int64) int64 { return sum + min(l.Import.Clicks, maxSum-sum) }
	s.total, s.byDomain[l.Domain] = plus(s.total), plus(s.byDomain[l.Domain])
	if l.Campaign == "" {
		return
	}
	if sum, ok := s.byCampaign[l.Campaign]; ok || len(s.byCampaign) < maxCampaigns {
		s.byCampaign[l.Campaign] = plus(sum)
	} else {
		s.tooManyCampaigns = true
	}
}

// count is one pass over a workspace's links that have imported clicks.
type count struct {
	workspace, stamp string
	began            time.Time
	// long is closed once the count is not worth waiting for.
	long chan struct{}
	// done is closed once the fields after it are set.
	done    chan struct{}
	sums    Sums
	err     error
	retryAt time.Time
}

func newCount(workspace, stamp string) *count {
	return &count{
		workspace: workspace, stamp: stamp, began: time.Now(), long: make(chan struct{}), done: make(chan struct{}),
		sums: Sums{byDomain: map[string]int64{}, byCampaign: map[string]int64{}},
	}
}

func (n *count) ended() bool {
	select {
	case <-n.done:
		return true
	default:
		return false
	}
}

// covers reports whether n has seen every write from before a caller read stamp, at the time asked.
func (n *count) covers(stamp string, asked time.Time) bool {
	return n.stamp == stamp || n.began.After(asked)
}

func (n *count) dueForRetry() bool { return n.err != nil && time.Now().After(n.retryAt) }

// wait returns nil once n has ended.
func (n *count) wait(ctx context.Context) error {
	select {
	case <-n.done:
	case <-n.long:
	case <-ctx.Done():
	}
	if n.ended() {
		return nil
	}
	return ErrCounting
}

func (c *Counter) run(ctx context.Context, n *count) {
	defer close(n.done)
	stopWaiting := sync.OnceFunc(func() { close(n.long) })
	defer time.AfterFunc(c.limits.waitTime, stopWaiting).Stop()
	read := 0
	n.err = c.eachLink(ctx, n.workspace, func(l *link.Link) {
		n.sums.add(l, c.limits.campaigns)
		if read++; read > c.limits.waitLinks {
			stopWaiting()
		}
	})
	if n.err != nil && ctx.Err() == nil {
		c.log.Warn("can't add up a workspace's imported clicks", "workspace", n.workspace, "error", n.err)
	}
	n.retryAt = time.Now().Add(c.limits.retryAfter)
}

// eachLink reads the bin first, because a store that is still building its indexes may refuse that.
func (c *Counter) eachLink(ctx context.Context, workspace string, visit func(*link.Link)) error {
	for _, bin := range []bool{true, false} {
		q := store.ListQuery{Workspace: workspace, Limit: pageSize, Bin: bin, ImportedClicks: true}
		for more := true; more; {
			page, err := c.links.List(ctx, q)
			if err != nil {
				return err
			}
			for i := range page.Links {
				visit(&page.Links[i])
			}
			q.Cursor, more = page.Next, len(page.Next) > 0
		}
	}
	return nil
}
