package links

import (
	"slices"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store/domains"
)

// State returns l's state as users see it, which also depends on what its record does not hold: the clicks that
// it has used, the blocklist, its domain and its workspace. The domains must have been loaded.
//
// The edge answers 410 for a retired domain and a suspended workspace, whatever the link's settings. Those have no
// state of their own, because older clients would refuse or misprint it.
func (s *Service) State(l *link.Link, clicksUsed int64) link.State {
	switch state := l.Lifetime().State(s.Now()); {
	case state == link.Deleted:
		return state
	case state == link.Blocked || s.Blocklisted(l):
		return link.Blocked
	case state == link.Expired || state == link.Active && l.MaxClicks > 0 && clicksUsed >= l.MaxClicks:
		return link.Expired
	case s.Domains.ForHost([]byte(l.Domain)).Retired || s.Domains.Suspended(l.Workspace):
		return link.Disabled
	default:
		return state
	}
}

// traitFor returns a trait that all of a workspace's links in that state have, or "" if there is none.
func (s *Service) traitFor(workspace string, state link.State, all []*domains.Domain) link.Trait {
	switch {
	case state == link.Scheduled:
		return link.HasStart
	case state == link.Expired:
		return link.HasEnd
	case state == link.Blocked && !s.Blocklist.InUse():
		return link.IsBlocked
	// A retired domain may once have been shared with any workspace.
	case state == link.Disabled && !s.Domains.Suspended(workspace) && !slices.ContainsFunc(all, func(d *domains.Domain) bool { return d.Retired }):
		return link.IsDisabled
	default:
		return ""
	}
}
