package regions

import (
	"context"
	"fmt"

	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/pathtally"
)

// Misses returns one region's visits to the unknown paths of each domain, in order.
type Misses func(context.Context, []pathtally.Domain) ([]*pathtally.Tally, error)

// SetMisses says where this region's unknown paths are. Call it before any read.
func (a *All) SetMisses(own Misses) { a.misses = own }

// Misses returns all regions' visits to the unknown paths of each domain, in order.
func (s *Reader) Misses(ctx context.Context, domains []*peerv1.OwnedDomain) ([]*pathtally.Tally, error) {
	own := func() ([]*pathtally.Tally, error) { return s.all.misses(ctx, toDomains(domains)) }
	parts, err := gather(ctx, s, peerTimeout, own, func(ctx context.Context, region peerv1.RegionServiceClient) answer[[]*pathtally.Tally] {
		reply, err := region.ReadMisses(ctx, &peerv1.ReadMissesRequest{Domains: domains})
		if n := len(reply.GetTallies()); err == nil && n != len(domains) {
			err = fmt.Errorf("it gave %d tallies for %d domains", n, len(domains))
		}
		tallies := make([]*pathtally.Tally, len(domains))
		for i := 0; i < len(tallies) && err == nil; i++ {
			tallies[i], err = pathtally.Decode(reply.GetTallies()[i])
		}
		return answer[[]*pathtally.Tally]{tallies, reply.GetRegion(), err}
	})
	if err != nil {
		return nil, err
	}
	for _, part := range parts[1:] {
		for i, tally := range part {
			parts[0][i].Merge(tally)
		}
	}
	return parts[0], nil
}

func (s *regionServer) ReadMisses(ctx context.Context, req *peerv1.ReadMissesRequest) (*peerv1.ReadMissesResponse, error) {
	tallies, err := s.all.misses(ctx, toDomains(req.GetDomains()))
	if err != nil {
		return nil, err
	}
	reply := &peerv1.ReadMissesResponse{Region: s.all.name}
	for _, tally := range tallies {
		reply.Tallies = append(reply.Tallies, tally.Encode())
	}
	return reply, nil
}

// ToDomain converts a domain from the wire.
func ToDomain(d *peerv1.OwnedDomain) pathtally.Domain {
	return pathtally.Domain{Workspace: d.GetWorkspace(), Name: d.GetDomain()}
}

func toDomains(owned []*peerv1.OwnedDomain) []pathtally.Domain {
	domains := make([]pathtally.Domain, len(owned))
	for i, d := range owned {
		domains[i] = ToDomain(d)
	}
	return domains
}
