package teams

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

func TestWebRiskTakesDownALink(t *testing.T) {
	t.Parallel()
	webRisk := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case r.URL.Path != "/v1/uris:search" || query.Get("key") != scannerKey:
			w.WriteHeader(http.StatusBadRequest)
		case strings.Contains(query.Get("uri"), unsafeHost):
			fmt.Fprint(w, `{"threat": {"threatTypes": ["SOCIAL_ENGINEERING"], "expireTime": "2099-01-01T00:00:00.045123456Z"}}`)
		default:
			fmt.Fprint(w, "{}")
		}
	}))
	t.Cleanup(webRisk.Close)
	k := clientsOf(rigtest.Single(t, rig.SingleOptions{
		BaseURL: baseURL, Args: []string{"--web-risk-url=" + webRisk.URL, "--web-risk-key=" + scannerKey},
	}))
	tm := k.newTeam(t)
	safe, unsafe := tm.plainLink(t), tm.create(t, &newLink{Url: "https://" + unsafeHost + "/login"})
	contains(t, "block_reason", tm.awaitBlocked(t, unsafe).GetBlockReason(), "suspected SOCIAL_ENGINEERING (advisory provided by Google)")
	k.awaitGone(t, unsafe)
	k.answers(t, safe.GetCode(), http.StatusFound, safe.GetUrl())
}
