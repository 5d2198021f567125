package scan

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var safeBrowsingService = services["SafeBrowsing"]

// hashesAPI answers as the description of hashes.search says, and lists expressions as malware.
// Under every tenth prefix it also has the hash of something else.
func hashesAPI(listed ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		valid := r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/v5/hashes:search") &&
			query.Get("key") == testKey && len(query) == 2 && len(query["hashPrefixes"]) <= 1000 && len(r.URL.String()) <= 16<<10
		var found []string
		add := func(h []byte) {
			found = append(found, fmt.Sprintf(`{"fullHash":%q,"fullHashDetails":[{"threatType":"MALWARE"}]}`, base64.StdEncoding.EncodeToString(h)))
		}
		for i, text := range query["hashPrefixes"] {
			prefix, err := base64.URLEncoding.DecodeString(text)
			valid = valid && err == nil && len(prefix) == 4
			for _, expression := range listed {
				if h := sha256.Sum256([]byte(expression)); slices.Equal(h[:4], prefix) {
					add(h[:])
				}
			}
			if i%10 == 0 {
				add(append(prefix, make([]byte, 28)...))
			}
		}
		if !valid {
			http.Error(w, `{"error": {"code": 400, "message": "Invalid request.", "status": "INVALID_ARGUMENT"}}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"fullHashes":[%s],"cacheDuration":"300s"}`, strings.Join(found, ","))
	}
}

func TestSafeBrowsingFindsThreatsAcrossRequests(t *testing.T) {
	s, requests := safeBrowsingService.onLoopback(t, hashesAPI("bad.example/", "site.example/files/", "site.example/get?id=7"))
	want := map[string]Threat{
		"https://www.bad.example:8443/a/b?c#d":                     malware,
		"https://site.example/files/" + strings.Repeat("x", 30000): malware,
		"https://site.example/get?id=7":                            malware,
	}
	urls := append(slices.Collect(maps.Keys(want)), "https://site.example/get?id=8", "https://notbad.example/")
	for i := range 1200 {
		url := fmt.Sprintf("https://fine.example/%d", i)
		urls = append(urls, url, url)
	}
	got, err := s.Scan(t.Context(), urls)
	if err != nil || !maps.Equal(got, want) || requests.Load() != 3 {
		t.Errorf("got %.60v, %v after %d requests", got, err, requests.Load())
	}
}

// Both files hold one answer, which buf encoded from Google's safebrowsing.proto. Each host has its
// own details: plain; an unknown type, a canary and a plain one; and only some to disregard.
func TestSafeBrowsingReadsBothEncodingsAndCachesAsTold(t *testing.T) {
	for file, contentType := range map[string]string{"search_hashes.binpb": "application/x-protobuf", "search_hashes.json": "application/json"} {
		answer, err := os.ReadFile("testdata/" + file)
		if err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			s, requests := safeBrowsingService.inMemory(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", contentType)
				_, _ = w.Write(answer)
			})
			want := map[string]Threat{"https://malware.example/a": malware, "https://mixed.example/": googleThreat("SOCIAL_ENGINEERING")}
			urls := append(slices.Collect(maps.Keys(want)), "https://unenforced.example/", "https://clean.example/")
			// The answer may be cached for 300.5 seconds.
			for _, step := range []struct {
				after    time.Duration
				requests int32
			}{{0, 1}, {300_400 * time.Millisecond, 1}, {200 * time.Millisecond, 2}} {
				time.Sleep(step.after)
				if got, err := s.Scan(t.Context(), urls); err != nil || !maps.Equal(got, want) || requests.Load() != step.requests {
					t.Errorf("%s, %v later: got %v, %v after %d requests", file, step.after, got, err, requests.Load())
				}
			}
		})
		for size := 1; size < len(answer); size++ {
			if got, err := decodeSearchHashes(answer[:size], contentType); err == nil && len(got.FullHashes) == 0 {
				t.Errorf("the first %d bytes of %s pass for a clean answer", size, file)
			}
		}
	}
}

// scanFor has eight callers, as many as the outbox has, each scan so many new links at a time,
// one of them unsafe. It returns how many links were scanned, and the longest wait.
func scanFor(t *testing.T, s Scanner, length, pause time.Duration, size int) (links int, longest time.Duration) {
	var (
		mu      sync.Mutex
		callers sync.WaitGroup
	)
	end := time.Now().Add(length)
	for caller := range 8 {
		callers.Go(func() {
			for time.Sleep(time.Duration(caller) * pause / 8); time.Now().Before(end); time.Sleep(pause) {
				began := time.Now()
				urls := make([]string, size)
				for i := range urls {
					urls[i] = fmt.Sprintf("https://fine.example/%d-%d-%d", caller, began.UnixMilli(), i)
				}
				urls[0] = strings.Replace(urls[0], "fine", "bad", 1)
				if got, err := s.Scan(t.Context(), urls); err != nil || len(got) != 1 || got[urls[0]] != malware {
					t.Errorf("got %v, %v", got, err)
					return
				}
				mu.Lock()
				links, longest = links+size, max(longest, time.Since(began))
				mu.Unlock()
			}
		})
	}
	callers.Wait()
	return links, longest
}

func TestADaysTrickleFitsTheQuotaAndLeavesRoomForAnImport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, requests := safeBrowsingService.inMemory(t, hashesAPI("bad.example/"))
		links, longest := scanFor(t, s, 24*time.Hour, 20*time.Second, 1)
		if links < 2*testQuota || requests.Load() > testQuota*8/10+1 || longest > 12*time.Second {
			t.Errorf("%d links took %d requests, and one waited %v", links, requests.Load(), longest)
		}
		if links, longest := scanFor(t, s, time.Second, 0, 2000); longest > time.Minute {
			t.Errorf("an import of %d links then waited %v", links, longest)
		}
	})
}

func TestFullRequestsKeepToTheQuotaToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const quota = 500
		requests := 0
		b := newBatcher(quota, func(context.Context, []string) (map[string][]listing, error) {
			requests++
			return nil, nil
		})
		prefixes := make([]string, maxPrefixes)
		for i := range prefixes {
			prefixes[i] = fmt.Sprint(i)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
		defer cancel()
		var err error
		for err == nil {
			_, err = b.lookUp(ctx, prefixes)
		}
		if !errors.Is(err, context.DeadlineExceeded) || requests > quota || requests < quota*95/100 {
			t.Errorf("a day had %d requests, and ended with %v", requests, err)
		}
	})
}

func TestAScanThatIsCancelledWhileSendingFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, _ := safeBrowsingService.inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Second)
			hashesAPI("bad.example/")(w, r)
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() {
			if _, err := s.Scan(ctx, []string{"https://a.example/"}); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("the first scan ended with %v", err)
			}
		})
		synctest.Wait()
		if got, err := s.Scan(t.Context(), []string{"https://bad.example/"}); err != nil || len(got) != 1 {
			t.Errorf("the second found %v, %v", got, err)
		}
	})
}
