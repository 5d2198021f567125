package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/e2e/chaos/internal/globaltable"
)

const (
	// leadIn has the fault meet requests that are under way.
	leadIn = 500 * time.Millisecond
	// calm is how long no request may fail before kurz counts as recovered.
	calm = 2 * time.Second

	// An edit has promptBound to reach an edge, or blindBound if the edge's change feed is disturbed.
	promptBound = 5 * time.Second
	blindBound  = 30 * time.Second
)

// episode is the course of one fault.
type episode struct {
	Fault

	busy bool
	// The repair takes from healing to healed.
	injected, healing, healed time.Time
	// noticed is when the balancer knew of all the regions that the fault makes unhealthy.
	noticed time.Time
	// falseAlarms has the other regions that failed /health/region.
	falseAlarms []string
}

// due returns when an edge must have stopped serving a destination that was replaced.
func (e episode) due(region string, replaced time.Time) time.Time {
	if !e.busy && !slices.Contains(e.blinds, region) {
		return replaced.Add(promptBound)
	}
	// An edge that can't read the store serves what it has for as long as that lasts.
	return latest(replaced.Add(blindBound), e.healed.Add(promptBound))
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func (s *stage) strike(ctx context.Context, f Fault) (Result, error) {
	e := episode{Fault: f, busy: s.Busy}
	l := s.startLoad(ctx)
	err := s.play(ctx, &e, l)
	l.stop()
	if err != nil {
		return Result{}, err
	}
	r := measure(e, l)
	e.judgeFailover(l.visits, &r)
	err = s.audit(ctx, e, l.visits, &r)
	return r, err
}

func (s *stage) play(ctx context.Context, e *episode, l *load) error {
	if err := sleep(ctx, leadIn); err != nil {
		return err
	}
	e.injected = time.Now()
	if err := s.hold(ctx, e); err != nil {
		return err
	}
	e.healing = time.Now()
	if err := inOrder(e.heal, mend)(ctx, s); err != nil {
		return fmt.Errorf("heal: %w", err)
	}
	e.healed = time.Now()
	return await(ctx, "recovery", func() bool { return time.Since(e.healed) >= calm && l.calmFor(calm) && s.allReady() })
}

func (s *stage) hold(ctx context.Context, e *episode) error {
	bitten := func() bool { return true }
	if e.replica != (globaltable.Fault{}) {
		before := s.table.Injected()
		bitten = func() bool { return s.table.Injected() > before }
		s.table.Set(struck, e.replica)
	}
	if err := inOrder(e.inject)(ctx, s); err != nil {
		return fmt.Errorf("inject: %w", err)
	}
	// A server that ends later has crashed, and mend would hide that.
	running := slices.DeleteFunc(slices.Clone(s.instances), func(in instance) bool { return !in.Running() })
	if err := s.watchRegions(ctx, e); err != nil {
		return err
	}
	err := await(ctx, "the fault to hit a call", bitten)
	for _, in := range running {
		if !in.Running() {
			err = errors.Join(err, fmt.Errorf("%s has crashed:\n%s", in.Name, in.Log()))
		}
	}
	return err
}

// mend makes the table, the wires and the servers whole.
func mend(ctx context.Context, s *stage) error {
	if s.table != nil {
		s.table.Set(struck, globaltable.Fault{})
	}
	return errors.Join(s.wires.Mend(ctx), s.revive(ctx))
}
