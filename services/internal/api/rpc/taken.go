package rpc

import (
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const takenByDeletedReason = "TAKEN_BY_DELETED_LINK"

// DeletedLink names a link in the bin. Domain is a host, also for the default domain.
type DeletedLink struct{ Domain, Code string }

// TakenBy returns the ALREADY_EXISTS error for an alias that holder has. Its details name that link.
func TakenBy(holder DeletedLink, message string) error {
	st, err := status.New(codes.AlreadyExists, message).WithDetails(&errdetails.ErrorInfo{
		Domain: "kurz", Reason: takenByDeletedReason, Metadata: map[string]string{"domain": holder.Domain, "code": holder.Code},
	})
	if err != nil {
		return status.Error(codes.AlreadyExists, message)
	}
	return st.Err()
}

// HolderOf returns the link that an error from TakenBy names.
func HolderOf(err error) (holder DeletedLink, ok bool) {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetReason() == takenByDeletedReason {
			return DeletedLink{Domain: info.GetMetadata()["domain"], Code: info.GetMetadata()["code"]}, true
		}
	}
	return DeletedLink{}, false
}
