package rpc

import (
	"context"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/telemetry"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

const shedRetryAfter = time.Second

// class is a group of methods that share a limit on concurrent calls.
type class struct {
	name string
	// limit normally applies. reducedLimit applies while more important work needs the capacity.
	limit, reducedLimit int64
	running             atomic.Int64
	shed                *atomic.Int64
}

func newClass(name string, limit, reducedLimit int64) *class {
	c := &class{name: name, limit: limit, reducedLimit: reducedLimit}
	label := attribute.String("class", name)
	c.shed = telemetry.Counter("kurz.calls.shed", "Calls refused because too many of their class were under way.", label)
	telemetry.Gauge("kurz.calls.running", "Calls under way, of the classes that can be shed.",
		func() float64 { return float64(c.running.Load()) }, label)
	return c
}

func (c *class) halfFull() bool { return 2*c.running.Load() > c.limit }

// shedder refuses low-priority calls under load. A method without a class, such as a takedown or a
// revocation, is never refused.
type shedder struct {
	imports, exports, stats, batches, creates *class
	byMethod                                  map[string]*class
	// edgeOverloaded is nil if this process has no edge.
	edgeOverloaded func() bool
}

func newShedder() *shedder {
	// The reduced limit still allows 1,000 creates a second that take half a second each.
	s := &shedder{
		imports: newClass("imports", 16, 0),
		exports: newClass("exports", 16, 1),
		stats:   newClass("stats", 128, 8),
		batches: newClass("batches", 64, 4),
		creates: newClass("creates", 2048, 512),
	}
	s.byMethod = map[string]*class{
		kurzv1.TransferService_ImportLinks_FullMethodName:        s.imports,
		kurzv1.TransferService_ExportLinks_FullMethodName:        s.exports,
		kurzv1.AnalyticsService_GetLinkStats_FullMethodName:      s.stats,
		kurzv1.AnalyticsService_GetWorkspaceStats_FullMethodName: s.stats,
		kurzv1.AnalyticsService_ExportStats_FullMethodName:       s.stats,
		kurzv1.AnalyticsService_ListClicks_FullMethodName:        s.stats,
		kurzv1.AnalyticsService_ExportClicks_FullMethodName:      s.exports,
		kurzv1.AnalyticsService_ListMisses_FullMethodName:        s.stats,
		kurzv1.AnalyticsService_ExportMisses_FullMethodName:      s.stats,
		kurzv1.LinkService_BatchCreateLinks_FullMethodName:       s.batches,
		kurzv1.LinkService_BatchUpdateLinks_FullMethodName:       s.batches,
		kurzv1.LinkService_BatchDeleteLinks_FullMethodName:       s.batches,
		kurzv1.LinkService_CreateLink_FullMethodName:             s.creates,

		peerv1.SharedStatsService_GetSharedStats_FullMethodName:    s.stats,
		peerv1.SharedStatsService_ExportSharedStats_FullMethodName: s.stats,
		kurzv1.ConversionService_CreateConversion_FullMethodName:   s.creates,
	}
	return s
}

// enter admits a call or refuses it. If it returns a class, the caller must decrement its running
// count when the call ends.
func (s *shedder) enter(ctx context.Context, method string) (*class, error) {
	if s == nil || s.byMethod[method] == nil {
		return nil, nil
	}
	c := s.byMethod[method]
	if n := c.running.Add(1); n <= c.reducedLimit || n <= c.limit && !s.mustYield(c) {
		return c, nil
	}
	c.running.Add(-1)
	c.shed.Add(1)
	if c == s.stats {
		// Tell gRPC not to retry. Otherwise create and the gateway would repeat the call at once.
		_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "-1")) // If this fails, the call is merely retried.
	}
	return nil, retryable(codes.Unavailable, "the server is busy, and can't accept more "+c.name+" now; try again in a second", shedRetryAfter)
}

// mustYield reports whether c's reduced limit applies. All classes yield to redirects, and imports
// and exports also yield to creates.
func (s *shedder) mustYield(c *class) bool {
	bulk := c == s.imports || c == s.exports
	return s.edgeOverloaded != nil && s.edgeOverloaded() || bulk && (s.creates.halfFull() || s.batches.halfFull())
}
