// Package misses keeps this region's visits to unknown paths, for a few weeks.
//
// Each instance collects what the edges report to it, and adds that to the stored tallies. Reads see only what is
// stored, so all that has been shown survives a crash.
package misses

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/model/pathtally"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	saveEvery   = time.Second
	saveTimeout = 3 * time.Second
	expireEvery = time.Hour

	// Each workspace has a budget for writes, which limits what a lasting flood can cost. It may write
	// burstBytes at once, and bytesPerSecond from then on. A write counts as minWrite at least, as on DynamoDB.
	bytesPerSecond = 1 << 10
	burstBytes     = 1 << 20
	minWrite       = 1 << 10

	concurrentReads = 16
)

// Store is safe for concurrent use.
type Store struct {
	weeks  weeks
	erased func(workspace string) bool
	log    *slog.Logger

	// saving makes reads and erasures wait for the tallies that a save has taken. It also guards paidUntil.
	saving sync.Mutex
	// paidUntil says, for each workspace, when its writes so far will be within bytesPerSecond.
	paidUntil map[string]time.Time

	mu      sync.Mutex
	unsaved pathtally.ByDomain
}

// New returns the store of the visits in state. It saves nothing for a workspace that is erased.
func New(state store.Documents, erased func(workspace string) bool, log *slog.Logger) *Store {
	return &Store{weeks: weeks{state}, erased: erased, log: log, paidUntil: map[string]time.Time{}, unsaved: pathtally.ByDomain{}}
}

// Record adds visits, which are saved later.
func (s *Store) Record(d pathtally.Domain, visits *pathtally.Tally) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsaved.Of(d).Merge(visits)
}

// Read returns each domain's visits, in order. It first saves those that this instance holds, even past the budget.
func (s *Store) Read(ctx context.Context, domains []pathtally.Domain) ([]*pathtally.Tally, error) {
	// If this fails, as on a full disk, the stored visits are still worth showing. Run logs the cause.
	_ = s.save(ctx, domains)

	tallies := make([]*pathtally.Tally, len(domains))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentReads)
	for i, d := range domains {
		reads.Go(func() (err error) {
			tallies[i], err = s.weeks.sum(ctx, d, time.Now())
			return err
		})
	}
	return tallies, reads.Wait()
}

// EraseWorkspace removes the visits to a workspace's domains. The function given to New must already report it
// as erased.
func (s *Store) EraseWorkspace(ctx context.Context, workspace string) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if err := s.weeks.erase(ctx, workspace, time.Now()); err != nil {
		return fmt.Errorf("erase the unknown paths: %w", err)
	}
	return nil
}

// Run saves visits and removes old weeks until ctx ends, and then saves what is left.
func (s *Store) Run(ctx context.Context) error {
	warning := rate.Sometimes{Interval: 10 * time.Minute}
	warn := func(err error) {
		if err != nil {
			warning.Do(func() { s.log.Warn("the unknown paths were not saved or expired; clicks are unaffected", "error", err) })
		}
	}
	var expired time.Time
	for clock.Sleep(ctx, saveEvery) == nil {
		warn(s.save(ctx, s.waiting(s.withinBudget)))
		if time.Since(expired) >= expireEvery {
			expired = time.Now()
			if err := s.weeks.expire(store.UseDiskReserve(ctx), expired); ctx.Err() == nil {
				warn(err)
			}
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	warn(s.save(last, s.waiting(func(string) bool { return true })))
	return nil
}

// waiting returns the domains with unsaved visits whose workspace is due.
func (s *Store) waiting(due func(workspace string) bool) (domains []pathtally.Domain) {
	s.mu.Lock()
	unsaved := maps.Clone(s.unsaved)
	s.mu.Unlock()
	for d := range unsaved {
		if due(d.Workspace) {
			domains = append(domains, d)
		}
	}
	return domains
}

func (s *Store) withinBudget(workspace string) bool {
	s.saving.Lock()
	defer s.saving.Unlock()
	return time.Until(s.paidUntil[workspace]) < timeToPay(burstBytes)
}

func timeToPay(bytes int) time.Duration { return time.Duration(bytes) * time.Second / bytesPerSecond }

// save stops at the first failure, and when ctx ends.
func (s *Store) save(ctx context.Context, domains []pathtally.Domain) error {
	for i := 0; i < len(domains) && ctx.Err() == nil; i++ {
		if err := s.saveDomain(ctx, domains[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) saveDomain(ctx context.Context, d pathtally.Domain) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	s.mu.Lock()
	visits := s.unsaved[d]
	delete(s.unsaved, d)
	s.mu.Unlock()
	if visits == nil || s.erased(d.Workspace) {
		return nil
	}

	// A write that is cancelled may still take effect, and its visits would then count twice.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	now := time.Now()
	written, err := s.weeks.add(ctx, d, visits, now)
	if err != nil {
		s.Record(d, visits)
		return err
	}
	s.paidUntil[d.Workspace] = now.Add(max(s.paidUntil[d.Workspace].Sub(now), 0) + timeToPay(written))
	return nil
}
