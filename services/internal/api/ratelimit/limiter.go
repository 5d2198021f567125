// Package ratelimit enforces the rate limits of keys, workspaces, a region's creates and sign-ins.
//
// Each rate is a leaky bucket that holds one minute's allowance and drains at a constant rate. A
// call is charged to all of its buckets or to none.
package ratelimit

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"golang.org/x/time/rate"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/cache/redis"
)

// Rates holds the limits, as amounts per minute. 0 means no limit.
type Rates struct {
	// Key and Workspace count calls; Alias counts a workspace's aliases.
	Key, Workspace, Alias int
	// Create counts the new links of all workspaces together.
	Create int
}

// Cost is what one request uses up.
type Cost struct {
	Calls, Aliases, Links int
	// DryRun counts the request in separate buckets with the same rates, so that a dry run
	// does not delay the real import that follows it.
	DryRun bool
}

// ExceededError reports that a request is over one of the rate limits.
type ExceededError struct {
	// RetryAfter is how long until the request would be allowed, in whole seconds. It is 0 if the
	// request is too large ever to be allowed.
	RetryAfter time.Duration

	charge charge
}

func (e *ExceededError) Error() string {
	c := e.charge
	rule := fmt.Sprintf("a %s is limited to %d %s a minute by %s", c.holder, c.perMinute, c.unit, flags.Name(c.flag))
	if e.RetryAfter == 0 {
		return fmt.Sprintf("this batch counts as %d %s and can never fit: %s; send smaller batches", c.amount, c.unit, rule)
	}
	return fmt.Sprintf("too many %s: %s; try again in %s", c.unit, rule, e.RetryAfter)
}

// limit is one of the rates.
type limit struct {
	flag, holder, unit string
	perMinute          int
	refused            *atomic.Int64
}

func newLimit(flag, holder, unit string, perMinute int) *limit {
	return &limit{
		flag: flag, holder: holder, unit: unit, perMinute: perMinute,
		refused: telemetry.Counter("kurz.limits.refused", "Calls refused for being over a rate.", attribute.String("limit", flag)),
	}
}

// charge is an amount to add to one bucket.
type charge struct {
	*limit

	bucket string
	amount int
}

// delay identifies the charge that must wait longest. If wait is 0, all charges were applied.
type delay struct {
	index int
	wait  time.Duration
}

// Limiter enforces Rates. It is safe for concurrent use.
type Limiter struct {
	key, workspace, alias, create *limit
	signIn                        signInLimits
	reports                       reportLimits

	// shared is nil without Redis.
	shared   *redis.Client
	local    *localBuckets
	log      *slog.Logger
	warning  rate.Sometimes
	unshared *atomic.Int64
}

// New returns a Limiter that counts in Redis. If shared is nil or does not answer, each process
// counts on its own and allows the full rates.
func New(rates Rates, shared *redis.Client, log *slog.Logger) *Limiter {
	return &Limiter{
		local:     newLocalBuckets(),
		key:       newLimit("key-rate", "key", "calls", rates.Key),
		workspace: newLimit("workspace-rate", "workspace", "calls", rates.Workspace),
		alias:     newLimit("alias-rate", "workspace", "aliases", rates.Alias),
		shared:    shared,
		signIn:    newSignInLimits(),
		reports:   newReportLimits(),
		create:    newLimit("create-rate", "region", "new links", rates.Create),
		log:       log,
		warning:   rate.Sometimes{Interval: time.Minute},
		unshared:  telemetry.Counter("kurz.limits.unshared", "Calls counted locally because Redis did not answer."),
	}
}

// Take charges cost to the caller's buckets. If it returns an *ExceededError, nothing was charged.
// Its only other error is ctx's. The admin key is never limited.
func (l *Limiter) Take(ctx context.Context, caller auth.Caller, cost Cost) error {
	if caller.Admin {
		return nil
	}
	// The braces are a hash tag, which keeps a workspace's buckets on one node of a Redis cluster.
	prefix := bucketPrefix + "{" + caller.Workspace + "}:"
	if cost.DryRun {
		prefix += "dry-run:"
	}
	charges := make([]charge, 0, 3)
	for _, c := range [...]charge{
		{l.key, prefix + "key:" + caller.Actor(), cost.Calls},
		{l.workspace, prefix + "calls", cost.Calls},
		{l.alias, prefix + "aliases", cost.Aliases},
	} {
		if c.perMinute == 0 || c.amount == 0 {
			continue
		}
		if c.amount > c.perMinute {
			return refuse(c, 0)
		}
		charges = append(charges, c)
	}
	regional := charge{l.create, bucketPrefix + "creates", cost.Links}
	if regional.perMinute == 0 || regional.amount == 0 {
		return l.takeOrRefuse(ctx, charges...)
	}
	if regional.amount > regional.perMinute {
		return refuse(regional, 0)
	}
	// The region's bucket has another hash tag, so it needs a separate script call. It is charged
	// second, so that a key that is over its own rate uses none of the region's allowance.
	if err := l.takeOrRefuse(ctx, charges...); err != nil {
		return err
	}
	err := l.takeOrRefuse(ctx, regional)
	if err != nil && len(charges) > 0 {
		l.refund(ctx, charges)
	}
	return err
}

// refund takes charges back. If that fails, they drain within a minute.
func (l *Limiter) refund(ctx context.Context, charges []charge) {
	for i := range charges {
		charges[i].amount *= -1
	}
	_, _ = l.take(ctx, charges)
}

func (l *Limiter) takeOrRefuse(ctx context.Context, charges ...charge) error {
	if len(charges) == 0 {
		return nil
	}
	longest, err := l.take(ctx, charges)
	if err != nil || longest.wait == 0 {
		return err
	}
	return refuse(charges[longest.index], (longest.wait + time.Second - 1).Truncate(time.Second))
}

func (l *Limiter) take(ctx context.Context, charges []charge) (delay, error) {
	if l.shared != nil {
		longest, err := takeShared(ctx, l.shared, charges)
		if err == nil || ctx.Err() != nil {
			return longest, ctx.Err()
		}
		l.unshared.Add(1)
		l.warning.Do(func() {
			l.log.WarnContext(ctx, "Redis did not answer, so this process counts the rate limits on its own", "error", err)
		})
	}
	return l.local.take(time.Now(), charges), nil
}

func refuse(c charge, retryAfter time.Duration) error {
	c.refused.Add(1)
	return &ExceededError{RetryAfter: retryAfter, charge: c}
}
