package teams

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

// changeMany posts to :batchUpdate or :batchDelete. It takes JSON text, in which null differs from absent.
func (a api) changeMany(t *testing.T, verb, body string) rigtest.Response {
	t.Helper()
	return a.rest.Call(t, http.MethodPost, "/v1/links:"+verb, body)
}

// rowsGot requires a result for each row, with these codes.
func rowsGot(t *testing.T, resp rigtest.Response, want ...codes.Code) []*kurzv1.BatchResult {
	t.Helper()
	results := decode(t, resp, new(kurzv1.BatchUpdateLinksResponse)).GetResults()
	if len(results) != len(want) {
		t.Fatalf("%d results for %d rows", len(results), len(want))
	}
	for i, result := range results {
		equal(t, fmt.Sprintf("row %d (%s)", i, result.GetError().GetMessage()), codes.Code(result.GetError().GetCode()), want[i])
	}
	return results
}

func TestBatchUpdateAndDeleteAnswerEachRow(t *testing.T) {
	onBoth(t, func(t *testing.T, k *kurz) {
		tm := k.newTeam(t)
		full := tm.create(t, &newLink{
			Url: newURL(), Title: "kept", Tags: []string{"Old", "stays"}, Disabled: true, MaxClicks: 5, Metadata: map[string]string{"k": "v"},
			ExpiresAt: timestamppb.New(time.Now().Add(time.Hour)), ForwardQuery: true,
		})
		other, foreign, moved := tm.plainLink(t), k.newTeam(t).plainLink(t), newURL()
		names := strings.NewReplacer("FULL", full.GetCode(), "OTHER", other.GetCode(), "FOREIGN", foreign.GetCode(), "MOVED", moved)
		k.answers(t, other.GetCode(), http.StatusFound, other.GetUrl())

		update := names.Replace(`{"add_tags": ["new"], "removeTags": ["OLD"], "links": [
			{"code": "FULL", "disabled": false, "maxClicks": 0, "expires_at": null, "metadata": {}},
			{"code": "OTHER", "url": "MOVED"}, {"code": "OTHER", "version": "1", "title": "late"}, {"code": "OTHER", "url": ""},
			{"code": "OTHER", "max_clicks": -1}, {"code": "FOREIGN", "title": "mine"}, {"title": "of no link"}]}`)
		for _, verb := range []string{"batchUpdate?workspace_id=" + tm.id, "batchUpdate"} {
			results := rowsGot(t, tm.changeMany(t, verb, update),
				codes.OK, codes.OK, codes.Aborted, codes.InvalidArgument, codes.InvalidArgument, codes.NotFound, codes.InvalidArgument)
			got := results[0].GetLink()
			equal(t, "the version, also after a repeat", got.GetVersion(), 2)
			sameList(t, "tags", got.GetTags(), []string{"stays", "new"})
			equal(t, "fields that the row lacks", got.GetTitle() == "kept" && got.GetForwardQuery(), true)
			equal(t, "cleared fields", !got.GetDisabled() && got.GetMaxClicks() == 0 && got.GetExpiresAt() == nil && len(got.GetMetadata()) == 0, true)
		}
		k.awaitRedirect(t, tm.reload(t, other))
		equal(t, "the destination", tm.reload(t, other).GetUrl(), moved)
		refused(t, tm.changeMany(t, "batchUpdate", names.Replace(`{"links": [{"code": "FULL", "titel": "x"}]}`)), http.StatusBadRequest, "titel")
		refused(t, tm.changeMany(t, "batchUpdate", `{"links": [`+strings.Repeat(`{},`, 1000)+`{}]}`), http.StatusBadRequest, "1000")
		refused(t, tm.changeMany(t, "batchDelete", `{}`), http.StatusBadRequest, "links")

		member := k.newLinkOwner(t, tm, "member")
		both := fmt.Sprintf(`{"links": [{"code": %q}, {"code": %q}]}`, member.plainLink(t).GetCode(), full.GetCode())
		rowsGot(t, member.changeMany(t, "batchUpdate", both), codes.OK, codes.PermissionDenied)
		rowsGot(t, member.changeMany(t, "batchDelete", both), codes.OK, codes.PermissionDenied)
		rowsGot(t, tm.changeMany(t, "batchUpdate", both), codes.FailedPrecondition, codes.OK)

		remove := names.Replace(`{"links": [{"code": "OTHER"}, {"code": "FOREIGN"}, {}, {"code": "OTHER"}]}`)
		results := rowsGot(t, tm.changeMany(t, "batchDelete", remove), codes.OK, codes.NotFound, codes.InvalidArgument, codes.OK)
		equal(t, "the repeated row", toJSON(results[3]), toJSON(results[0]))
		k.awaitGone(t, other)
	})
}

func TestBatchReplyNamesTheLinksThatDoNotFit(t *testing.T) {
	t.Parallel()
	tm := clientsOf(rigtest.Single(t, rig.SingleOptions{})).newTeam(t)
	l := tm.create(t, &newLink{Url: newURL() + "?" + strings.Repeat("x", 20000)})
	row := fmt.Sprintf(`{"code": %q}`, l.GetCode())
	results := rowsGot(t, tm.changeMany(t, "batchUpdate", `{"links": [`+strings.Repeat(row+",", 999)+row+`]}`), make([]codes.Code, 1000)...)
	equal(t, "the first destination", results[0].GetLink().GetUrl(), l.GetUrl())
	equal(t, "the last destination", results[999].GetLink().GetUrl(), "")
	equal(t, "the last short URL", results[999].GetLink().GetShortUrl(), l.GetShortUrl())
}
