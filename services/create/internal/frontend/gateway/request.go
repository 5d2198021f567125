package gateway

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/metadata"

	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// IdempotencyMetadata is the gRPC name of the Idempotency-Key header.
const IdempotencyMetadata = "idempotency-key"

type headersKey struct{}

// callHeaders holds the only headers of a request that its gRPC call uses.
type callHeaders struct {
	metadata     metadata.MD
	forwardedFor []string
}

func headersOf(ctx context.Context) callHeaders {
	h, _ := ctx.Value(headersKey{}).(callHeaders)
	return h
}

// prepareCall checks a request's headers and reads its body. It refuses what can't become a gRPC call, before
// the body is parsed.
func prepareCall(bodies *Bodies, errorsOut *errorWriter, next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, params map[string]string) {
		h := callHeaders{
			metadata:     metadata.Pairs(rpc.BinaryKeyMetadata, r.Header.Get("Authorization")),
			forwardedFor: r.Header.Values("X-Forwarded-For"),
		}
		h.metadata.Set(IdempotencyMetadata, r.Header.Values("Idempotency-Key")...)
		r = r.WithContext(context.WithValue(r.Context(), headersKey{}, h))

		var body []byte
		err := checkHeaders(r, params)
		if err == nil {
			var release func()
			route := bodyRoutes()[r.Method+" "+routeOf(r)]
			if body, release, err = bodies.ReadJSON(w, r, route.request, route.field); err == nil {
				defer release()
			}
		}
		if err == nil {
			body, err = withRowMasks(r, body)
		}
		if err == nil {
			body, err = withQuery(r, body)
		}
		if err != nil {
			errorsOut.write(r.Context(), nil, nil, w, r, err)
			return
		}
		// grpc-gateway would forward some headers as text metadata, and fail the call if they had other bytes.
		r.Header, r.Body = http.Header{}, io.NopCloser(bytes.NewReader(body))
		next(w, r, params)
	}
}

func checkHeaders(r *http.Request, params map[string]string) error {
	if scheme, _, _ := strings.Cut(r.Header.Get("Authorization"), " "); !strings.EqualFold(scheme, "Bearer") {
		return rpc.ErrNoKey
	}
	for _, key := range r.Header.Values("Idempotency-Key") {
		if strings.ContainsFunc(key, func(c rune) bool { return c < ' ' || c > '~' }) {
			return rpc.Invalid("Idempotency-Key", "must be printable ASCII, such as a UUID")
		}
	}
	for name, value := range params {
		if !utf8.ValidString(value) {
			return rpc.Invalid(name, "is not UTF-8")
		}
	}
	return nil
}

func callMetadata(ctx context.Context, _ *http.Request) metadata.MD { return headersOf(ctx).metadata }
