// Package misscount counts an edge's visits to unknown paths, and reports them to analytics every second.
package misscount

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/pathtally"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

const (
	reportEvery   = time.Second
	reportTimeout = 3 * time.Second
	// domainsPerReport keeps a report of full tallies under the limit on a request's size.
	domainsPerReport = 40
)

// Counter holds the visits that are not reported yet. It is safe for concurrent use.
type Counter struct {
	service peerv1.MissServiceClient
	log     *slog.Logger

	mu         sync.Mutex
	unreported pathtally.ByDomain
}

// New returns a counter that reports to the MissService at conn.
func New(conn grpc.ClientConnInterface, log *slog.Logger) *Counter {
	return &Counter{service: peerv1.NewMissServiceClient(conn), log: log, unreported: pathtally.ByDomain{}}
}

// Count counts a visit to a path that has no link. It does no I/O, and does not keep path.
func (c *Counter) Count(domain *domains.Domain, path []byte) {
	var buf [pathtally.MaxPath]byte
	path, counted := pathtally.Clean(&buf, path)
	if !counted {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unreported.Of(pathtally.Domain{Workspace: domain.Workspace, Name: domain.Name}).Add(path)
}

// Run reports until ctx ends, and then once more. It makes no call while there is nothing to report.
func (c *Counter) Run(ctx context.Context) error {
	warning := rate.Sometimes{Interval: 10 * time.Minute}
	for last := false; !last; {
		last = clock.Sleep(ctx, reportEvery) != nil
		if err := c.report(context.WithoutCancel(ctx)); err != nil {
			warning.Do(func() {
				c.log.Warn("visits to unknown paths were not reported; redirects and clicks are unaffected", "error", err)
			})
		}
	}
	return nil
}

func (c *Counter) report(ctx context.Context) error {
	deadline := time.Now().Add(reportTimeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for full := true; full && ctx.Err() == nil; {
		taken := c.take()
		if len(taken) == 0 {
			break
		}
		if err := c.send(ctx, taken); err != nil {
			// A report that timed out may have arrived, and would then count twice.
			if time.Now().Before(deadline) {
				c.putBack(taken)
			}
			return err
		}
		full = len(taken) == domainsPerReport
	}
	return nil
}

func (c *Counter) send(ctx context.Context, tallies pathtally.ByDomain) error {
	req := &peerv1.RecordMissesRequest{}
	for d, tally := range tallies {
		req.Domains = append(req.Domains, &peerv1.DomainMisses{
			Of: &peerv1.OwnedDomain{Workspace: d.Workspace, Domain: d.Name}, Tally: tally.Encode(),
		})
	}
	_, err := c.service.RecordMisses(ctx, req)
	return err
}

// take removes and returns the tallies for one report.
func (c *Counter) take() pathtally.ByDomain {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := pathtally.ByDomain{}
	for d, tally := range c.unreported {
		if len(taken) == domainsPerReport {
			break
		}
		taken[d] = tally
		delete(c.unreported, d)
	}
	return taken
}

func (c *Counter) putBack(tallies pathtally.ByDomain) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for d, tally := range tallies {
		c.unreported.Of(d).Merge(tally)
	}
}
