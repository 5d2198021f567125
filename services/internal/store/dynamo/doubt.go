package dynamo

import (
	"context"
	"errors"
	"net/http"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go/middleware"

	"github.com/kurz-links/kurz/services/internal/store"
)

var errOvertaken = store.Unavailable("a write got no answer and the link has changed since, so whether it took effect is unknown")

type doubtKey struct{}

// withDoubt returns a flag that is set once an attempt of a call under ctx has failed in a way
// that does not rule out its effect. The calls must not be concurrent.
func withDoubt(ctx context.Context) (context.Context, *bool) {
	doubt := new(bool)
	return context.WithValue(ctx, doubtKey{}, doubt), doubt
}

// registerDoubt puts its step after the SDK's retries, where it sees each attempt.
func registerDoubt(stack *middleware.Stack) error {
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("kurz.doubt", func(
		ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
	) (middleware.FinalizeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleFinalize(ctx, in)
		if doubt, asked := ctx.Value(doubtKey{}).(*bool); asked && err != nil {
			reply, answered := errors.AsType[*awshttp.ResponseError](err)
			*doubt = *doubt || !answered || reply.HTTPStatusCode() != http.StatusBadRequest
		}
		return out, metadata, err
	}), middleware.After)
}
