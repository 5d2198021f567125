// Package allinone is `kurz serve`: the three services in one process.
package allinone

import (
	"context"
	"os"

	"github.com/kurz-links/kurz/services/analytics"
	"github.com/kurz-links/kurz/services/create"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/server/settings"
	"github.com/kurz-links/kurz/services/internal/server/wiring"
	"github.com/kurz-links/kurz/services/redirect"
)

// Command takes the server's flags.
type Command struct{ settings.Settings }

// Run serves until the process is told to stop.
func (c *Command) Run() error { return wiring.Run("kurz", &c.Settings, start) }

func start(ctx context.Context, s *wiring.Server) error {
	b, err := openBackends(ctx, s)
	if err != nil {
		return err
	}
	writeThrough, err := s.SharedCache(create.CacheTimeout)
	if err != nil {
		return err
	}
	readThrough, err := s.SharedCache(s.Settings.RedisTimeout)
	if err != nil {
		return err
	}
	blocklist, err := s.Blocklist()
	if err != nil {
		return err
	}
	st := b.store
	createConfig, redirectConfig := create.NewConfig(s.Settings), redirect.NewConfig(s.Settings)
	reads := redirect.NewReads(s.Process, redirectConfig, st.Stores, st.Replicas)
	domains := s.Domains(reads.Control, reads.EventualControl)
	users := create.NewUsers(s.Process, st.Control, b.admin)
	server, err := s.NewRPCServer(users)
	if err != nil {
		return err
	}
	creates := []rpc.Instances{server}
	if len(s.Settings.CreateAddr) > 0 {
		others, err := s.DialPeers("create-addr", s.Settings.CreateAddr)
		if err != nil {
			return err
		}
		creates = append(creates, others)
	}

	service, err := create.Register(ctx, s.Process, createConfig, server, create.Parts{
		Stores: st.Stores, Region: st.Region, Shared: writeThrough, Users: users, Domains: domains, Blocklist: blocklist,
		Analytics: server.Self(),
	})
	if err != nil {
		return err
	}
	err = analytics.Register(ctx, s.Process, analytics.NewConfig(s.Settings), server, analytics.Parts{
		Clicks: b.consumer, Stores: st.Stores, NewStore: b.newStore, Region: st.Region, Create: server.Self(),
	})
	if err != nil {
		return err
	}
	redirects, err := redirect.Register(s.Process, redirectConfig, server, redirect.Parts{
		Links: reads.Links, Shared: readThrough, Domains: domains, Blocklist: blocklist,
		Control: reads.Secrets, Region: st.Region, Create: server.Self(), Analytics: server.Self(),
	})
	if err != nil {
		return err
	}
	server.ShedMoreWhen(redirects.Overloaded)
	if err := server.Start(); err != nil {
		return err
	}
	api, err := serveAPI(s, service, server, redirects, b.firstKey)
	if err != nil {
		return err
	}
	s.OnReadiness(func(ready bool) {
		if ready {
			printWelcome(os.Stdout, s, service.ConsoleURL(), api.FirstRunPath)
		}
	})
	return redirects.ServeEdge(b.publisher, creates...)
}

// serveAPI serves the console and the APIs on --api-addr, and on the edge's HTTPS port if the settings allow it.
func serveAPI(s *wiring.Server, service *create.Service, server *rpc.Server, redirects *redirect.Service, firstKey string) (create.API, error) {
	atEdge, obstacle := s.Settings.ConsoleAtEdge()
	if obstacle != "" {
		s.Log.Warn("the edge does not serve the console; if a proxy does, add --no-edge-console", "reason", obstacle)
	}
	if !atEdge {
		return service.ServeAPI(firstKey, nil)
	}
	api, err := service.ServeAPI(firstKey, server.Public())
	if err == nil {
		redirects.ShareHTTPS(s.Settings.ConsoleURL.Origin, api.Port)
	}
	return api, err
}
