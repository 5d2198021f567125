package auth

import "slices"

// Role is what a person may do in a workspace. The empty role allows nothing.
type Role string

// The roles.
const (
	// RoleViewer reads links and stats.
	RoleViewer Role = "viewer"
	// RoleMember also creates links, and changes its own.
	RoleMember Role = "member"
	// RoleEditor changes any link.
	RoleEditor Role = "editor"
	// RoleAdmin also manages members, keys, domains and webhooks, reads the audit log and reports conversions.
	RoleAdmin Role = "admin"
)

// AllRoles returns the roles, from the one that allows least.
func AllRoles() []Role { return []Role{RoleViewer, RoleMember, RoleEditor, RoleAdmin} }

// HigherRole returns the role that allows more.
func HigherRole(a, b Role) Role {
	if slices.Index(AllRoles(), a) < slices.Index(AllRoles(), b) {
		return b
	}
	return a
}

// Scopes returns the scopes that r has.
func (r Role) Scopes() []Scope {
	switch r {
	case RoleViewer:
		return []Scope{LinksRead, StatsRead}
	case RoleMember, RoleEditor:
		return []Scope{LinksRead, LinksWrite, StatsRead}
	case RoleAdmin:
		return AllScopes()
	default:
		return nil
	}
}

// ScopesToAssign returns the scopes that a caller needs to give r to somebody, or to take it away. ConversionsWrite
// is not among them, so that keys from before that scope existed can still manage admins.
func (r Role) ScopesToAssign() []Scope {
	return slices.DeleteFunc(r.Scopes(), func(s Scope) bool { return s == ConversionsWrite })
}
