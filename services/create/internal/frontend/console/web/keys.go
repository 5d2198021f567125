package web

import (
	"cmp"
	"net/http"
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

// Scopes lists the scopes that a key can have, with what each allows.
var Scopes = []struct {
	Scope  auth.Scope
	Allows string
}{
	{auth.LinksRead, "see, search and export links"},
	{auth.LinksWrite, "create, change and import links"},
	{auth.StatsRead, "see analytics"},
	{auth.ConversionsWrite, "report sign-ups and sales"},
	{auth.WorkspaceAdmin, "manage members, keys, domains, webhooks and the erasure of links"},
}

// MissingScope returns the error for a user who lacks the scope.
func (r *Request) MissingScope(scope auth.Scope) error {
	allows := "do this"
	for _, s := range Scopes {
		if s.Scope == scope {
			allows = s.Allows
		}
	}
	if r.session.Person {
		return Errorf(http.StatusForbidden, "Your role in this workspace is %s, so you may not %s.", r.Caller.GetRole(), allows)
	}
	return Errorf(http.StatusForbidden, "Your key may not %s. Sign in with a key that has the scope %s.", allows, scope)
}

// Keys are a workspace's keys.
type Keys []*kurzv1.Key

// VisibleKeys returns the workspace's keys, so that a page can show their names. It returns none if
// they can't be listed.
func (r *Request) VisibleKeys() Keys {
	if !r.May(auth.WorkspaceAdmin) {
		return nil
	}
	reply, _ := r.API.Control.ListKeys(r.Ctx, &kurzv1.ListKeysRequest{})
	return reply.GetKeys()
}

// Name returns the name of the key with this id, or the id if no name is known.
func (keys Keys) Name(id string) string {
	if i := slices.IndexFunc(keys, func(k *kurzv1.Key) bool { return k.GetId() == id }); i >= 0 {
		return cmp.Or(keys[i].GetName(), id)
	}
	return id
}
