package dynamo

import (
	"context"
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// ownersOf returns the subjects that may count clicks of the links. With each it returns every link, with only
// the parts that the subject should have.
func (s counters) ownersOf(ctx context.Context, workspace string, links []erasedLink) (map[store.Subject][]erasedLink, error) {
	// A batch that failed halfway may have reached a group and not the link, so all recent groups are searched.
	recent, err := s.groupsActiveSince(ctx, workspace, s.today()-1)
	if err != nil {
		return nil, err
	}
	owners := map[store.Subject][]erasedLink{{Workspace: workspace}: links}
	sharesOf := func(group store.Subject) []erasedLink {
		if owners[group] == nil {
			for _, l := range links {
				owners[group] = append(owners[group], erasedLink{ref: l.ref})
			}
		}
		return owners[group]
	}
	for group := range recent {
		sharesOf(group)
	}
	for i, l := range links {
		if l.ref.Domain != "" {
			sharesOf(store.DomainSubject(workspace, l.ref.Domain))[i] = l
		}
		if err := l.divideByCampaign(func(name string) *erasedLink { return &sharesOf(store.CampaignSubject(workspace, name))[i] }); err != nil {
			return nil, err
		}
	}
	return owners, nil
}

// divideByCampaign adds each campaign's parts of l to the link that shareOf returns for it.
func (l erasedLink) divideByCampaign(shareOf func(campaign string) *erasedLink) error {
	for _, h := range l.hours {
		campaigns, _, err := slices.Concat(h.frozen, h.parts).ByCampaign()
		if err != nil {
			return err
		}
		for name, parts := range campaigns {
			share := shareOf(name)
			share.hours = append(share.hours, hour{frozenHour: h.frozenHour, parts: parts})
		}
	}
	for _, d := range l.days {
		campaigns, _, err := d.parts.ByCampaign()
		if err != nil {
			return err
		}
		for name, parts := range campaigns {
			share := shareOf(name)
			share.days = append(share.days, day{start: d.start, parts: parts})
		}
	}
	return nil
}

// compactAsFarAs compacts a subject as far as any of the links is compacted, because a link's merged day can't be
// subtracted from single hours. A campaign that has ended would otherwise keep its last hours for good.
func (s counters) compactAsFarAs(ctx context.Context, subject store.Subject, links []erasedLink) error {
	var before clickstats.Minute
	for _, l := range links {
		if len(l.days) > 0 {
			span, err := l.days[len(l.days)-1].parts.Span()
			if err != nil {
				return err
			}
			before = max(before, span.To+clickstats.Hour-1)
		}
	}
	return s.Compact(ctx, subject, before)
}
