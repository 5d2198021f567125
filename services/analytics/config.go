package analytics

import (
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/server/settings"
)

// Config is the part of the settings that the service reads. The flags of the same names describe the fields.
type Config struct {
	BaseURL        flags.Origin
	Archive        settings.ArchiveConfig
	AnalyticsAddr  []flags.Address
	AnalyticsPeers []flags.Peer
	// RPC is for the connections to the other instances.
	RPC rpc.Config
}

// NewConfig picks the service's configuration from the settings.
func NewConfig(s *settings.Settings) Config {
	return Config{
		BaseURL: s.BaseURL, Archive: s.ArchiveConfig(),
		AnalyticsAddr: s.AnalyticsAddr, AnalyticsPeers: s.AnalyticsPeers, RPC: s.RPC(),
	}
}
