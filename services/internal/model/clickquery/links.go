// Package clickquery says which clicks a question is about: those of which links, and with which properties.
package clickquery

import "github.com/kurz-links/kurz/services/internal/model/link"

// Kind is a way of choosing links.
type Kind int

// The ways of choosing links.
const (
	// Workspace chooses all links.
	Workspace Kind = iota
	// Campaign chooses the clicks of links that had the campaign at the time.
	Campaign
	// Domain chooses the links on one short domain.
	Domain
	// List chooses the links that have a tag now, or that the caller named. There may be none.
	List
	// OneLink is like a List of one, but its stats have no top links.
	OneLink
)

// Links chooses some of one workspace's links.
type Links struct {
	Kind      Kind
	Workspace string
	// Name is the campaign, or the domain as it is stored, which is empty for the default one.
	Name string
	// Refs has each link of a List or of OneLink once.
	Refs []link.Ref
}

// Matcher returns a test of whether l chooses a click, given that the click is in l's workspace.
func (l Links) Matcher() func(ref link.Ref, campaign string) bool {
	switch l.Kind {
	case Workspace:
		return func(link.Ref, string) bool { return true }
	case Campaign:
		return func(_ link.Ref, campaign string) bool { return campaign == l.Name }
	case Domain:
		return func(ref link.Ref, _ string) bool { return ref.Domain == l.Name }
	default:
		listed := make(map[link.Ref]bool, len(l.Refs))
		for _, ref := range l.Refs {
			listed[ref] = true
		}
		return func(ref link.Ref, _ string) bool { return listed[ref] }
	}
}
