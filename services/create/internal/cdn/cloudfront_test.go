package cdn

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// distribution is an HTTP client for the SDK that opens no socket, and answers by CloudFront's rules.
type distribution struct {
	t *testing.T

	mu         sync.Mutex
	purged     []string
	references []string
	// sent has the time of each path, refused or not.
	sent []time.Time
	log  bytes.Buffer
}

func (d *distribution) Do(r *http.Request) (*http.Response, error) {
	var batch struct {
		CallerReference string
		Quantity        int      `xml:"Paths>Quantity"`
		Paths           []string `xml:"Paths>Items>Path"`
	}
	err := xml.NewDecoder(r.Body).Decode(&batch)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil || r.Method != http.MethodPost || !strings.Contains(r.Header.Get("Authorization"), "/us-east-1/cloudfront/aws4_request") ||
		batch.Quantity != len(batch.Paths) || batch.Quantity == 0 || slices.Contains(d.references, batch.CallerReference) {
		d.t.Errorf("a bad request: %+v, %v", batch, err)
	}
	d.references = append(d.references, batch.CallerReference)
	d.sent = append(d.sent, slices.Repeat([]time.Time{time.Now()}, len(batch.Paths))...)

	w := httptest.NewRecorder()
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `<ErrorResponse><Error><Code>%s</Code></Error></ErrorResponse>`, code)
	}
	switch {
	case r.URL.Path != "/2020-05-31/distribution/E123/invalidation":
		refuse(http.StatusNotFound, "NoSuchDistribution")
	case len(d.sent) > 150 && time.Since(d.sent[len(d.sent)-151]) <= time.Second:
		d.t.Error("over 150 paths came within a second")
		refuse(http.StatusBadRequest, "TooManyInvalidationsInProgress")
	case strings.ContainsAny(strings.Join(batch.Paths, ""), "~'"):
		refuse(http.StatusBadRequest, "InvalidArgument")
	default:
		d.purged = append(d.purged, batch.Paths...)
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, `<Invalidation><Id>I1</Id><Status>InProgress</Status></Invalidation>`)
	}
	return w.Result(), nil
}

func (d *distribution) purger(id string) Purger {
	return CloudFront(aws.Config{
		HTTPClient: d, BaseEndpoint: new("http://127.0.0.1"), Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	}, id, slog.New(slog.NewTextHandler(&d.log, nil)))
}

func (d *distribution) wantPurged(want ...string) {
	d.t.Helper()
	slices.Sort(d.purged)
	slices.Sort(want)
	if !slices.Equal(d.purged, want) {
		d.t.Errorf("%d paths were purged, want %d; the first are %q", len(d.purged), len(want), d.purged[:min(9, len(d.purged))])
	}
}

func TestCloudFrontInvalidatesEachPathOnce(t *testing.T) {
	d := &distribution{t: t}
	p := d.purger("E123")
	must(t, p.Purge(t.Context(), nil))
	must(t, p.Purge(t.Context(), []string{"https://a.example/🎉", "https://b.example/🎉", "https://a.example/#\uFE0F\u20E3"}))
	d.wantPurged("/%F0%9F%8E%89", "/%23%EF%B8%8F%E2%83%A3")
}

func TestCloudFrontGetsNoWildcardAndABadPathFailsNoOther(t *testing.T) {
	d := &distribution{t: t}
	var shortURLs []string
	for _, code := range []string{"a", "~me", "b~", "*", "sale*", "a*b", "it's", "x%5B1%5D", "z"} {
		shortURLs = append(shortURLs, "https://a.example/"+code)
	}
	must(t, d.purger("E123").Purge(t.Context(), shortURLs))
	d.wantPurged("/a", "/a*b", "/x%5B1%5D", "/z")
	if log := d.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "/it's") {
		t.Errorf("want a warning for the one path that was refused, got:\n%s", log)
	}
}

func TestConcurrentPurgesKeepToCloudFrontsQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &distribution{t: t}
		p := d.purger("E123")
		var (
			want   []string
			purges sync.WaitGroup
		)
		for _, size := range []int{1, 7, 49, 51, 150, 500, 500, 3000} {
			var shortURLs []string
			for range size {
				want = append(want, fmt.Sprint("/c", len(want)))
				shortURLs = append(shortURLs, "https://a.example"+want[len(want)-1])
			}
			purges.Go(func() {
				if err := p.Purge(t.Context(), shortURLs); err != nil {
					t.Error(err)
				}
			})
		}
		purges.Wait()
		d.wantPurged(want...)
	})
}

func TestCloudFrontReportsARefusal(t *testing.T) {
	d := &distribution{t: t}
	if err := d.purger("E404").Purge(t.Context(), []string{"https://a.example/a"}); err == nil || !strings.Contains(err.Error(), "NoSuchDistribution") {
		t.Errorf("got %v", err)
	}
}
