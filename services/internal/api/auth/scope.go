package auth

// Scope is something a key may do in its workspace. No scope implies another.
type Scope string

// The scopes.
const (
	LinksRead        Scope = "links:read"
	LinksWrite       Scope = "links:write"
	StatsRead        Scope = "stats:read"
	ConversionsWrite Scope = "conversions:write"
	WorkspaceAdmin   Scope = "workspace:admin"
)

// AllScopes returns every scope.
func AllScopes() []Scope {
	return []Scope{LinksRead, LinksWrite, StatsRead, ConversionsWrite, WorkspaceAdmin}
}

// ParseScopes converts the names in a proto message to scopes. An unknown name allows nothing.
func ParseScopes(names []string) []Scope { return convert[Scope](names) }

// ScopeNames converts scopes to the names that proto messages use.
func ScopeNames(scopes []Scope) []string { return convert[string](scopes) }

func convert[To, From ~string](from []From) []To {
	var to []To
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}
