package analytics

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/analytics/internal/regions"
)

// readRaw answers a question that has a filter, from the raw clicks.
func (s *statsServer) readRaw(context.Context, *regions.Reader, question) (foundClicks, error) {
	return foundClicks{}, status.Error(codes.Unimplemented, "clicks can't be filtered yet")
}
