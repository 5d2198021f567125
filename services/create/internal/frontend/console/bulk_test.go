package console

import (
	"context"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// slowLinks has links whose codes are the numbers below len(deleted). Each call takes half a second, and a list
// looks at no more than 200 links.
type slowLinks struct {
	grpc.ClientConnInterface
	deleted []bool
	now     time.Time
	// failCall and failRow inject errors into a batch.
	failCall func(rows int) error
	failRow  func(code int) error
}

func newSlowLinks(t *testing.T, n int) (*slowLinks, user) {
	api := &slowLinks{
		deleted: make([]bool, n), now: time.Now(), failCall: func(int) error { return nil }, failRow: func(int) error { return nil },
	}
	return api, signIn(t, Options{API: api, Control: openDocuments(t), Now: func() time.Time { return api.now }})
}

func (a *slowLinks) Invoke(_ context.Context, _ string, request, reply any, _ ...grpc.CallOption) error {
	switch reply := reply.(type) {
	case *kurzv1.Caller:
		reply.Admin = true
	case *kurzv1.Link:
		return rpc.NoSuchLink("")
	case *kurzv1.ListLinksResponse:
		a.now = a.now.Add(time.Second / 2)
		req := request.(*kurzv1.ListLinksRequest)
		at, _ := strconv.Atoi(req.GetPageToken())
		for end := min(at+200, len(a.deleted)); at < end && len(reply.Links) < int(req.GetPageSize()); at++ {
			if code := strconv.Itoa(at); !a.deleted[at] && strings.Contains(code, req.GetQuery()) {
				reply.Links = append(reply.Links, &kurzv1.Link{Domain: "go.example", Code: code, State: kurzv1.LinkState_LINK_STATE_ACTIVE})
			}
		}
		if at < len(a.deleted) {
			reply.NextPageToken = strconv.Itoa(at)
		}
	case *kurzv1.BatchDeleteLinksResponse:
		a.now = a.now.Add(time.Second / 2)
		rows := request.(*kurzv1.BatchDeleteLinksRequest).GetLinks()
		if err := a.failCall(len(rows)); err != nil {
			return err
		}
		for _, row := range rows {
			code, _ := strconv.Atoi(row.GetCode())
			result := &kurzv1.BatchResult{}
			if err := a.failRow(code); err != nil {
				result.Result = &kurzv1.BatchResult_Error{Error: status.Convert(err).Proto()}
			} else {
				a.deleted[code] = true
			}
			reply.Results = append(reply.Results, result)
		}
	}
	return nil
}

func (a *slowLinks) remaining() (n int) {
	for _, deleted := range a.deleted {
		if !deleted {
			n++
		}
	}
	return n
}

func hasAll(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			_, content, _ := strings.Cut(page, "<main")
			t.Fatalf("the page lacks %q: %.3000s", part, content)
		}
	}
}

func (u user) deleteAll() string {
	return u.post("/bulk", url.Values{"csrf": {u.csrf}, "do": {"delete"}, "all": {"on"}}).Body.String()
}

func (u user) nextStep(page string) string { return u.post("/bulk", hiddenFields(page)).Body.String() }

// finish sends a job's form until the job is done, and returns all the pages.
func (u user) finish(t *testing.T, page string) (pages []string) {
	t.Helper()
	for !strings.Contains(page, `data-stage="finished"`) {
		if len(pages) == 100 {
			t.Fatalf("the job does not end: %s", page)
		}
		page = u.nextStep(page)
		pages = append(pages, page)
	}
	return pages
}

func TestASearchGoesOnThroughEmptyPages(t *testing.T) {
	_, u := newSlowLinks(t, 5000)
	hasAll(t, u.get("/?q=2222").Body.String(), "Actions for go.example/2222")
	hasAll(t, u.get("/?q=4444").Body.String(), `href="/?page=2400&amp;q=4444">Search on`)
}

func TestALongJobSkipsNoLinkAndNamesTheRefusedOnes(t *testing.T) {
	api, u := newSlowLinks(t, 2000)
	api.failRow = func(code int) error {
		if code%3 == 0 {
			return status.Errorf(codes.PermissionDenied, "<%d> is not yours", code)
		}
		return nil
	}
	question := u.deleteAll()
	hasAll(t, question, "at least 800 links")
	if api.remaining() != 2000 {
		t.Fatal("links were deleted before the user confirmed")
	}
	pages := u.finish(t, question)
	hasAll(t, pages[0], "Moved 266 links to the bin so far", `data-wait="0"`)
	hasAll(t, pages[len(pages)-1], "Moved 1,333 links to the bin.", "667 links could not be changed", "&lt;0&gt; is not yours", "And 167 more")
	if api.remaining() != 667 {
		t.Errorf("%d links are left, want 667", api.remaining())
	}
}

func TestAJobOutlastsLimitsAndFailures(t *testing.T) {
	api, u := newSlowLinks(t, 600)
	calls, failed := 0, false
	api.failCall = func(rows int) error {
		if rows > 130 {
			return status.Error(codes.ResourceExhausted, "this batch can never fit")
		}
		if calls++; calls == 2 {
			return rpc.Exhausted("too many calls", 7*time.Second)
		}
		return nil
	}
	api.failRow = func(code int) error {
		switch {
		case code == 1:
			return rpc.Exhausted("the quota is full", time.Hour)
		case code == 450 && !failed:
			failed = true
			return status.Error(codes.Unavailable, "the store is down")
		}
		return nil
	}
	pages := u.finish(t, u.deleteAll())
	hasAll(t, strings.Join(pages, ""), `data-wait="7"`, `role="alert">The store is down.`)
	hasAll(t, pages[len(pages)-1], "Moved 599 links to the bin.", "1 link could not be changed", "The quota is full.")
}

func TestAnInterruptedJobGoesOnFromItsAddress(t *testing.T) {
	api, u := newSlowLinks(t, 1000)
	calls := 0
	api.failCall = func(int) error {
		if calls++; calls == 3 {
			return status.Error(codes.Unavailable, "the store is down")
		}
		return nil
	}
	failed := u.nextStep(u.nextStep(u.deleteAll()))
	address := regexp.MustCompile(`data-resume-href="([^"]*)"`).FindStringSubmatch(failed)[1]
	paused := u.get(html.UnescapeString(address))
	if body := paused.Body.String(); paused.Code != http.StatusOK || strings.Contains(body, "data-wait") || api.remaining() != 600 {
		t.Fatalf("opening the address must start nothing, but %d links are left and the page is %s", api.remaining(), body)
	}
	pages := u.finish(t, paused.Body.String())
	hasAll(t, pages[len(pages)-1], "Moved 1,000 links to the bin.")
}
