package rpc

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"github.com/kurz-links/kurz/internal/longcalls"
)

// pingEvery is the shortest keepalive that grpc-go allows.
const pingEvery = 10 * time.Second

// serviceConfig balances calls over instances, gives each a deadline, and retries only those that
// are safe to repeat. A user's call gets 2 seconds more than the server allows it, so that the
// server's own timeout error has time to arrive.
var serviceConfig = `{
  "loadBalancingConfig": [{"round_robin": {}}],
  "methodConfig": [
    {
      "name": [{"service": "kurz.v1.LinkService"}, {"service": "kurz.v1.ControlService"}, {"service": "kurz.v1.EventService"}, {"service": "kurz.v1.MemberService"}, {"service": "kurz.v1.ReportService"}],
      "timeout": "10s"
    },
    {
      "name": [` + longCallNames() + `],
      "timeout": "62s"
    },
    {
      "name": [{"service": "kurz.peer.v1.ImportedClicksService"}],
      "timeout": "3s"
    },
    {
      "name": [{"service": "kurz.peer.v1.PeerService", "method": "ClaimClick"}],
      "timeout": "2s",
      "retryPolicy": ` + retryPolicy + `
    },
    {
      "name": [
        {"service": "kurz.v1.AnalyticsService"},
        {"service": "kurz.v1.ConversionService"},
        {"service": "kurz.peer.v1.CountsService"},
        {"service": "kurz.peer.v1.SharedStatsService"},
        {"service": "kurz.peer.v1.RegionService"},
        {"service": "kurz.peer.v1.PathService"},
        {"service": "kurz.peer.v1.PeerService", "method": "ChooseLinks"}
      ],
      "timeout": "10s",
      "retryPolicy": ` + retryPolicy + `
    },
    {
      "name": [
        {"service": "kurz.peer.v1.PeerService", "method": "CheckKey"},
        {"service": "kurz.peer.v1.PeerService", "method": "ListDomainNames"},
        {"service": "kurz.peer.v1.PeerService", "method": "FindOwner"}
      ],
      "timeout": "3s",
      "retryPolicy": ` + retryPolicy + `
    }
  ],
  "retryThrottling": {"maxTokens": 100, "tokenRatio": 0.1}
}`

const retryPolicy = `{"maxAttempts": 3, "initialBackoff": "0.1s", "maxBackoff": "0.5s", "backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE"]}`

func longCallNames() string {
	var names []string
	for _, fullName := range longcalls.Methods {
		service, method, _ := strings.Cut(strings.TrimPrefix(fullName, "/"), "/")
		names = append(names, fmt.Sprintf(`{"service": %q, "method": %q}`, service, method))
	}
	return strings.Join(names, ", ")
}

func dialOptions(transport credentials.TransportCredentials, serviceKey string) []grpc.DialOption {
	// The service key is sent with internal calls only, never with a call made for a user.
	addServiceKey := func(ctx context.Context, method string) context.Context {
		if serviceKey == "" || !strings.HasPrefix(method, peerPrefix) {
			return ctx
		}
		return metadata.AppendToOutgoingContext(ctx, serviceKeyMetadata, serviceKey)
	}
	return []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithNoProxy(),
		// The response to a batch repeats its rows, and percent-encoding can triple the size of a
		// URL.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(4 * MaxRequestBytes)),
		grpc.WithStatsHandler(otelgrpc.NewClientHandler(otelgrpc.WithFilter(traced))),
		// Reconnect to a restarted instance within a fraction of a second, so that edits still
		// reach the edges within the promised time.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 250 * time.Millisecond},
			MinConnectTimeout: 3 * time.Second,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingEvery, Timeout: 5 * time.Second, PermitWithoutStream: true}),
		grpc.WithUnaryInterceptor(func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn,
			invoke grpc.UnaryInvoker, options ...grpc.CallOption,
		) error {
			return invoke(addServiceKey(ctx, method), method, request, reply, conn, options...)
		}),
		grpc.WithStreamInterceptor(func(ctx context.Context, stream *grpc.StreamDesc, conn *grpc.ClientConn, method string,
			open grpc.Streamer, options ...grpc.CallOption,
		) (grpc.ClientStream, error) {
			return open(addServiceKey(ctx, method), stream, conn, method, options...)
		}),
	}
}
