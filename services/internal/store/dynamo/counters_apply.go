package dynamo

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	writesInFlight = 32
	// maxNameBytes limits a shard's name and a position, so that a move fits in one item.
	maxNameBytes = 256
)

// Apply makes one write for each hour of each link, workspace and campaign, and one for the shard's progress.
// A domain costs a write only if it is neither the default one nor the workspace's main one.
func (s counters) Apply(ctx context.Context, shard, position string, batch *clickstats.Batch) error {
	for _, name := range []string{shard, position} {
		if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) {
			return fmt.Errorf("apply clicks: shard %q and position %q must each be 1 to %d bytes of UTF-8",
				shard, position, maxNameBytes)
		}
	}
	if len(batch.Hits) == 0 {
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	// The deadline is also checked against the wall clock, because the context's timer stops while the
	// machine is suspended.
	deadline := s.now().Round(0).Add(applyTimeout)

	p, err := s.progress(ctx, shard)
	if err != nil || position <= p.last.position {
		return err
	}
	mainDomains, err := s.mainDomainsOf(ctx, batch)
	if err != nil {
		return err
	}
	hours, groups, err := byHour(shard, batch, mainDomains)
	if err != nil {
		return err
	}
	if err := inParallel(ctx, len(groups), writesInFlight, func(ctx context.Context, i int) error { return s.markActive(ctx, groups[i]) }); err != nil {
		return err
	}
	g, gctx := errgroup.WithContext(ctx)
	g.SetLimit(writesInFlight)
	for k, parts := range hours {
		g.Go(func() error {
			for {
				if err := gctx.Err(); err != nil {
					return err
				}
				if s.now().After(deadline) {
					return fmt.Errorf("apply clicks: the batch took over %v: %w", applyTimeout, context.DeadlineExceeded)
				}
				if done, err := s.addToHour(gctx, k, position, parts); done || err != nil {
					return err
				}
			}
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return s.saveProgress(ctx, shard, p.after(completion{position, s.now()}))
}

// mainDomainsOf returns the main domain of each workspace that has clicks on a custom domain in the batch. It is
// indexed by the workspaces' labels.
func (s counters) mainDomainsOf(ctx context.Context, batch *clickstats.Batch) ([]string, error) {
	domains := make([]string, batch.Names.Len())
	var workspaces []clickstats.Label
	for i := range batch.Hits {
		if h := &batch.Hits[i]; h.Workspace != 0 && h.Link.Domain != "" && domains[h.Workspace] == "" {
			domains[h.Workspace], workspaces = h.Link.Domain, append(workspaces, h.Workspace)
		}
	}
	return domains, inParallel(ctx, len(workspaces), writesInFlight, func(ctx context.Context, i int) (err error) {
		label := workspaces[i]
		domains[label], err = s.mainDomain(ctx, batch.Names.Name(label), domains[label])
		return err
	})
}

// byHour returns what a batch adds to each hour item, and the groups that some of those items belong to.
func byHour(shard string, batch *clickstats.Batch, mainDomains []string) (_ map[key]clickstats.Parts, groups []store.Subject, _ error) {
	type linkClicks struct {
		label  clickstats.Label
		points []clickstats.Point
	}
	// owner is a workspace or, if one of the other fields is set, a group of it.
	type owner struct {
		workspace, campaign clickstats.Label
		domain              string
	}
	var names clickstats.Names
	for label := 1; label < batch.Names.Len(); label++ {
		names.Add(batch.Names.Name(clickstats.Label(label)))
	}
	links, owners := map[link.Ref]*linkClicks{}, map[owner][]clickstats.Point{}
	count := func(o owner, p clickstats.Point, role clickstats.Role) {
		p.Role = role
		owners[o] = append(owners[o], p)
	}
	for _, h := range batch.Hits {
		l := links[h.Link]
		if l == nil {
			l = &linkClicks{label: names.Add(clickstats.LinkName(h.Link))}
			links[h.Link] = l
		}
		p := h.Point
		p.Role = clickstats.InLink
		l.points = append(l.points, p)
		if h.Workspace == 0 {
			continue
		}
		p.Labels[clickstats.Link] = l.label
		switch workspace := (owner{workspace: h.Workspace}); h.Link.Domain {
		case "":
			count(workspace, p, clickstats.InWorkspaceDefaultDomain)
		case mainDomains[h.Workspace]:
			count(workspace, p, clickstats.InWorkspaceMainDomain)
		default:
			count(workspace, p, clickstats.InWorkspaceOtherDomain)
			count(owner{workspace: h.Workspace, domain: h.Link.Domain}, p, clickstats.InGroup)
		}
		if campaign := p.Labels[clickstats.Campaign]; campaign != 0 {
			p.Labels[clickstats.Campaign] = 0
			count(owner{workspace: h.Workspace, campaign: campaign}, p, clickstats.InGroup)
		}
	}

	var encoder clickstats.Encoder
	hours := make(map[key]clickstats.Parts, len(links))
	add := func(pk string, points []clickstats.Point) error {
		for start, parts := range encoder.ByHour(points, &names) {
			merged, err := parts.MergeIfLarger(maxUnmergedBytes)
			if err != nil {
				return err
			}
			hours[key{pk, hourSK(start, shard)}] = slices.Clone(merged)
		}
		return nil
	}
	for ref, l := range links {
		if err := add(linkPK(ref), l.points); err != nil {
			return nil, nil, err
		}
	}
	for o, points := range owners {
		subject := store.Subject{Workspace: names.Name(o.workspace)}
		if o.campaign != 0 {
			subject = store.CampaignSubject(subject.Workspace, names.Name(o.campaign))
		} else if o.domain != "" {
			subject = store.DomainSubject(subject.Workspace, o.domain)
		}
		if subject.Group != "" {
			groups = append(groups, subject)
		}
		if err := add(sharedPK(subject, workspacePartition(shard)), points); err != nil {
			return nil, nil, err
		}
	}
	return hours, groups, nil
}
