package teams

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

const (
	scannerKey = "scanner-key-kept-out-of-logs"
	purgeToken = "purge-token-kept-out-of-logs"
	// unsafeHost is the one that the scanner reports.
	unsafeHost = "malware.example"

	firstBlocklist = `# Each form that public lists use.
plain.example
0.0.0.0 hosts-file.example # A comment after an entry.
https://mixed.example/bad/page
xn--bcher-kva.example
192.0.2.77
# commented.example
`
)

// dependencies are the files and servers that a shared deployment is pointed at.
type dependencies struct {
	blocklist string
	// countries is empty if the test database is not beside the checkout.
	countries    string
	scanner, cdn *httptest.Server

	mu      sync.Mutex
	scanned []string
	purged  []string
}

func newDependencies() (*dependencies, error) {
	root, err := rig.Root()
	if err != nil {
		return nil, err
	}
	list, err := os.CreateTemp("", "kurz-blocklist-")
	if err != nil {
		return nil, err
	}
	_, err = list.WriteString(firstBlocklist)
	if err := errors.Join(err, list.Close()); err != nil {
		return nil, err
	}
	s := &dependencies{blocklist: list.Name(), countries: filepath.Join(root, "..", "shared", "data", "GeoLite2-Country-Test.mmdb")}
	if _, err := os.Stat(s.countries); err != nil {
		s.countries = ""
	}
	s.scanner, s.cdn = httptest.NewServer(http.HandlerFunc(s.scan)), httptest.NewServer(http.HandlerFunc(s.purge))
	return s, nil
}

func (s *dependencies) args() []string {
	return []string{
		"--log-level=debug", // It gives a secret every chance to reach a log.
		"--webhook-allow-private", "--trusted-proxies=127.0.0.0/8",
		"--blocklist=" + s.blocklist, "--geoip-db=" + s.countries,
		"--safe-browsing-url=" + s.scanner.URL, "--safe-browsing-key=" + scannerKey,
		"--safe-browsing-quota=1000000", // The other tests' links would make each scan wait its turn.
		"--cdn-max-age=30s", "--cdn-purge-url=" + s.cdn.URL, "--cdn-purge-token=" + purgeToken,
	}
}

// archive is the directory for the split services' raw clicks. `kurz serve` has its own.
func (s *dependencies) archive() string { return s.blocklist + "-archive" }

func (s *dependencies) dismantle() error {
	s.scanner.Close()
	s.cdn.Close()
	return errors.Join(os.Remove(s.blocklist), os.RemoveAll(s.archive()))
}

func (s *dependencies) addToBlocklist(t *testing.T, line string) {
	t.Helper()
	list, err := os.OpenFile(s.blocklist, os.O_APPEND|os.O_WRONLY, 0)
	rigtest.Check(t, err)
	_, err = list.WriteString(line + "\n")
	rigtest.Check(t, errors.Join(err, list.Close()))
}

// hashPrefix is how Safe Browsing is asked about a URL that is in its canonical form.
func hashPrefix(url string) string {
	hash := sha256.Sum256([]byte(strings.TrimPrefix(url, "https://")))
	return base64.URLEncoding.EncodeToString(hash[:4])
}

// scan answers as Safe Browsing's hashes.search does, in protobuf.
func (s *dependencies) scan(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if r.Method != http.MethodGet || r.URL.Path != "/v5/hashes:search" || query.Get("key") != scannerKey || query.Has("alt") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	s.note(&s.scanned, query["hashPrefixes"]...)
	field := func(number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
	}
	firstField := func(value uint64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), value)
	}
	const malware, cacheSeconds = 1, 300
	reply := field(2, firstField(cacheSeconds))
	if slices.Contains(query["hashPrefixes"], hashPrefix(unsafeHost+"/")) {
		hash := sha256.Sum256([]byte(unsafeHost + "/"))
		reply = append(reply, field(1, append(field(1, hash[:]), field(2, firstField(malware))...))...)
	}
	w.Header().Set("Content-Type", "application/x-protobuf")
	_, _ = w.Write(reply) // A caller that has gone asks again.
}

func (s *dependencies) purge(w http.ResponseWriter, r *http.Request) {
	var request struct{ URLs []string }
	if r.Header.Get("Authorization") != "Bearer "+purgeToken || json.NewDecoder(r.Body).Decode(&request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	s.note(&s.purged, request.URLs...)
}

func (s *dependencies) note(seen *[]string, addresses ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*seen = append(*seen, addresses...)
}

// awaitSeen waits until scanned or purged has the address, and takes it out.
func (s *dependencies) awaitSeen(t *testing.T, seen *[]string, address string) {
	t.Helper()
	eventually.Within(t, eventually.Timeout, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !slices.Contains(*seen, address) {
			return fmt.Errorf("no request has named %s", address)
		}
		*seen = slices.DeleteFunc(*seen, func(a string) bool { return a == address })
		return nil
	})
}
