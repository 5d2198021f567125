package edge

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/internal/cache"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/redirect/internal/clickbuffer"
	"github.com/kurz-links/kurz/services/redirect/internal/clicklimit"
	"github.com/kurz-links/kurz/services/redirect/internal/httpserver"
	"github.com/kurz-links/kurz/services/redirect/internal/lookup"
	"github.com/kurz-links/kurz/services/redirect/internal/misscount"
)

// site is what several edges share: the store, a create that keeps click limits, and the blocklist.
type site struct {
	t      testing.TB
	stores store.Stores
	create *limitKeeper
	misses missKeeper
	listed sync.Map
	// noFastPath applies to the edges that start after it is set.
	noFastPath bool
}

func newSite(t testing.TB) *site {
	t.Helper()
	db, err := embedded.Open(t.TempDir(), quiet)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return &site{t: t, stores: db.Stores(), create: &limitKeeper{tokens: map[string]map[string]bool{}}}
}

// add stores an alias. A name like go.example/a puts it on that domain.
func (s *site) add(name string, settings link.Settings, edits ...func(*link.Link)) {
	s.t.Helper()
	l := link.Link{Ref: link.Ref{Code: name}, Settings: settings, Kind: link.Alias, Version: 1, CreatedAt: time.Now(), CreateToken: link.NewToken()}
	if domain, code, ok := strings.Cut(name, "/"); ok {
		l.Ref = link.Ref{Domain: domain, Code: code}
	}
	if l.RedirectStatus == 0 {
		l.RedirectStatus = http.StatusFound
	}
	for _, edit := range edits {
		edit(&l)
	}
	_, err := s.stores.Links.Insert(s.t.Context(), l)
	check(s.t, err)
}

func (s *site) registry() *domains.Registry {
	return domains.NewRegistry(s.stores.Control, "sho.example", quiet)
}

// addDomain registers a domain for the edges that start afterwards.
func (s *site) addDomain(d domains.Domain) {
	s.t.Helper()
	d.Workspace = link.DefaultWorkspace
	_, err := s.registry().Add(s.t.Context(), d)
	check(s.t, err)
}

// limitKeeper implements ClaimClick in memory.
type limitKeeper struct {
	peerv1.UnimplementedPeerServiceServer

	down, loseReply atomic.Bool

	mu     sync.Mutex
	tokens map[string]map[string]bool
}

func (k *limitKeeper) ClaimClick(_ context.Context, req *peerv1.ClaimClickRequest) (*peerv1.ClaimClickResponse, error) {
	if k.down.Load() {
		return nil, status.Error(codes.Unavailable, "down")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	name, token := req.GetDomain()+"/"+req.GetCode(), string(req.GetToken())
	if k.tokens[name] == nil {
		k.tokens[name] = map[string]bool{}
	}
	granted := k.tokens[name][token] || int64(len(k.tokens[name])) < req.GetMaxClicks()
	if granted && token != "" {
		k.tokens[name][token] = true
	}
	if k.loseReply.Swap(false) {
		return nil, status.Error(codes.Unavailable, "lost")
	}
	return &peerv1.ClaimClickResponse{Granted: granted}, nil
}

func listen(t testing.TB, serve func(net.Listener) error, stop func()) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { _ = serve(listener) }) // Its error only says that it was stopped.
	t.Cleanup(func() {
		stop()
		listener.Close()
		serving.Wait()
	})
	return listener.Addr().String()
}

type testEdge struct {
	t       testing.TB
	address string
	server  *httpserver.Server
	options Options
	counted []click.Click
}

// start serves an edge that trusts X-Forwarded-For from the test.
func (s *site) start(adjust func(*Options)) *testEdge {
	t := s.t
	t.Helper()
	create := grpc.NewServer()
	peerv1.RegisterPeerServiceServer(create, s.create)
	peerv1.RegisterMissServiceServer(create, &s.misses)
	peer, err := grpc.NewClient(listen(t, create.Serve, create.Stop), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	check(t, err)
	t.Cleanup(func() { peer.Close() })

	links, err := lookup.New(lookup.Options{
		Store: s.stores.Links, Shared: cache.None{}, MaxBytes: 1 << 20, StoreTimeout: time.Minute, StoreConcurrency: 256, Log: quiet,
		Blocks: func(url string) bool {
			_, listed := s.listed.Load(url)
			return listed
		},
	})
	check(t, err)
	t.Cleanup(links.Close)
	links.FeedHealthyUntil(time.Now().Add(time.Hour))

	e := &testEdge{t: t}
	e.options = Options{
		Links: links, Domains: s.registry(), Limits: clicklimit.New(peer, quiet), Misses: misscount.New(peer, quiet),
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Ready: func() bool { return true }, Log: quiet,
	}
	check(t, e.options.Domains.Load(t.Context()))
	if adjust != nil {
		adjust(&e.options)
	}
	e.options.Clicks = clickbuffer.NewBuffer(e, 1<<14, e.options.Countries, quiet)
	check(t, e.options.Clicks.SetKey(make([]byte, 32)))
	server := NewServer(NewHandler(e.options), 1000, !s.noFastPath)
	e.server, e.address = server, listen(t, server.Serve, func() { check(t, server.Shutdown(context.Background())) })
	return e
}

func (e *testEdge) Publish(batch []click.Click) (int, error) {
	e.counted = append(e.counted, batch...)
	return 0, nil
}

func (*testEdge) Close(context.Context) error { return nil }

// wantClicks returns all that were counted.
func (e *testEdge) wantClicks(want int) []click.Click {
	e.t.Helper()
	ended, cancel := context.WithCancel(e.t.Context())
	cancel()
	check(e.t, e.options.Clicks.Run(ended))
	if got := len(e.counted); got != want {
		e.t.Fatalf("%d clicks counted, want %d", got, want)
	}
	return e.counted
}

type answer struct {
	*http.Response
	t           testing.TB
	asked, body string
}

// ask sends a request such as "GET /a" or "POST /a PASSWORD", with headers such as "Host: b".
func (e *testEdge) ask(line string, headers ...string) answer {
	words := strings.SplitN(line, " ", 3)
	var form string
	if len(words) == 3 {
		form = url.Values{"password": {words[2]}}.Encode()
		headers = append(headers, "Content-Type: application/x-www-form-urlencoded")
	}
	return e.send(words[0], words[1], form, headers...)
}

func (e *testEdge) send(method, path, form string, headers ...string) answer {
	a := answer{Response: &http.Response{}, t: e.t, asked: strings.Join(append([]string{method, path, form}, headers...), " ")}
	request, err := http.NewRequestWithContext(e.t.Context(), method, "http://"+e.address+path, strings.NewReader(form))
	if err != nil {
		e.t.Error(err)
		return a
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		e.t.Error(err)
		return a
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		e.t.Error(err)
	}
	a.Response, a.body = response, string(body)
	return a
}

// is checks the status and Location, and that no cache may keep the answer.
func (a answer) is(status int, location string) answer {
	a.t.Helper()
	if a.StatusCode != status {
		a.t.Errorf("%s: status %d, want %d", a.asked, a.StatusCode, status)
	}
	return a.has("Location", location).has("Cache-Control", noStore)
}

func (a answer) has(header, want string) answer {
	a.t.Helper()
	if got := a.Header.Get(header); got != want {
		a.t.Errorf("%s: %s is %q, want %q", a.asked, header, got, want)
	}
	return a
}

func (a answer) shows(text string) answer {
	a.t.Helper()
	if !strings.Contains(a.body, text) {
		a.t.Errorf("%s: no %q in %s", a.asked, text, a.body)
	}
	return a
}

func (a answer) hides(text string) answer {
	a.t.Helper()
	if strings.Contains(a.body, text) {
		a.t.Errorf("%s: %q in %s", a.asked, text, a.body)
	}
	return a
}
