package redirect

import (
	"context"
	"net"
	"time"

	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store/domains"
	"github.com/kurz-links/kurz/services/internal/stream"
	"github.com/kurz-links/kurz/services/redirect/internal/clickbuffer"
	"github.com/kurz-links/kurz/services/redirect/internal/clicklimit"
	"github.com/kurz-links/kurz/services/redirect/internal/edge"
	"github.com/kurz-links/kurz/services/redirect/internal/httpserver"
	"github.com/kurz-links/kurz/services/redirect/internal/invalidation"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
	"github.com/kurz-links/kurz/services/redirect/internal/misscount"
	"github.com/kurz-links/kurz/services/redirect/internal/regionhealth"
)

// startWait limits how long startup waits for the domains, the hottest links and the region's health, because
// readiness must not depend on the store or on analytics.
const startWait = time.Second

// invalidationTarget passes invalidations to the cache. It also tells the registry their domains, which may be
// new to it.
type invalidationTarget struct {
	*lookup.Cache
	domains *domains.Registry
}

func (f invalidationTarget) Changed(slot link.Slot, version int64) {
	f.domains.MarkInUse(slot.Domain)
	f.Cache.Changed(slot, version)
}

// ServeEdge serves redirects on --edge-addr, and on --edge-tls-addr if HTTPS is configured. It receives
// invalidations from all the given create instances. It sends clicks to publisher, and closes that at
// shutdown.
func (s *Service) ServeEdge(publisher stream.Publisher, creates ...rpc.Instances) error {
	p := s.process
	watcher := invalidation.New(invalidationTarget{s.links, s.parts.Domains}, p.Log)
	for _, instances := range creates {
		p.Go("watch changes", func(ctx context.Context) error {
			instances.Each(ctx, watcher.Follow)
			return nil
		})
	}

	p.OnStop(publisher.Close)
	secure, err := s.openHTTPS()
	if err != nil {
		return err
	}
	buffer := clickbuffer.NewBuffer(publisher, clickbuffer.DefaultCapacity, s.countries, p.Log)
	ids := &clickIDKey{tried: make(chan struct{})}
	p.Go("read the keys", func(ctx context.Context) error { return s.loadKeys(ctx, buffer, ids) })
	p.Go("publish clicks", buffer.Run)
	misses := misscount.New(s.parts.Create, p.Log)
	p.Go("report unknown paths", misses.Run)

	region := s.monitorRegion()

	starting, cancel := context.WithTimeout(context.Background(), startWait)
	defer cancel()
	warm := s.startWarming(starting)
	if err := s.parts.Domains.Load(starting); err != nil {
		p.Log.Warn("the edge answers 503 until the domains can be read", "error", err)
	}
	if s.console != nil {
		if err := s.console.checkNotShortDomain(s.parts.Domains); err != nil {
			return err
		}
	}
	for _, done := range []<-chan struct{}{warm, region.Decided()} {
		select {
		case <-done:
		case <-starting.Done():
		}
	}

	server := edge.NewServer(edge.NewHandler(edge.Options{
		Links:          s.links,
		Domains:        s.parts.Domains,
		Clicks:         buffer,
		Misses:         misses,
		Limits:         clicklimit.New(s.parts.Create, p.Log),
		ClickIDKey:     ids.get,
		Region:         s.parts.Region,
		Countries:      s.countries,
		TrustedProxies: s.config.TrustedProxies,
		CountryHeader:  s.config.CountryHeader,
		CDNMaxAge:      s.config.CDNMaxAge,
		MissRate:       s.config.MissRate,
		Challenge:      secure.challenge,
		Ready:          p.Ready,
		RegionHealthy:  region.Healthy,
		Log:            p.Log,
	}), s.config.MaxConnections, s.config.FastPath)
	if s.console != nil {
		server.Host(s.console.guest())
	}
	s.server.Store(server)
	return s.listen(server, secure)
}

func (s *Service) monitorRegion() *regionhealth.Monitor {
	p := s.process
	monitor := regionhealth.New(regionhealth.Options{
		Links: s.parts.Links, Timeout: s.config.StoreTimeout, Eventual: s.config.HomeRegion != "", Log: p.Log,
	})
	p.Go("monitor the region's health", monitor.Run)
	telemetry.BoolGauge("kurz.edge.region_healthy", "Whether the edge can read links that it has not cached.", monitor.Healthy)
	return monitor
}

func (s *Service) listen(server *httpserver.Server, secure https) error {
	p := s.process
	// The first call drains both addresses.
	drain := func(ctx context.Context) {
		if err := server.Shutdown(ctx); err != nil {
			p.Log.Warn("the edge stopped with requests unanswered", "error", err)
		}
	}
	if err := p.Serve("edge-addr", s.config.EdgeAddr, server.Serve, drain); err != nil || secure.config == nil {
		return err
	}
	serveTLS := func(l net.Listener) error { return server.ServeTLS(l, secure.config) }
	if err := p.Serve("edge-tls-addr", s.config.HTTPS.Addr, serveTLS, drain); err != nil {
		return err
	}
	p.Go("renew certificates", secure.renew)
	return nil
}
