package client

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

const idempotencyMetadata = "idempotency-key"

// keyedCalls are safe to repeat only under an idempotency key.
var keyedCalls = []string{kurzv1.LinkService_CreateLink_FullMethodName, kurzv1.LinkService_BatchCreateLinks_FullMethodName}

// requestIDCalls are safe to repeat only if their request has a request_id.
var requestIDCalls = []string{
	kurzv1.ControlService_CreateKey_FullMethodName, kurzv1.MemberService_CreateInvitation_FullMethodName, kurzv1.ReportService_CreateReport_FullMethodName,
}

func hasRequestID(request any) bool {
	r, ok := request.(interface{ GetRequestId() string })
	return ok && r.GetRequestId() != ""
}

func hasIdempotencyKey(ctx context.Context) bool {
	md, _ := metadata.FromOutgoingContext(ctx)
	return strings.Join(md[idempotencyMetadata], "") != ""
}

// idempotent gives ctx an idempotency key, unless it has one.
func idempotent(ctx context.Context) context.Context {
	if hasIdempotencyKey(ctx) {
		return ctx
	}
	return WithIdempotencyKey(ctx, rand.Text())
}

// WithIdempotencyKey returns a context under which repeating a create returns the same link, for 24
// hours. The key is up to 255 printable ASCII characters. It replaces any key that ctx has, and an
// empty key means none.
func WithIdempotencyKey(ctx context.Context, key string) context.Context {
	md, ok := metadata.FromOutgoingContext(ctx)
	if !ok {
		md = metadata.MD{}
	}
	md.Set(idempotencyMetadata, key)
	return metadata.NewOutgoingContext(ctx, md)
}

func noRetryWithoutKey(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if slices.Contains(keyedCalls, method) && !hasIdempotencyKey(ctx) || slices.Contains(requestIDCalls, method) && !hasRequestID(request) {
		// gRPC retries only requests that it has buffered, so a buffer of 0 turns retries off.
		options = append(slices.Clip(options), grpc.MaxRetryRPCBufferSize(0))
	}
	return invoke(ctx, method, request, reply, conn, options...)
}
