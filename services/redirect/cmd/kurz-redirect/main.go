// Command kurz-redirect runs the redirect service.
package main

import (
	"context"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/server/wiring"
	"github.com/kurz-links/kurz/services/redirect"
)

func main() {
	wiring.Main("kurz-redirect", "Answers short links, and sends their clicks to Kinesis.", start)
}

func start(ctx context.Context, s *wiring.Server) error {
	st, err := s.OpenStore(ctx)
	if err != nil {
		return err
	}
	config := redirect.NewConfig(s.Settings)
	reads := redirect.NewReads(s.Process, config, st.Stores, st.Replicas)
	shared, err := s.SharedCache(s.Settings.RedisTimeout)
	if err != nil {
		return err
	}
	clicks, err := s.OpenStream(ctx, st)
	if err != nil {
		return err
	}
	publisher, err := clicks.Publisher()
	if err != nil {
		return err
	}
	creates, err := s.DialPeers("create-addr", s.Settings.CreateAddr)
	if err != nil {
		return err
	}
	server, err := s.NewRPCServer(auth.Cached(auth.Remote(creates)))
	if err != nil {
		return err
	}
	blocklist, err := s.Blocklist()
	if err != nil {
		return err
	}

	parts := redirect.Parts{
		Links: reads.Links, Shared: shared, Domains: s.Domains(reads.Control, reads.EventualControl),
		Blocklist: blocklist, Create: creates, Control: reads.Secrets, Region: st.Region,
	}
	if len(s.Settings.AnalyticsAddr) > 0 {
		if parts.Analytics, err = s.DialPeers("analytics-addr", s.Settings.AnalyticsAddr); err != nil {
			return err
		}
	}
	service, err := redirect.Register(s.Process, config, server, parts)
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	return service.ServeEdge(publisher, creates)
}
