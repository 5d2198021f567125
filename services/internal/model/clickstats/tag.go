package clickstats

import "bytes"

// tag says what all clicks of a part have in common, bots included. Parts with different tags are not merged,
// so the clicks of one tag can be read by themselves. A tag is one of the bytes below and a name, or it is
// empty and says nothing.
type tag []byte

// The first bytes of tags. They are a stored format.
const (
	// campaignTag is on a link's parts, and is followed by the campaign that the link had.
	campaignTag = 'c'
	// domainTag is on a workspace's parts, and is followed by a domain. That domain's own counters, if it has
	// any, lack these clicks.
	domainTag = 'd'
	// otherDomainsTag is on a workspace's parts whose clicks are also in their domains' own counters.
	otherDomainsTag = 'o'
)

func (t tag) is(kind byte) bool { return len(t) > 0 && t[0] == kind }

func (t tag) names(kind byte, name string) bool { return t.is(kind) && string(t[1:]) == name }

func (t tag) equal(o tag) bool { return bytes.Equal(t, o) }

// Role says in which kind of counter a point is stored. That decides which points may share a part.
type Role uint8

// The roles.
const (
	// InGroup is for the counters of a campaign or a domain, in which all points may share a part.
	InGroup Role = iota
	// InLink is for a link's counters, which keep its campaigns apart. That way a campaign's share of the link
	// can be counted, and subtracted from the campaign.
	InLink
	// InWorkspaceDefaultDomain is for a workspace's counters, and a link on the default domain. The workspace
	// keeps such clicks apart, so that the domain needs no counters of its own.
	InWorkspaceDefaultDomain
	// InWorkspaceMainDomain is the same for one custom domain, which a store may choose for each workspace.
	InWorkspaceMainDomain
	// InWorkspaceOtherDomain is for a workspace's counters, and a link whose domain has its own.
	InWorkspaceOtherDomain
)

// sameTag reports whether p and o may share a part.
func (p *Point) sameTag(o *Point) bool {
	return p.Role == o.Role && (p.Role != InLink || p.Labels[Campaign] == o.Labels[Campaign])
}

func (p *Point) appendTag(dst tag, names *Names) tag {
	switch {
	case p.Role == InLink && p.Labels[Campaign] != 0:
		return append(append(dst, campaignTag), names.Name(p.Labels[Campaign])...)
	case p.Role == InWorkspaceDefaultDomain, p.Role == InWorkspaceMainDomain:
		return append(append(dst, domainTag), ParseLinkName(names.Name(p.Labels[Link])).Domain...)
	case p.Role == InWorkspaceOtherDomain:
		return append(dst, otherDomainsTag)
	default:
		return dst
	}
}
