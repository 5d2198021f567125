// Package backend opens the stores, streams and caches that the settings name, for main
// packages. What it opens, the process closes.
package backend

import (
	"context"
	"fmt"
	"time"

	"github.com/kurz-links/kurz/services/internal/auth"
	"github.com/kurz-links/kurz/services/internal/cache"
	"github.com/kurz-links/kurz/services/internal/cache/redis"
	"github.com/kurz-links/kurz/services/internal/limits"
	"github.com/kurz-links/kurz/services/internal/process"
	"github.com/kurz-links/kurz/services/internal/secrets"
	"github.com/kurz-links/kurz/services/internal/settings"
	"github.com/kurz-links/kurz/services/internal/store"
)

// SharedCache returns the Redis of --redis-url, if there is one. It need not be up.
func SharedCache(p *process.Process, timeout time.Duration) (cache.Shared, error) {
	if p.Settings.RedisURL == "" {
		return cache.None{}, nil
	}
	shared, err := redis.Open(redis.Options{URL: p.Settings.RedisURL, Prefix: p.Settings.TablePrefix, Timeout: timeout, Log: p.Log})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings.Name("redis-url"), err)
	}
	p.OnStop(func(context.Context) error { return shared.Close() })
	checkRedis(p, "the shared cache", shared.Probe,
		"no link is cached in Redis, so edges read the store whenever their own cache misses; redirects stay correct")
	return shared, nil
}

// limitsTimeout is how long a call waits for Redis before its rates are counted locally.
const limitsTimeout = 100 * time.Millisecond

// Limits returns the rates of the settings, shared through the Redis of --redis-url if there is one.
func Limits(p *process.Process) (*limits.Limits, error) {
	s := p.Settings
	rates := limits.Rates{Key: s.KeyRate, Workspace: s.WorkspaceRate, Alias: s.AliasRate, Create: s.CreateRate}
	if s.RedisURL == "" {
		return limits.New(rates, nil, p.Log), nil
	}
	shared, err := redis.NewClient("redis-limits", redis.Options{URL: s.RedisURL, Prefix: s.TablePrefix, Timeout: limitsTimeout, Log: p.Log})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", settings.Name("redis-url"), err)
	}
	p.OnStop(func(context.Context) error { return shared.Close() })
	checkRedis(p, "the rate limits", func(ctx context.Context) error { return limits.Probe(ctx, shared) },
		"each process counts rates by itself and allows the whole of each, so together they allow more")
	return limits.New(rates, shared, p.Log), nil
}

// checkRedis logs what a Redis refuses, as soon as it answers. It holds up nothing and stops
// nothing, since kurz works without Redis.
func checkRedis(p *process.Process, use string, probe func(context.Context) error, consequence string) {
	p.Go("check Redis for "+use, func(ctx context.Context) error {
		if err := probe(ctx); err != nil && ctx.Err() == nil {
			p.Log.Error("Redis can't be used for "+use, "error", err, "consequence", consequence,
				"remedy", "give "+settings.Name("redis-url")+" a server and a user that allow what is refused; on ElastiCache, use a node-based cluster, not Serverless")
		}
		return nil
	})
}

// ProvisionedAdmin knows --admin-key, or without it the key that provision stored.
func ProvisionedAdmin(s *settings.Settings, control store.Documents) auth.Verifier {
	if s.AdminKey != "" {
		return auth.Admin(auth.HashKey(s.AdminKey))
	}
	return secrets.New(control)
}
