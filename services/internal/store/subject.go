package store

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// Subject is what clicks are counted for. It is a link if Workspace is empty. Otherwise it is that workspace
// or, if Group is set, some of its clicks.
type Subject struct {
	Workspace string
	Group     Group
	Link      link.Ref
}

// Group names a campaign or a domain within a workspace. It is a stored format.
type Group string

const (
	campaignPrefix = "campaign:"
	domainPrefix   = "domain:"
	// campaignHashBytes is enough that no two names will ever collide.
	campaignHashBytes = 16
)

// CampaignSubject returns the subject for the clicks of links that had the campaign at the time. It has a hash
// of the name, which keeps keys short, and keeps the name out of the keys that an erasure leaves behind.
func CampaignSubject(workspace, campaign string) Subject {
	hash := sha256.Sum256([]byte(workspace + "\x00" + campaign))
	return Subject{Workspace: workspace, Group: Group(campaignPrefix + hex.EncodeToString(hash[:campaignHashBytes]))}
}

// DomainSubject returns the subject for a workspace's links on one domain, which is empty for the default one.
func DomainSubject(workspace, domain string) Subject {
	return Subject{Workspace: workspace, Group: Group(domainPrefix + domain)}
}

// Domain returns the domain that g names, if it names one.
func (g Group) Domain() (domain string, ok bool) { return strings.CutPrefix(string(g), domainPrefix) }

// Valid reports whether g could be that of a campaign or a domain.
func (g Group) Valid() bool {
	const maxBytes = 512
	return len(g) <= maxBytes && (strings.HasPrefix(string(g), campaignPrefix) || strings.HasPrefix(string(g), domainPrefix))
}
