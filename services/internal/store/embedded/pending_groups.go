package embedded

import (
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

// batchGroups finds the workspace, domain and campaign of each hit in one batch. It remembers them by the batch's
// labels, because looking them up by name would cost more than counting the click.
type batchGroups struct {
	pending *pendingClicks
	names   *clickstats.Names
	// byLabel is indexed by the label of a workspace.
	byLabel []labelGroups
}

// labelGroups is what has been found for one workspace.
type labelGroups struct {
	workspace *pendingSubject
	domains   map[string]*pendingSubject
	campaigns map[clickstats.Label]*pendingSubject
}

func (g *batchGroups) workspace(h *clickstats.Hit) *pendingSubject {
	known := &g.byLabel[h.Workspace]
	if known.workspace == nil {
		known.workspace = g.pending.group(store.Subject{Workspace: g.names.Name(h.Workspace)})
	}
	return known.workspace
}

func (g *batchGroups) domain(h *clickstats.Hit) *pendingSubject {
	return remembered(&g.byLabel[h.Workspace].domains, h.Link.Domain, func() *pendingSubject {
		return g.pending.group(store.DomainSubject(g.names.Name(h.Workspace), h.Link.Domain))
	})
}

func (g *batchGroups) campaign(h *clickstats.Hit) *pendingSubject {
	label := h.Point.Labels[clickstats.Campaign]
	return remembered(&g.byLabel[h.Workspace].campaigns, label, func() *pendingSubject {
		return g.pending.group(store.CampaignSubject(g.names.Name(h.Workspace), g.names.Name(label)))
	})
}

// remembered returns the subject that known has for key, and adds the one from find if it has none.
func remembered[K comparable](known *map[K]*pendingSubject, key K, find func() *pendingSubject) *pendingSubject {
	s := (*known)[key]
	if s == nil {
		if *known == nil {
			*known = map[K]*pendingSubject{}
		}
		s = find()
		(*known)[key] = s
	}
	return s
}
