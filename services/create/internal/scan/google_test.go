package scan

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	testKey   = "secret/key+1"
	testQuota = 10_000
)

var malware = googleThreat("MALWARE")

// service is one of the two scanners, with a stand-in for its API that lists nothing.
type service struct {
	open   func(endpoint, key string) (Scanner, error)
	method func(Scanner) *googleMethod
	clean  http.HandlerFunc
}

var services = map[string]service{
	"SafeBrowsing": {
		open:   func(endpoint, key string) (Scanner, error) { return SafeBrowsing(endpoint, key, testQuota) },
		method: func(s Scanner) *googleMethod { return s.(*safeBrowsing).method },
		clean:  hashesAPI(),
	},
	"WebRisk": {
		open: func(endpoint, key string) (Scanner, error) {
			return WebRisk(endpoint, key, slog.New(slog.DiscardHandler))
		},
		method: func(s Scanner) *googleMethod { return s.(*webRisk).method },
		clean:  urisAPI,
	},
}

func counting(handler http.HandlerFunc) (http.HandlerFunc, *atomic.Int32) {
	var requests atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}, &requests
}

// onLoopback returns a scanner that asks handler over a socket, and the count of its requests.
func (s service) onLoopback(t *testing.T, handler http.HandlerFunc) (Scanner, *atomic.Int32) {
	t.Helper()
	handler, requests := counting(handler)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	scanner, err := s.open(server.URL+"/", testKey)
	if err != nil {
		t.Fatal(err)
	}
	return scanner, requests
}

type memoryTransport http.HandlerFunc

func (m memoryTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	m(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

// inMemory is onLoopback without the socket, which synctest's clock can't wait for.
func (s service) inMemory(t *testing.T, handler http.HandlerFunc) (Scanner, *atomic.Int32) {
	t.Helper()
	handler, requests := counting(handler)
	scanner, err := s.open("http://127.0.0.1/", testKey)
	if err != nil {
		t.Fatal(err)
	}
	s.method(scanner).client.Transport = memoryTransport(handler)
	return scanner, requests
}

func eachService(t *testing.T, test func(*testing.T, service)) {
	for name, s := range services {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

func TestFailuresAreErrorsWithoutTheKey(t *testing.T) {
	eachService(t, func(t *testing.T, s service) {
		for want, handler := range map[string]http.HandlerFunc{
			"403 Forbidden REDACTED in": func(w http.ResponseWriter, r *http.Request) {
				http.Error(w, fmt.Sprintf(`{"error": {"message": "%s in %s"}}`, testKey, r.URL), http.StatusForbidden)
			},
			"429 Too Many Requests Quota exceeded": func(w http.ResponseWriter, _ *http.Request) {
				body, _ := proto.Marshal(&status.Status{Code: 8, Message: "Quota exceeded"})
				w.WriteHeader(http.StatusTooManyRequests)
				_, _ = w.Write(body)
			},
			":search answered 404": http.NotFound,
			"EOF":                  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			"decode the answer":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
			"decode the answer:":   func(http.ResponseWriter, *http.Request) {},
			"at most":              func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxAnswerBytes+1)) },
			"307": func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, "/other", http.StatusTemporaryRedirect)
			},
		} {
			scanner, requests := s.onLoopback(t, handler)
			_, err := scanner.Scan(t.Context(), []string{"https://a.example/"})
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || requests.Load() != 1 {
				t.Errorf("got %v after %d requests, want %q", err, requests.Load(), want)
			}
		}
	})
}

func TestScannerBacksOffAndRecovers(t *testing.T) {
	eachService(t, func(t *testing.T, s service) {
		synctest.Test(t, func(t *testing.T) {
			var retryAfter *string
			scanner, requests := s.inMemory(t, func(w http.ResponseWriter, r *http.Request) {
				if retryAfter == nil {
					s.clean(w, r)
					return
				}
				w.Header().Set("Retry-After", *retryAfter)
				w.WriteHeader(http.StatusTooManyRequests)
			})
			for i, step := range []struct {
				after      time.Duration
				retryAfter *string
				requests   int32
				ok         bool
			}{
				{0, new(""), 1, false},
				{900 * time.Millisecond, nil, 1, false},
				{time.Second, new(""), 2, false},
				{1900 * time.Millisecond, nil, 2, false},
				{2 * time.Second, new("60"), 3, false},
				{59 * time.Second, nil, 3, false},
				{time.Second, nil, 4, true},
				{0, new(""), 5, false},
				{1500 * time.Millisecond, nil, 6, true},
			} {
				time.Sleep(step.after)
				retryAfter = step.retryAfter
				_, err := scanner.Scan(t.Context(), []string{fmt.Sprint("https://a.example/", i)})
				if (err == nil) != step.ok || requests.Load() != step.requests {
					t.Fatalf("step %d: %v after %d requests", i, err, requests.Load())
				}
			}
		})
	})
}

func TestCancelledScanStartsNoPause(t *testing.T) {
	eachService(t, func(t *testing.T, s service) {
		scanner, _ := s.onLoopback(t, s.clean)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := scanner.Scan(ctx, []string{"https://a.example/"}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		if _, err := scanner.Scan(t.Context(), []string{"https://a.example/"}); err != nil {
			t.Error(err)
		}
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	eachService(t, func(t *testing.T, s service) {
		for endpoint, key := range map[string]string{"": "k", "ftp://a.example": "k", "https://a.example": ""} {
			if _, err := s.open(endpoint, key); err == nil {
				t.Errorf("%q with key %q is accepted", endpoint, key)
			}
		}
	})
}
