package analytics

import (
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/api/livefeed"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/stream"
)

// registerLive registers the live feed. It returns the function to call with the clicks of each
// applied batch.
func (s *service) registerLive() (applied func([]click.Click), err error) {
	hub := livefeed.NewHub(s.Region, s.agents)
	sources := livefeed.Sources{Hub: hub, Create: s.Create}
	others := slices.Concat(s.config.AnalyticsAddr, flags.OutsideRegion(s.config.AnalyticsPeers, s.Region))
	if len(others) > 0 {
		if sources.Peers, err = rpc.DialPeers(s.process, s.config.RPC, "analytics-addr", others); err != nil {
			return nil, err
		}
	}
	livefeed.RegisterFeed(s.server, hub)
	kurzv1.RegisterClickServiceServer(s.server, livefeed.NewServer(sources))

	observer := unerasedObserver{hub, s.eraser.log}
	if observable, ok := s.Clicks.(stream.Observable); ok {
		observable.SetObserver(observer)
		return func([]click.Click) {}, nil
	}
	return observer.Observe, nil
}

// unerasedObserver hides the clicks of erased links from an observer.
type unerasedObserver struct {
	stream.Observer

	erasures *erasures.Log
}

func (o unerasedObserver) Observe(clicks []click.Click) {
	if o.WantsClicks() {
		o.Observer.Observe(o.erasures.Drop(clicks))
	}
}
