package create

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// aliasTaken returns the ALREADY_EXISTS error for an alias. It says what became of a deleted link that holds it.
func (s *linkServer) aliasTaken(name links.Name, err error) error {
	if onDefault, ok := errors.AsType[*links.TakenOnDefaultError](err); ok {
		name.Domain = onDefault.Host
	}
	deleted, ok := errors.AsType[*links.TakenByDeletedError](err)
	if !ok {
		return status.Errorf(codes.AlreadyExists, "alias %q is taken on %s; choose another", name.Code, cmp.Or(name.Domain, s.origin.Host))
	}
	holder := rpc.DeletedLink{Domain: cmp.Or(deleted.Holder.Domain, s.origin.Host), Code: deleted.Holder.Code}
	taken := fmt.Sprintf("alias %q is taken on %s by ", name.Code, holder.Domain)
	switch {
	case deleted.Purged:
		return status.Error(codes.AlreadyExists, taken+"a link that was purged, and can never be used again; choose another")
	case deleted.Restorable:
		return rpc.TakenBy(holder, taken+"a deleted link; restore that link from the bin, or choose another alias")
	default:
		return rpc.TakenBy(holder, taken+"a link that was deleted more than 30 days ago and can't be restored; choose another")
	}
}
