// Package gateway serves the REST API by calling the gRPC one with the caller's key.
package gateway

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	routes "github.com/kurz-links/kurz/gen/gateway"
	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/gen/openapi"
)

var jsonOut = protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}

// New returns the REST API, as a client of api. proxies are the addresses whose X-Forwarded-For header is
// trusted.
func New(api grpc.ClientConnInterface, bodies *Bodies, proxies []netip.Prefix, log *slog.Logger) (http.Handler, error) {
	errorsOut := newErrorWriter(proxies, log)
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.HTTPBodyMarshaler{Marshaler: &runtime.JSONPb{MarshalOptions: jsonOut}}),
		runtime.SetQueryParameterParser(strictQuery{}),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithMetadata(callMetadata),
		runtime.WithMiddlewares(nameSpan, func(next runtime.HandlerFunc) runtime.HandlerFunc { return prepareCall(bodies, errorsOut, next) }),
		runtime.WithForwardResponseOption(setCreatedStatus),
		runtime.WithErrorHandler(errorsOut.write),
		runtime.WithRoutingErrorHandler(errorsOut.noRoute),
	)
	err := errors.Join(
		routes.RegisterLinkServiceHandlerClient(context.Background(), mux, kurzv1.NewLinkServiceClient(api)),
		routes.RegisterControlServiceHandlerClient(context.Background(), mux, kurzv1.NewControlServiceClient(api)),
		routes.RegisterMemberServiceHandlerClient(context.Background(), mux, kurzv1.NewMemberServiceClient(api)),
		routes.RegisterEventServiceHandlerClient(context.Background(), mux, kurzv1.NewEventServiceClient(api)),
		routes.RegisterTransferServiceHandlerClient(context.Background(), mux, kurzv1.NewTransferServiceClient(api)),
		routes.RegisterAnalyticsServiceHandlerClient(context.Background(), mux, kurzv1.NewAnalyticsServiceClient(api)),
		routes.RegisterReportServiceHandlerClient(context.Background(), mux, kurzv1.NewReportServiceClient(api)),
		routes.RegisterConversionServiceHandlerClient(context.Background(), mux, kurzv1.NewConversionServiceClient(api)),
		clickExport{kurzv1.NewAnalyticsServiceClient(api), errorsOut}.register(mux),
		clickFeed{kurzv1.NewClickServiceClient(api), errorsOut}.register(mux),
	)
	// The gRPC metrics already count these calls, and HTTP metrics would take labels from the Host header.
	traced := otelhttp.NewHandler(mux, "gateway", otelhttp.WithMeterProvider(noop.NewMeterProvider()))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if r.URL.Path == "/openapi.json" && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, openapi.JSON)
			return
		}
		traced.ServeHTTP(w, r)
	}), err
}

// routeOf returns the path pattern that a request matched, as the .proto files write it.
func routeOf(r *http.Request) string {
	pattern, _ := runtime.HTTPPattern(r.Context())
	return strings.ReplaceAll(pattern.String(), "=*", "")
}

func nameSpan(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, params map[string]string) {
		if span := trace.SpanFromContext(r.Context()); span.IsRecording() {
			route := routeOf(r)
			span.SetName(r.Method + " " + route)
			span.SetAttributes(attribute.String("http.route", route))
		}
		next(w, r, params)
	}
}

func setCreatedStatus(ctx context.Context, w http.ResponseWriter, _ proto.Message) error {
	if method, _ := runtime.RPCMethod(ctx); strings.Contains(method, "/Create") {
		w.WriteHeader(http.StatusCreated)
	}
	return nil
}
