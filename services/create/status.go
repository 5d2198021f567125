package create

import (
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/store"
)

// quotaRetry is the retry delay for a full quota. Waiting frees no quota, so it only slows down callers that
// retry automatically.
const quotaRetry = time.Hour

// toStatus converts a refusal by the links package to a gRPC status. Other errors are returned unchanged.
func (s *linkServer) toStatus(name links.Name, err error) error {
	if quota, ok := errors.AsType[*links.QuotaError](err); ok {
		return rpc.Exhausted(quota.Error(), quotaRetry)
	}
	if field, ok := errors.AsType[*links.FieldError](err); ok {
		return rpc.Invalid(field.Field, field.Problem)
	}
	if version, ok := errors.AsType[*links.VersionError](err); ok {
		return status.Error(codes.Aborted, version.Error())
	}
	if forbidden, ok := errors.AsType[links.ForbiddenError](err); ok {
		return status.Error(codes.PermissionDenied, forbidden.Error())
	}
	switch {
	case errors.Is(err, store.ErrNotFound):
		return rpc.NoSuchLink(name.Code)
	case errors.Is(err, store.ErrTaken):
		return s.aliasTaken(name, err)
	case errors.Is(err, links.ErrKeyReused):
		return status.Error(codes.AlreadyExists, "this Idempotency-Key was used with a different request in the last 24 hours; use a new key")
	case errors.Is(err, links.ErrPurged):
		return status.Errorf(codes.FailedPrecondition, "link %q is purged, so it can't be restored or changed; create a link with another code", name.Code)
	case errors.Is(err, links.ErrDeleted):
		return status.Errorf(codes.FailedPrecondition, "link %q is deleted; restore it first", name.Code)
	case errors.Is(err, links.ErrPastRestore):
		return status.Errorf(codes.FailedPrecondition, "link %q was deleted more than 30 days ago and can't be restored", name.Code)
	case errors.Is(err, links.ErrCounting):
		return status.Error(codes.Unavailable, links.ErrCounting.Error()+"; try again shortly")
	case errors.Is(err, links.ErrContended):
		return status.Error(codes.Aborted, "too many concurrent writes conflicted with this one; try again")
	default:
		return err
	}
}
