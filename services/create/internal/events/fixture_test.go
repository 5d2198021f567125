package events

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/events/outbox"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

const team = "team"

var errStoreDown = errors.New("the store is down")

// list is a slice for concurrent use.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// fixture is the embedded store, with a record of what is put into it and of what is logged.
type fixture struct {
	*testing.T
	store.Documents
	backups store.Dumper
	puts    list[store.Document]
	logged  list[string]
	// failing is the prefix of the collections that refuse puts.
	failing atomic.Pointer[string]
	// nearlyFull refuses the puts that may not use the disk's reserve.
	nearlyFull bool
	// links has the current version of each link by its code.
	links map[string]link.Link
	// purging has the codes whose purge is unfinished, and late the links whose events were recorded late.
	purging map[string]bool
	late    list[link.Ref]
	// ranges counts the calls of Range, and reads the documents that they returned.
	ranges, reads atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	db, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return &fixture{T: t, Documents: db.Stores().Control, backups: db.Stores().Backups, links: map[string]link.Link{}}
}

func (f *fixture) CompareAndSwap(ctx context.Context, old link.Token, d store.Document) error {
	if prefix := f.failing.Load(); prefix != nil && strings.HasPrefix(d.Collection, *prefix) {
		return errStoreDown
	}
	if f.nearlyFull && !store.MayUseDiskReserve(ctx) {
		return store.ErrDiskFull
	}
	f.puts.add(d)
	return f.Documents.CompareAndSwap(ctx, old, d)
}

func (f *fixture) Range(ctx context.Context, collection, after string, limit int) (store.DocumentPage, error) {
	page, err := f.Documents.Range(ctx, collection, after, limit)
	f.ranges.Add(1)
	f.reads.Add(int64(len(page.Documents)))
	return page, err
}

func (f *fixture) CodesInProgress(context.Context, string) (map[string]bool, error) {
	return f.purging, nil
}

func (f *fixture) RepeatIfPurged(_ context.Context, refs []link.Ref) error {
	for _, ref := range refs {
		f.late.add(ref)
	}
	return nil
}

func (f *fixture) Write(line []byte) (int, error) {
	f.logged.add(string(line))
	return len(line), nil
}

func (f *fixture) log() string { return strings.Join(f.logged.all(), "") }

func (f *fixture) instance(changes ...func(*Options)) *Events {
	opts := Options{
		Control: f, Purges: f, Region: "eu", AllowPrivate: true, Log: slog.New(slog.NewTextHandler(f, nil)),
		WorkspaceExists: func(_ context.Context, id string) (bool, error) { return id != "nowhere", nil },
		FindLink: func(_ context.Context, _, code string) (link.Link, error) {
			if l, ok := f.links[code]; ok {
				return l, nil
			}
			return link.Link{}, store.ErrNotFound
		},
		Render: func(l *link.Link) *kurzv1.Link {
			out := &kurzv1.Link{
				Code: l.Code, Url: l.URL, Title: l.Title, Version: l.Version, HasPassword: l.PasswordHash != "",
				UpdatedAt: timestamppb.New(l.UpdatedAt), Metadata: l.Metadata,
			}
			if l.Purged() {
				out.PurgedAt = timestamppb.New(l.PurgedAt)
			}
			for _, r := range l.Rules {
				out.Rules = append(out.Rules, &kurzv1.Rule{Url: r.URL, Country: r.Country})
			}
			return out
		},
	}
	for _, change := range changes {
		change(&opts)
	}
	timing := outbox.DefaultTiming()
	timing.Poll, timing.Retries = 5*time.Millisecond, []time.Duration{10 * time.Millisecond, 20 * time.Millisecond}
	return newEvents(opts, timing)
}

func (f *fixture) run(e *Events) {
	var running sync.WaitGroup
	running.Go(func() { f.check(e.Run(f.Context())) })
	f.Cleanup(running.Wait)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Error(err)
	}
}

func (f *fixture) as(workspace string) context.Context {
	return auth.WithCaller(f.Context(), auth.Caller{KeyID: "key_1", Workspace: workspace})
}

func (f *fixture) record(e *Events, writes ...store.Change) {
	f.Helper()
	f.check(e.Record(f.Context(), writes))
}

func (f *fixture) audited(e *Events) []*kurzv1.AuditEvent {
	f.Helper()
	page, err := e.ListAuditEvents(f.as(team), &kurzv1.ListAuditEventsRequest{PageSize: 1000})
	f.check(err)
	return page.GetEvents()
}

// drained waits until every row that was put into the outbox has left it.
func (f *fixture) drained() {
	f.Helper()
	waiting := func(d store.Document) bool {
		if !strings.HasPrefix(d.Collection, "outbox") {
			return false
		}
		_, err := f.Get(f.Context(), d.Collection, d.ID)
		return !errors.Is(err, store.ErrNotFound)
	}
	eventually.True(f, "an empty outbox", func() bool { return !slices.ContainsFunc(f.puts.all(), waiting) })
}

type delivery struct {
	Type      string         `json:"type"`
	Timestamp time.Time      `json:"timestamp"`
	Data      map[string]any `json:"data"`
	header    http.Header
	body      []byte
}

type receiver struct {
	list[delivery]
	hook *kurzv1.Webhook
	// failures is how many requests are still to get a 500.
	failures atomic.Int64
}

func (f *fixture) receiver(e *Events, workspace string, events ...string) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		d := delivery{header: req.Header, body: body}
		f.check(errors.Join(err, json.Unmarshal(body, &d)))
		r.add(d)
		if r.failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	f.Cleanup(server.Close)
	var err error
	r.hook, err = e.CreateWebhook(f.as(workspace), &kurzv1.CreateWebhookRequest{Url: server.URL + "/url-token", Events: events})
	if err != nil {
		f.Fatal(err)
	}
	return r
}

func created(code string) store.Change {
	now := link.TruncateTime(time.Now())
	return store.Change{After: link.Link{
		Ref: link.Ref{Code: code}, Settings: link.Settings{URL: "https://example.com/?a&b"}, Kind: link.Exact,
		Workspace: team, Version: 1, CreatedAt: now, UpdatedAt: now, LastWrite: link.Write{Actor: "key_1", Region: "eu"},
	}}
}

func changed(last store.Change, change func(*link.Link)) store.Change {
	w := store.Change{Before: last.After, After: last.After}
	w.After.Version++
	w.After.UpdatedAt = w.After.UpdatedAt.Add(time.Microsecond)
	change(&w.After)
	return w
}
