package conversions

import (
	"context"
	"fmt"
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// Question chooses clicks, whose conversions are to be added up.
type Question struct {
	Links  clickquery.Links
	Filter clickquery.Filter
	Span   clickstats.Span
}

// Group is what conversions are added up by.
type Group struct {
	Name, Currency string
	// Variant is a clickid.Digest.
	Variant uint32
}

// Sum adds up some conversions of one Group.
type Sum struct {
	Group

	Conversions, Amount int64
	// ConvertedClicks counts each click in the group of its first conversion only, so it can be added over groups.
	ConvertedClicks int64
}

// Answer answers a Question.
type Answer struct {
	// Sums has the groups with conversions, in no order.
	Sums []Sum
	// CompleteFrom is 0 unless the workspace has over MaxRows conversions. Then the sums may lack those of clicks
	// before that minute.
	CompleteFrom clickstats.Minute
}

// Sum includes every conversion that was added before the call, in any region. Once the workspace's table is in
// memory, it costs one read.
func (s *Store) Sum(ctx context.Context, q Question) (Answer, error) {
	w := s.workspace(q.Links.Workspace)
	if err := w.catchUp(ctx); err != nil {
		return Answer{}, fmt.Errorf("read conversions: %w", err)
	}
	return w.table.sum(q), nil
}

func (t *table) sum(q Question) Answer {
	t.mu.RLock()
	defer t.mu.RUnlock()
	chosen, conditions := t.choose(q.Links), conditionsOf(q.Filter)
	byCampaign, campaign := q.Links.Kind == clickquery.Campaign, clickid.CampaignDigest(q.Links.Name)
	sums := make([]Sum, len(t.groups.values))
	for i := range t.rows {
		r := &t.rows[i]
		minute := clickstats.Minute(r.minute)
		if !chosen[r.link] || minute < q.Span.From || minute >= q.Span.To || byCampaign && r.campaign != campaign || !r.meets(conditions) {
			continue
		}
		sum := &sums[r.group]
		sum.Conversions++
		sum.Amount += r.amount
		if r.first {
			sum.ConvertedClicks++
		}
	}
	for i := range sums {
		sums[i].Group = t.groups.values[i]
	}
	return Answer{Sums: slices.DeleteFunc(sums, func(s Sum) bool { return s.Conversions == 0 }), CompleteFrom: t.completeFrom}
}

// choose says for each of the table's links whether its clicks can be among those that links chooses.
func (t *table) choose(links clickquery.Links) []bool {
	chosen := make([]bool, len(t.links.values))
	if links.Kind == clickquery.List || links.Kind == clickquery.OneLink {
		for _, ref := range links.Refs {
			if index, ok := t.links.indexes[clickstats.LinkName(ref)]; ok {
				chosen[index] = true
			}
		}
		return chosen
	}
	for i, name := range t.links.values {
		chosen[i] = links.Kind != clickquery.Domain || clickstats.ParseLinkName(name).Domain == links.Name
	}
	return chosen
}

// condition asks for a digest at one position of a row's digests.
type condition struct {
	position int
	digest   uint32
}

func conditionsOf(filter clickquery.Filter) (conditions []condition) {
	for _, c := range filter {
		conditions = append(conditions, condition{slices.Index(clickid.Dimensions[:], c.Dimension), clickid.Digest(c.Dimension, c.Name)})
	}
	return conditions
}

func (r *row) meets(conditions []condition) bool {
	for _, c := range conditions {
		if r.digests[c.position] != c.digest {
			return false
		}
	}
	return true
}
