package rpc

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/ratelimit"
)

// Forwarding is embedded in a service that only forwards its calls, using ForwardKey. Such calls
// are charged to the rate limits by the service that answers them, and not here.
type Forwarding struct{}

func (Forwarding) forwards() {}

// charge applies the rate limits to a user's call.
func (c *chain) charge(ctx context.Context, method string, server, request any) error {
	_, byUser := policies[method]
	_, forwarded := server.(interface{ forwards() })
	if !byUser || forwarded {
		return nil
	}
	caller := auth.CallerFromContext(ctx)
	return Charge(ctx, c.rates, costOf(caller, request))
}

// Charge counts a cost against the caller's rates, and returns the call's error if one is exceeded. A handler
// calls it for a cost that the request alone does not show. rates may be nil.
func Charge(ctx context.Context, rates *ratelimit.Limiter, cost ratelimit.Cost) error {
	if rates == nil {
		return nil
	}
	err := rates.Take(ctx, auth.CallerFromContext(ctx), cost)
	refusal, ok := errors.AsType[*ratelimit.ExceededError](err)
	switch {
	case !ok:
		return err
	case refusal.RetryAfter == 0:
		return status.Error(codes.ResourceExhausted, refusal.Error())
	default:
		return Exhausted(refusal.Error(), refusal.RetryAfter)
	}
}

func costOf(caller auth.Caller, request any) ratelimit.Cost {
	var rows []*kurzv1.CreateLinkRequest
	switch r := request.(type) {
	case *kurzv1.CreateLinkRequest:
		rows = append(rows, r)
	case *kurzv1.BatchCreateLinksRequest:
		rows = r.GetLinks()
	case *kurzv1.BatchUpdateLinksRequest:
		return ratelimit.Cost{Calls: len(r.GetLinks())}
	case *kurzv1.BatchDeleteLinksRequest:
		return ratelimit.Cost{Calls: len(r.GetLinks())}
	case *kurzv1.ImportLinksRequest:
		cost := costOfImport(caller, r.GetLinks())
		if r.GetUpdate() {
			cost.Aliases = 0 // The handler charges for the codes that turn out to be new.
		}
		cost.DryRun = r.GetDryRun()
		if !cost.DryRun {
			cost.Links = len(r.GetLinks())
		}
		return cost
	}
	cost := ratelimit.Cost{Calls: max(len(rows), 1), Links: len(rows)}
	for _, row := range rows {
		if row.GetAlias() != "" {
			cost.Aliases++
		}
	}
	return cost
}

// costOfImport exempts a workspace admin from the alias rate, which would make a migration take
// days.
func costOfImport(caller auth.Caller, rows []*kurzv1.PortableLink) ratelimit.Cost {
	cost := ratelimit.Cost{Calls: len(rows)}
	for _, row := range rows {
		if row.GetCode() != "" && !caller.Has(auth.WorkspaceAdmin) {
			cost.Aliases++
		}
	}
	return cost
}
