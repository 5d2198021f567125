package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/admission"
)

// lastCall answers every call with an empty reply, and keeps the request.
type lastCall struct {
	grpc.ClientConnInterface
	request proto.Message
}

func (c *lastCall) Invoke(_ context.Context, _ string, request, _ any, _ ...grpc.CallOption) error {
	c.request = request.(proto.Message)
	return nil
}

func TestNoPostIgnoresItsQuery(t *testing.T) {
	for _, c := range []struct {
		target, body string
		// want is nil for a request that is refused with says.
		want proto.Message
		says string
	}{
		{"/v1/links/a:block?domain=go.example", `{"reason": "r"}`, &kurzv1.BlockLinkRequest{Code: "a", Domain: "go.example", Reason: "r"}, ""},
		{"/v1/links/a:block?domain=", `{"domain": "go.example"}`, &kurzv1.BlockLinkRequest{Code: "a", Domain: "go.example"}, ""},
		{"/v1/links/a:unblock?domain=go.example", "", &kurzv1.UnblockLinkRequest{Code: "a", Domain: "go.example"}, ""},
		{"/v1/links/a:restore?domain=go.example", "", &kurzv1.RestoreLinkRequest{Code: "a", Domain: "go.example"}, ""},
		{"/v1/links/a:purge?domain=go.example&workspace_id=w", "", &kurzv1.PurgeLinkRequest{Code: "a", Domain: "go.example", WorkspaceId: "w"}, ""},
		{"/v1/links/a:purge", `{"domain": "go.example"}`, &kurzv1.PurgeLinkRequest{Code: "a", Domain: "go.example"}, ""},
		{"/v1/links/a:purge", `{"dry_run": true}`, nil, "dry_run"},
		{"/v1/links/a:block?domain=go.example", `{"domain": "other.example"}`, nil, "given twice"},
		{"/v1/links/a:block?domain=go.example", `{"raeson": "r"}`, nil, "raeson"},
		{"/v1/links/a:block?domain=%ff", "", nil, "UTF-8"},
		{"/v1/links/a:block?reason=r", "", nil, "unknown query parameter"},
		{"/v1/links?domain=go.example", `{"url": "example.com"}`, nil, "unknown query parameter"},
		{"/v1/links:import?dry_run=true", `{"links": [{"url": "example.com"}]}`, nil, "dry_run"},
		{"/v1/keys?workspace_id=other", `{"scopes": ["links:read"]}`, &kurzv1.CreateKeyRequest{WorkspaceId: "other", Scopes: []string{"links:read"}}, ""},
		{"/v1/keys?workspace_id=other", `{"workspace_id": "own"}`, nil, "given twice"},
		{"/v1/workspaces?workspace_id=other", `{"name": "n"}`, nil, "workspace_id"},
	} {
		api := &lastCall{}
		rest, err := New(api, NewBodies(oneKey("key"), admission.NewBudget()), nil, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		r, w := httptest.NewRequest(http.MethodPost, c.target, strings.NewReader(c.body)), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer key")
		rest.ServeHTTP(w, r)
		if !proto.Equal(api.request, c.want) || c.want == nil && (w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), c.says)) {
			t.Errorf("%s with %s called with {%v}, and got %d %.200s", c.target, c.body, api.request, w.Code, w.Body)
		}
	}
}
