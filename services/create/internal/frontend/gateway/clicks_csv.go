package gateway

import (
	"net/http"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/metadata"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/transfer/importer"
)

// partTimeout is how long a part of an export may take to be fetched and sent. It replaces the server's timeouts.
const partTimeout = 2 * time.Minute

// clickExport serves all the parts of ExportClicks as one response.
type clickExport struct {
	client kurzv1.AnalyticsServiceClient
	errors *errorWriter
}

// register must come after the generated route, which it then overrides.
func (e clickExport) register(mux *runtime.ServeMux) error {
	return mux.HandlePath(http.MethodGet, "/v1/click-history.csv", e.serve)
}

func (e clickExport) serve(w http.ResponseWriter, r *http.Request, _ map[string]string) {
	ctx, req, begun := r.Context(), &kurzv1.ExportClicksRequest{}, false
	err := parseQuery(r, req)
	if err == nil {
		err = importer.ExportClicks(metadata.NewOutgoingContext(ctx, headersOf(ctx).metadata), e.client, req, func(part importer.ClicksPart) error {
			if !begun {
				begun = true
				w.Header().Set("Content-Type", part.GetContentType())
				w.Header()["Kurz-Note"] = part.Notes
			}
			// A broken connection fails the write too.
			control, deadline := http.NewResponseController(w), time.Now().Add(partTimeout)
			_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
			_, err := w.Write(part.GetData())
			return err
		})
	}
	switch {
	case err == nil:
	case begun:
		// Breaking the connection is the only way left to say that the file is incomplete.
		panic(http.ErrAbortHandler)
	default:
		e.errors.write(ctx, nil, nil, w, r, err)
	}
}
