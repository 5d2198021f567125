// Package client calls a kurz server over gRPC.
//
// It sends the key with each call, and retries the calls that are safe to repeat. Unless its
// context has an earlier deadline, a call times out after 30 seconds. Batches, imports, exports,
// purges and changes to a workspace time out after 90 seconds, and streams never do. Errors are gRPC
// statuses: use status.Code.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"iter"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// gRPC's defaults are too low for a batch. It would not retry a request of over 256 KiB, or accept
// a response of over 4 MiB.
const (
	maxRetriedBytes  = 8 << 20
	maxResponseBytes = 64 << 20
)

// Options says how to reach a server.
type Options struct {
	// Key is the API key.
	Key string
	// TLS, if not nil, encrypts the connection. Without it the key travels in the clear.
	TLS *tls.Config
}

// Client provides every call of the API. It is safe for concurrent use.
//
// When the services run as separate processes, the create service answers all calls except Resolve,
// which needs a client for the address of the redirect service.
//
// A create that is called through the field LinkServiceClient gets no automatic idempotency key.
// That saves the server a write, but a create without a key is not retried.
type Client struct {
	kurzv1.LinkServiceClient
	kurzv1.ControlServiceClient
	kurzv1.MemberServiceClient
	kurzv1.EventServiceClient
	kurzv1.TransferServiceClient
	kurzv1.AnalyticsServiceClient
	kurzv1.ConversionServiceClient
	kurzv1.ReportServiceClient
	kurzv1.ClickServiceClient
	kurzv1.RedirectServiceClient
	kurzv1.BackupServiceClient

	conn *grpc.ClientConn
}

// New returns a client for the gRPC address host:port. It connects on the first call.
func New(address string, options Options) (*Client, error) {
	if options.Key == "" {
		return nil, errors.New("kurz client: Options.Key is empty")
	}
	transport := insecure.NewCredentials()
	if options.TLS != nil {
		transport = credentials.NewTLS(options.TLS)
	}
	conn, err := grpc.NewClient(address,
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(bearer(options.Key)),
		grpc.WithDefaultCallOptions(grpc.MaxRetryRPCBufferSize(maxRetriedBytes), grpc.MaxCallRecvMsgSize(maxResponseBytes)),
		grpc.WithUnaryInterceptor(noRetryWithoutKey),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(serviceConfig()))
	if err != nil {
		return nil, fmt.Errorf("kurz client: %w", err)
	}
	return &Client{
		ConversionServiceClient: kurzv1.NewConversionServiceClient(conn),
		LinkServiceClient:       kurzv1.NewLinkServiceClient(conn),
		ControlServiceClient:    kurzv1.NewControlServiceClient(conn),
		MemberServiceClient:     kurzv1.NewMemberServiceClient(conn),
		EventServiceClient:      kurzv1.NewEventServiceClient(conn),
		AnalyticsServiceClient:  kurzv1.NewAnalyticsServiceClient(conn),
		TransferServiceClient:   kurzv1.NewTransferServiceClient(conn),
		ReportServiceClient:     kurzv1.NewReportServiceClient(conn),
		ClickServiceClient:      kurzv1.NewClickServiceClient(conn),
		RedirectServiceClient:   kurzv1.NewRedirectServiceClient(conn),
		BackupServiceClient:     kurzv1.NewBackupServiceClient(conn),
		conn:                    conn,
	}, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.conn.Close() }

// Shorten creates a link to url, with a generated code.
func (c *Client) Shorten(ctx context.Context, url string) (*kurzv1.Link, error) {
	return c.CreateLink(ctx, &kurzv1.CreateLinkRequest{Url: url})
}

// CreateLink creates a link. The client's own retries never make a second one.
func (c *Client) CreateLink(ctx context.Context, req *kurzv1.CreateLinkRequest, options ...grpc.CallOption) (*kurzv1.Link, error) {
	return c.LinkServiceClient.CreateLink(idempotent(ctx), req, options...)
}

// BatchCreateLinks creates up to 1,000 links, with a result for each. The client's own
// retries never make a link twice.
func (c *Client) BatchCreateLinks(ctx context.Context, req *kurzv1.BatchCreateLinksRequest, options ...grpc.CallOption) (*kurzv1.BatchCreateLinksResponse, error) {
	return c.LinkServiceClient.BatchCreateLinks(idempotent(ctx), req, options...)
}

// Links yields the links that req selects, newest first, and fetches further pages as needed. req
// may be nil. It stops after an error.
func (c *Client) Links(ctx context.Context, req *kurzv1.ListLinksRequest) iter.Seq2[*kurzv1.Link, error] {
	return func(yield func(*kurzv1.Link, error) bool) {
		next := &kurzv1.ListLinksRequest{}
		proto.Merge(next, req)
		for {
			page, err := c.ListLinks(ctx, next)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, l := range page.GetLinks() {
				if !yield(l, nil) {
					return
				}
			}
			next.PageToken = page.GetNextPageToken()
			if next.PageToken == "" {
				return
			}
		}
	}
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	name := "authorization"
	if strings.ContainsFunc(string(b), func(r rune) bool { return r < ' ' || r > '~' }) {
		name += "-bin" // Other metadata must be printable ASCII.
	}
	return map[string]string{name: "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
