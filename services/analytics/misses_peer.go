package analytics

import (
	"context"
	"fmt"

	"github.com/kurz-links/kurz/services/analytics/internal/misses"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/pathtally"
)

// registerMisses starts keeping the visits to unknown paths that the edges report.
func (s *service) registerMisses(all *regions.All) {
	kept := s.eraser.misses
	s.process.Go("save unknown paths", kept.Run)
	all.SetMisses(kept.Read)
	peerv1.RegisterMissServiceServer(s.server, &missServer{kept: kept})
}

type missServer struct {
	peerv1.UnimplementedMissServiceServer

	kept *misses.Store
}

// RecordMisses records all of a report or none of it, because an edge repeats one that fails.
func (s *missServer) RecordMisses(_ context.Context, req *peerv1.RecordMissesRequest) (*peerv1.RecordMissesResponse, error) {
	reported := pathtally.ByDomain{}
	for _, d := range req.GetDomains() {
		tally, err := pathtally.Decode(d.GetTally())
		if err != nil {
			return nil, fmt.Errorf("read an edge's unknown paths: %w", err)
		}
		reported[regions.ToDomain(d.GetOf())] = tally
	}
	for d, tally := range reported {
		s.kept.Record(d, tally)
	}
	return &peerv1.RecordMissesResponse{}, nil
}
