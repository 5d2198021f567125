package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	diskFullRetry  = 10 * time.Second
	diskFullReason = "DISK_FULL"
)

// ErrTimedOut is the error for a call that exceeded the server's own timeout. It is retryable, like
// an outage.
var ErrTimedOut = status.Error(codes.Unavailable, "the store or another service did not answer in time; try again")

var errInternal = status.Error(codes.Internal, "the server failed; its log has the cause")

// Invalid returns the INVALID_ARGUMENT error for one field of a request.
func Invalid(field, problem string) error {
	message := field + ": " + problem
	st, err := status.New(codes.InvalidArgument, message).WithDetails(&errdetails.BadRequest{
		FieldViolations: []*errdetails.BadRequest_FieldViolation{{Field: field, Description: problem}},
	})
	if err != nil {
		return status.Error(codes.InvalidArgument, message)
	}
	return st.Err()
}

// NoSuchLink returns the NOT_FOUND error for a code. Another workspace's link gets it too.
func NoSuchLink(code string) error {
	return status.Error(codes.NotFound, fmt.Sprintf("no link has the code %.64q", code))
}

// Exhausted returns the RESOURCE_EXHAUSTED error for a rate or quota, with when to try again.
func Exhausted(message string, retryAfter time.Duration) error {
	return retryable(codes.ResourceExhausted, message, retryAfter)
}

// Unavailable returns the UNAVAILABLE error for an outage that the handler has retried already, and asks gRPC not to
// retry the call. After its last retry gRPC wraps an error, and the message would not reach the user as it is.
func Unavailable(ctx context.Context, message string) error {
	// This fails only outside a call, where nothing retries.
	_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "-1"))
	return status.Error(codes.Unavailable, message)
}

func retryable(code codes.Code, message string, retryAfter time.Duration) error {
	st, err := status.New(code, message).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)})
	if err != nil {
		return status.Error(code, message)
	}
	return st.Err()
}

// RetryDelay returns how long an error asks the caller to wait before a retry, or 0 if it does not
// say.
func RetryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			return max(retry.GetRetryDelay().AsDuration(), 0)
		}
	}
	return 0
}

// AutoRetryDelay is RetryDelay for a client that retries automatically. It returns 0 for a full
// disk, which the user should see at once, because somebody has to free space.
func AutoRetryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetReason() == diskFullReason {
			return 0
		}
	}
	return RetryDelay(err)
}

// StatusOutsideCall returns the status for an error that occurred outside a gRPC call, for example
// in the console.
func StatusOutsideCall(err error) *status.Status {
	st, _ := toStatus(context.Background(), err)
	return st
}

type callLogKey struct{}

// callLog logs the errors of the parts of one call.
type callLog struct {
	log    *slog.Logger
	method string
	once   sync.Once
}

// Status converts err to a status in the same way as a call's own error. It is for a part of a call
// that fails on its own, such as a row of a batch. It logs only the call's first unexpected error.
func Status(ctx context.Context, err error) *status.Status {
	if err == nil {
		return status.New(codes.OK, "")
	}
	st, expected := toStatus(ctx, err)
	if call, ok := ctx.Value(callLogKey{}).(*callLog); ok && !expected {
		call.once.Do(func() { call.log.Error("part of a call failed", "method", call.method, "error", err) })
	}
	return st
}

// toStatus is the one place where an error is converted to what the caller sees. A handler's own
// status is returned unchanged. A wrapped status came from another service, and does not describe
// this request. The text of an unexpected error goes only to the log, because it reveals details of
// the deployment.
func toStatus(ctx context.Context, err error) (st *status.Status, expected bool) {
	if own, ok := err.(interface{ GRPCStatus() *status.Status }); ok {
		return own.GRPCStatus(), true
	}
	peer, fromPeer := status.FromError(err)
	switch {
	case errors.Is(err, panics.ErrRecovered):
		return status.Convert(errInternal), false
	case errors.Is(err, store.ErrIndexing):
		return status.New(codes.Unavailable, store.ErrIndexing.Error()), true
	case errors.Is(context.Cause(ctx), ErrTimedOut):
		return status.Convert(ErrTimedOut), true
	case ctx.Err() != nil:
		// The caller has canceled the call, or its own deadline has passed.
		return status.FromContextError(ctx.Err()), true
	case errors.Is(err, envelope.ErrDamaged), peer.Code() == codes.DataLoss:
		return status.New(codes.DataLoss, "a stored record is damaged; the server's log says which"), false
	case errors.Is(err, envelope.ErrNewer):
		return status.New(codes.Unavailable, "a newer release wrote this record; upgrade this server"), false
	case errors.Is(err, store.ErrDiskFull):
		return diskFull(), true
	case fromPeer && peer.Code() != codes.Internal:
		return status.New(codes.Unavailable, "the create service, which this call needs, did not answer; try again"), false
	case isOutage(err):
		return status.New(codes.Unavailable, "the store did not answer; try again, and see the server's log for the cause"), false
	default:
		return status.Convert(errInternal), false
	}
}

func diskFull() *status.Status {
	st := status.New(codes.Unavailable, "the server's disk is nearly full, so nothing can be changed; redirects go on, and writes resume when there is room")
	detailed, err := st.WithDetails(
		&errdetails.RetryInfo{RetryDelay: durationpb.New(diskFullRetry)}, &errdetails.ErrorInfo{Domain: "kurz", Reason: diskFullReason})
	if err != nil {
		return st
	}
	return detailed
}
