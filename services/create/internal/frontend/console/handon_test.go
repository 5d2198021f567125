package console

import (
	"context"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// slowHandOn has the members "me" and "heir", and takes three slow calls to hand on links.
type slowHandOn struct {
	grpc.ClientConnInterface
	calls []string
	now   time.Time
}

func (a *slowHandOn) Invoke(_ context.Context, _ string, request, reply any, _ ...grpc.CallOption) error {
	switch reply := reply.(type) {
	case *kurzv1.Caller:
		reply.Admin, reply.UserId = true, "me"
	case *kurzv1.ListMembersResponse:
		reply.Members = []*kurzv1.Member{{UserId: "me", Role: "admin"}, {UserId: "heir", Role: "admin"}}
	case *kurzv1.Member:
		a.calls = append(a.calls, "remove")
	case *kurzv1.HandOnLinksResponse:
		req := request.(*kurzv1.HandOnLinksRequest)
		a.calls = append(a.calls, req.GetToOwnerId()+req.GetPageToken())
		if reply.Changed = 700; len(req.GetPageToken()) < 2 {
			reply.NextPageToken = req.GetPageToken() + "+"
		}
		a.now = a.now.Add(6 * time.Second)
	}
	return nil
}

func TestLeavingGoesOnUntilAllLinksAreHandedOn(t *testing.T) {
	api := &slowHandOn{now: time.Now()}
	u := signIn(t, Options{API: api, Control: openDocuments(t), Now: func() time.Time { return api.now }})
	resumeForm := regexp.MustCompile(`(?s)action="([^"]*)" data-continue(.*?)</form>`)

	next := u.post("/settings/member?id=me&change=remove", url.Values{"csrf": {u.csrf}, "heir": {"heir"}}).Header().Get("Location")
	for _, soFar := range []string{"700 so far", "1,400 so far"} {
		match := resumeForm.FindStringSubmatch(u.get(next).Body.String())
		if match == nil || !strings.Contains(match[2], soFar) {
			t.Fatalf("the page at %q has the form %q, want one that says %q", next, match, soFar)
		}
		next = u.post(html.UnescapeString(match[1]), hiddenFields(match[2])).Header().Get("Location")
	}
	if want := []string{"heir", "heir+", "heir++", "remove"}; !slices.Equal(api.calls, want) || next != "/" {
		t.Errorf("the calls were %q and the last page %q, want %q", api.calls, next, want)
	}
}
