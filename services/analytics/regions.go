package analytics

import (
	"maps"
	"slices"

	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/flags"
)

// dialRegions connects to the regions in --analytics-peers. The list may include this region, so that
// all regions can use the same list. It may also name a region once for each of its addresses.
func (s *service) dialRegions() (*regions.All, error) {
	addresses := map[string][]flags.Address{}
	for _, peer := range s.config.AnalyticsPeers {
		if peer.Region != s.Region {
			addresses[peer.Region] = append(addresses[peer.Region], peer.Address)
		}
	}
	all := regions.New(s.Region, s.Stores.Counters, s.process.Log)
	all.UseRawClicks(s.rawClicks)
	for _, region := range slices.Sorted(maps.Keys(addresses)) {
		conn, err := rpc.DialPeers(s.process, s.config.RPC, "analytics-peers", addresses[region])
		if err != nil {
			return nil, err
		}
		all.Add(region, conn)
	}
	return all, nil
}
