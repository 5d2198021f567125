package dynamo

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/kurz-links/kurz/services/internal/store"
)

// The partition "groups#<workspace>" describes a workspace's campaigns and domains:
//
//	g#<group>   a group that has counters, so that an erasure can find them
//	main        the workspace's main domain
//
// A workspace's parts keep the clicks of the default domain apart, and those of its main domain: the first custom
// one that got a click. Those two need no counters of their own, and so no writes.
const (
	groupPrefix  = "g#"
	mainDomainSK = "main"

	// attrActiveDay holds the last day, counted from the Unix epoch, on which a group was written to.
	attrActiveDay = "activeDay"
	attrDomain    = "mainDomain"

	maxCachedGroups = 100_000
)

// groupCache remembers what this instance knows to be in the "groups#" partitions.
type groupCache struct {
	activeDays  *otter.Cache[store.Subject, int64]
	mainDomains *otter.Cache[string, string]
}

func newGroupCache() groupCache {
	return groupCache{
		activeDays:  otter.Must(&otter.Options[store.Subject, int64]{MaximumSize: maxCachedGroups}),
		mainDomains: otter.Must(&otter.Options[string, string]{MaximumSize: maxCachedGroups}),
	}
}

func groupsPK(workspace string) string { return "groups#" + workspace }

func groupKey(s store.Subject) key { return key{groupsPK(s.Workspace), groupPrefix + string(s.Group)} }

func (s counters) today() int64 { return s.now().Unix() / int64(24*time.Hour/time.Second) }

// mainDomain returns a workspace's main domain, which becomes candidate if it has none. It never changes, so a
// batch that is replayed writes to the same items.
func (s counters) mainDomain(ctx context.Context, workspace, candidate string) (string, error) {
	if domain, known := s.groups.mainDomains.GetIfPresent(workspace); known {
		return domain, nil
	}
	domain := candidate
	for stored := false; !stored; {
		var (
			existing item
			err      error
		)
		stored, existing, err = s.table.putOrGetExisting(ctx, key{groupsPK(workspace), mainDomainSK}, item{attrDomain: text(candidate)}, ifAbsent)
		if existing != nil {
			f := readItem(existing)
			domain, stored = f.text(attrDomain), true
			err = f.err()
		}
		if err != nil {
			return "", err
		}
	}
	s.groups.mainDomains.Set(workspace, domain)
	return domain, nil
}

// markActive records that a group is about to be written to. It costs each instance one write a day.
func (s counters) markActive(ctx context.Context, group store.Subject) error {
	today := s.today()
	if day, known := s.groups.activeDays.GetIfPresent(group); known && day >= today {
		return nil
	}
	err := ignoreFailedCondition(s.table.put(ctx, groupKey(group), item{attrActiveDay: number(today)}, condition{
		"attribute_not_exists(pk) OR activeDay < :today", item{":today": number(today)},
	}))
	if err == nil {
		s.groups.activeDays.Set(group, today)
	}
	return err
}

// groupsActiveSince returns the groups of a workspace that were written to on that day or later.
func (s counters) groupsActiveSince(ctx context.Context, workspace string, day int64) (map[store.Subject]bool, error) {
	groups := map[store.Subject]bool{}
	for it, err := range s.table.between(ctx, groupsPK(workspace), groupPrefix, "g$") {
		if err != nil {
			return nil, err
		}
		// A damaged item still names its group.
		if f := readItem(it); f.number(attrActiveDay) >= day || f.err() != nil {
			groups[store.Subject{Workspace: workspace, Group: store.Group(strings.TrimPrefix(f.text(attrSK), groupPrefix))}] = true
		}
	}
	return groups, nil
}

// eraseGroups deletes the counters of all of a workspace's groups, and then the items that list them.
func (s counters) eraseGroups(ctx context.Context, workspace string) error {
	groups, err := s.groupsActiveSince(ctx, workspace, math.MinInt64)
	if err != nil {
		return err
	}
	// This instance may have written to a group after another one erased it.
	for group := range s.groups.activeDays.Keys() {
		if group.Workspace == workspace {
			groups[group] = true
		}
	}
	var pks []string
	keys := []key{{groupsPK(workspace), mainDomainSK}}
	for group := range groups {
		pks, keys = append(pks, partitionsOf(group)...), append(keys, groupKey(group))
	}
	if err := s.emptyPartitions(ctx, pks); err != nil {
		return err
	}
	if err := inParallel(ctx, len(keys), writesInFlight, func(ctx context.Context, i int) error {
		return ignoreFailedCondition(s.table.delete(ctx, keys[i], ifPresent))
	}); err != nil {
		return err
	}
	s.groups.mainDomains.Invalidate(workspace)
	for group := range groups {
		s.groups.activeDays.Invalidate(group)
	}
	return nil
}
