package create

import (
	"context"

	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

// ForwardAnalytics makes server forward stats calls and conversions to analytics, so that the CLI and other
// clients need only one address. It does the same for the edges' reports of unknown paths.
func ForwardAnalytics(server grpc.ServiceRegistrar, analytics grpc.ClientConnInterface) {
	kurzv1.RegisterAnalyticsServiceServer(server, &forwarder{analytics: kurzv1.NewAnalyticsServiceClient(analytics)})
	kurzv1.RegisterConversionServiceServer(server, &conversionForwarder{analytics: kurzv1.NewConversionServiceClient(analytics)})
	peerv1.RegisterMissServiceServer(server, &missForwarder{analytics: peerv1.NewMissServiceClient(analytics)})
}

type conversionForwarder struct {
	kurzv1.UnimplementedConversionServiceServer
	rpc.Forwarding

	analytics kurzv1.ConversionServiceClient
}

func (f *conversionForwarder) CreateConversion(ctx context.Context, req *kurzv1.CreateConversionRequest) (*kurzv1.Conversion, error) {
	return f.analytics.CreateConversion(rpc.ForwardKey(ctx), req)
}

type forwarder struct {
	kurzv1.UnimplementedAnalyticsServiceServer
	rpc.Forwarding

	analytics kurzv1.AnalyticsServiceClient
}

func (f *forwarder) GetLinkStats(ctx context.Context, req *kurzv1.GetLinkStatsRequest) (*kurzv1.Stats, error) {
	return f.analytics.GetLinkStats(rpc.ForwardKey(ctx), req)
}

func (f *forwarder) GetWorkspaceStats(ctx context.Context, req *kurzv1.GetWorkspaceStatsRequest) (*kurzv1.Stats, error) {
	return f.analytics.GetWorkspaceStats(rpc.ForwardKey(ctx), req)
}

func (f *forwarder) ExportStats(ctx context.Context, req *kurzv1.ExportStatsRequest) (*httpbody.HttpBody, error) {
	return f.analytics.ExportStats(rpc.ForwardKey(ctx), req)
}

func (f *forwarder) ListClicks(ctx context.Context, req *kurzv1.ListClicksRequest) (*kurzv1.ListClicksResponse, error) {
	return f.analytics.ListClicks(rpc.ForwardKey(ctx), req)
}

func (f *forwarder) ExportClicks(ctx context.Context, req *kurzv1.ExportClicksRequest) (*httpbody.HttpBody, error) {
	return f.analytics.ExportClicks(rpc.ForwardKey(ctx), req)
}

func (f *forwarder) ListMisses(ctx context.Context, req *kurzv1.ListMissesRequest) (*kurzv1.ListMissesResponse, error) {
	return f.analytics.ListMisses(rpc.ForwardKey(ctx), req)
}

func (f *forwarder) ExportMisses(ctx context.Context, req *kurzv1.ExportMissesRequest) (*httpbody.HttpBody, error) {
	return f.analytics.ExportMisses(rpc.ForwardKey(ctx), req)
}
