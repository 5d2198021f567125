package links

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Filter selects links. An empty field matches every link that is not deleted.
type Filter struct {
	// Query holds words that must all occur in a link's text, in any letter case. It also matches the links that
	// it names as a short URL or a code.
	Query string
	Tags  []string
	// Domain is a host.
	Domain string
	// State also matches a link with a click limit that could be in that state. The caller must check those.
	State link.State
	// CreatedBy is the id of a key or a person. A person's id also matches what their keys created.
	CreatedBy string
	OwnerID   string
	Campaign  string
	// CreatedFrom is included and CreatedTo excluded.
	CreatedFrom, CreatedTo time.Time
}

// storeQuery returns the query for all of f's conditions except f.Query.
func (s *Service) storeQuery(ctx context.Context, workspace string, f *Filter) (store.ListQuery, error) {
	q := store.ListQuery{
		Workspace: workspace, Bin: f.State == link.Deleted, Owner: f.OwnerID, CreatedFrom: f.CreatedFrom, CreatedTo: f.CreatedTo,
		Campaign: strings.TrimSpace(f.Campaign),
		Tags:     slices.DeleteFunc(slices.Clone(f.Tags), func(tag string) bool { return tag == "" }),
	}
	if f.Domain != "" {
		name, err := s.StoredDomain(ctx, f.Domain)
		if err != nil {
			return q, err
		}
		q.Domain = &name
	}
	if f.CreatedBy != "" {
		addCondition(&q, func(l *link.Link) bool { return l.CreatedBy == f.CreatedBy || l.CreatorUserID == f.CreatedBy })
	}
	if f.State == 0 || q.Bin {
		return q, nil
	}
	all, err := s.Domains.All(ctx)
	if err != nil {
		return q, fmt.Errorf("read the domains: %w", err)
	}
	q.Trait = s.traitFor(workspace, f.State, all)
	addCondition(&q, func(l *link.Link) bool {
		return s.State(l, 0) == f.State || l.MaxClicks > 0 && s.State(l, l.MaxClicks) == f.State
	})
	return q, nil
}

func addCondition(q *store.ListQuery, condition func(*link.Link) bool) {
	if earlier := q.Match; earlier != nil {
		q.Match = func(l *link.Link) bool { return earlier(l) && condition(l) }
	} else {
		q.Match = condition
	}
}
