// Package redirect is the service that answers short links: the edge for browsers, and
// Resolve for programs.
package redirect

import (
	"context"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/base/process"
	"github.com/kurz-links/kurz/services/internal/cache"
	"github.com/kurz-links/kurz/services/internal/model/blocklist"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
	"github.com/kurz-links/kurz/services/redirect/internal/httpserver"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
	"github.com/kurz-links/kurz/services/redirect/internal/route"
)

// Parts holds the service's dependencies.
type Parts struct {
	Links     store.LinkReader
	Shared    cache.Shared
	Domains   *domains.Registry
	Blocklist *blocklist.List
	// Create is the create service, which enforces click limits and takes the reports of unknown paths.
	Create grpc.ClientConnInterface
	// Control holds the secret behind visitor hashes and click ids.
	Control store.Documents
	// Region is the name of this region.
	Region string
	// Analytics, unless nil, names the links to warm the cache with.
	Analytics grpc.ClientConnInterface
}

// Service is the redirect service. Register creates it, and ServeEdge opens its HTTP ports.
type Service struct {
	config    Config
	process   *process.Process
	parts     Parts
	links     *lookup.Cache
	countries *route.Countries
	// console is nil unless ShareHTTPS is called.
	console *console
	// server is nil until ServeEdge is called.
	server atomic.Pointer[httpserver.Server]
}

// Register adds Resolve to server.
func Register(p *process.Process, config Config, server grpc.ServiceRegistrar, parts Parts) (*Service, error) {
	if err := store.CheckRestored(context.Background(), parts.Control); err != nil {
		return nil, err
	}
	countries, err := route.OpenCountries(config.GeoIPDB)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flags.Name("geoip-db"), err)
	}
	links, err := lookup.New(lookup.Options{
		Store:            parts.Links,
		Shared:           parts.Shared,
		Blocks:           parts.Blocklist.Blocks,
		MaxBytes:         int64(config.CacheSize),
		StoreTimeout:     config.StoreTimeout,
		StoreConcurrency: config.StoreConcurrency,
		Log:              p.Log,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flags.Name("cache-size"), err)
	}
	s := &Service{config: config, process: p, parts: parts, countries: countries, links: links}
	parts.Blocklist.OnChange(s.links.BlocklistChanged)
	p.OnStop(func(context.Context) error {
		s.links.Close()
		return nil
	})
	kurzv1.RegisterRedirectServiceServer(server, &resolveServer{links: s.links, domains: parts.Domains})
	return s, nil
}

// Overloaded reports whether the edge is close to its limit of CPU or of store reads, so that other work should
// be shed. It is cheap enough to call for every request.
func (s *Service) Overloaded() bool {
	server := s.server.Load()
	return s.links.StoreNearlyFull() || server != nil && server.Saturated()
}
