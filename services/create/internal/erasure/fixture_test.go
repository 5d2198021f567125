package erasure

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/codes"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/events"
	"github.com/kurz-links/kurz/services/create/internal/lastuse"
	"github.com/kurz-links/kurz/services/create/internal/limitcounter"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/create/internal/reports"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/blocklist"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/domains"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
	"github.com/kurz-links/kurz/services/internal/testenv/storetext"
)

const marker = "555-0100"

var (
	errCrashed = errors.New("the process has died")
	quiet      = slog.New(slog.DiscardHandler)
)

// crasher stands for a process that dies right after each write that it has not made before.
type crasher struct {
	mu sync.Mutex
	// written is nil until the crashes are to begin.
	written map[string]bool
	dead    bool
	crashes int
}

func (c *crasher) write(ctx context.Context, name string, do func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.dead:
		return errCrashed
	case c.written == nil:
		return do()
	case !store.MayUseDiskReserve(ctx):
		return store.ErrDiskFull
	}
	if err := do(); err != nil || c.written[name] {
		return err
	}
	c.written[name], c.dead = true, true
	c.crashes++
	return errCrashed
}

type crashingDocuments struct {
	store.Documents
	*crasher
}

func (c crashingDocuments) CompareAndSwap(ctx context.Context, old link.Token, d store.Document) error {
	name := fmt.Sprint("put", d.Collection, d.ID, old == link.Token{}, bytes.Contains(d.Body, []byte(`"erased"`)))
	return c.write(ctx, name, func() error { return c.Documents.CompareAndSwap(ctx, old, d) })
}

func (c crashingDocuments) Delete(ctx context.Context, collection, id string, old link.Token) error {
	return c.write(ctx, "delete"+collection+id, func() error { return c.Documents.Delete(ctx, collection, id, old) })
}

// recordingLinks records each write at once, as a relay on another instance soon would.
type recordingLinks struct {
	store.Links
	*crasher
	record func(store.Change) error
}

func (r recordingLinks) Insert(ctx context.Context, l link.Link) (link.Link, error) {
	l, err := r.Links.Insert(ctx, l)
	if err != nil {
		return l, err
	}
	return l, r.record(store.Change{After: l})
}

func (r recordingLinks) Replace(ctx context.Context, l link.Link) error {
	return r.write(ctx, l.Code, func() error {
		before, err := r.Get(ctx, l.Slot(), store.Strong)
		if err = cmp.Or(err, r.Links.Replace(ctx, l)); err != nil {
			return err
		}
		return r.record(store.Change{Before: before, After: l})
	})
}

// analytics notes what it has erased. While it is down, it misses a region.
type analytics struct {
	peerv1.CountsServiceClient
	down   atomic.Bool
	erased sync.Map
}

func (a *analytics) EraseClicks(_ context.Context, req *peerv1.EraseClicksRequest, _ ...grpc.CallOption) (*peerv1.EraseClicksResponse, error) {
	if a.down.Load() {
		return &peerv1.EraseClicksResponse{MissingRegions: []string{"far"}}, nil
	}
	for _, l := range req.GetLinks() {
		a.erased.Store(l.GetCode(), true)
	}
	if req.GetWholeWorkspace() {
		a.erased.Store(req.GetWorkspace(), true)
	}
	return &peerv1.EraseClicksResponse{}, nil
}

// fixture is the parts of create that an erasure touches, on an embedded store.
type fixture struct {
	*Service
	t         *testing.T
	stores    store.Stores
	crasher   crasher
	analytics analytics
	// dropped says that the store was asked to drop erased data from its files.
	dropped bool
	// relay is an event log that never crashes.
	relay *events.Events
	// admin is the context of the admin, who acts in a workspace of its own.
	admin  context.Context
	caller auth.Caller
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	db, err := embedded.Open(t.TempDir(), quiet)
	standintest.Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	f := &fixture{t: t, stores: db.Stores()}
	docs := crashingDocuments{f.stores.Control, &f.crasher}
	registry, uses := domains.NewRegistry(docs, "sho.example", quiet), lastuse.New(docs)
	f.Service = &Service{
		Control: docs, Counts: &f.analytics, Reports: reports.New(reports.Options{Control: docs}), Log: quiet,
		DropOverwritten: func(context.Context) error { f.dropped = true; return nil },
		ForgetImported:  func(context.Context, string) error { return nil },
		OverwriteCache:  func(context.Context, []link.Link) error { return nil },
	}
	options := events.Options{
		Control: f.stores.Control, Purges: f, AllowPrivate: true, Log: quiet,
		WorkspaceExists: func(context.Context, string) (bool, error) { return true, nil },
		Render: func(l *link.Link) *kurzv1.Link {
			return &kurzv1.Link{Code: l.Code, Title: l.Title, Metadata: l.Metadata, Version: l.Version, UpdatedAt: timestamppb.New(l.UpdatedAt)}
		},
	}
	f.relay = events.New(options)
	options.Control = docs
	f.Events = events.New(options)
	f.Teams = control.New(control.Options{
		Control: docs, Domains: registry, LastUse: uses, Erase: f.EraseWorkspace, Audit: f.relay.RecordControlChange, Log: quiet,
		CheckURL: func(url string) (string, error) { return url, nil },
	})
	f.Accounts = accounts.New(accounts.Options{
		Control: docs, LastUse: uses, Audit: f.relay.RecordControlChange, Now: time.Now, Log: quiet,
		WorkspaceName: func(context.Context, string) (string, error) { return "", nil },
		KeyEnded:      func(context.Context, string) (bool, error) { return false, nil },
	})
	record := func(w store.Change) error { return f.relay.Record(t.Context(), []store.Change{w}) }
	f.Links = &links.Service{
		Links: recordingLinks{f.stores.Links, &f.crasher, record}, Control: docs, Codes: codes.Random(), Domains: registry,
		Workspace: f.Teams.Workspace, Counters: limitcounter.New(docs), Blocklist: &blocklist.List{}, Now: time.Now,
	}
	f.caller = auth.Caller{KeyID: auth.AdminKeyID, Admin: true, Workspace: link.DefaultWorkspace}
	f.caller.Workspace = must(f.Teams.CreateWorkspace(auth.WithCaller(t.Context(), f.caller), &kurzv1.CreateWorkspaceRequest{Name: "the team"}))(t).GetId()
	f.admin = auth.WithCaller(t.Context(), f.caller)
	return f
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// markedLink makes a link that is large enough for parts and deltas, and uses up one of its clicks.
func (f *fixture) markedLink() link.Link {
	settings := link.Settings{URL: "https://example.com/" + marker, MaxClicks: 5, Metadata: map[string]string{"phone": strings.Repeat(marker, 5000)}}
	l := must(f.Links.Create(f.admin, f.caller, links.Draft{Settings: settings}, ""))(f.t)
	must(f.Links.TakeClick(f.admin, l.Ref, l.MaxClicks, link.NewToken()))(f.t)
	edit := links.Edit{Setters: []func(*link.Settings){func(s *link.Settings) { s.Title = marker }}}
	return must(f.Links.Update(f.admin, f.caller, links.Name(l.Ref), edit))(f.t)
}

func (f *fixture) holding(text string) []string {
	return storetext.Find(storetext.Dump(f.t, f.stores.Backups), text)
}

// wantGone checks that no record holds any of the texts.
func (f *fixture) wantGone(texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		if left := f.holding(text); len(left) > 0 {
			f.t.Errorf("%q is still in %q", text, left)
		}
	}
}

// workOnce restarts the process and works on all jobs. It returns how many there were.
func (f *fixture) workOnce() int {
	f.crasher.mu.Lock()
	f.crasher.dead = false
	f.crasher.mu.Unlock()
	ctx := store.UseDiskReserve(f.t.Context())
	b, err := f.readBacklog(ctx)
	standintest.Check(f.t, err)
	for k, tasks := range b.due {
		if err := f.work(ctx, k, tasks); err != nil && !errors.Is(err, errCrashed) && !f.analytics.down.Load() {
			f.t.Fatal(err)
		}
	}
	return b.jobs
}

// interrupt checks that the store holds the texts, and runs an erasure on a nearly full disk with a crash after each
// of its writes. Then it checks that they are gone.
func (f *fixture) interrupt(begin func() error, texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		if len(f.holding(text)) == 0 {
			f.t.Errorf("%q is not stored to begin with", text)
		}
	}
	f.crasher.written = map[string]bool{}
	if err := begin(); !errors.Is(err, errCrashed) {
		f.t.Fatalf("the call returned %v", err)
	}
	eventually.True(f.t, "the end of the erasure", func() bool { return f.workOnce() == 0 })
	f.crasher.written = nil
	f.t.Logf("%d crashes", f.crasher.crashes)
	if !f.dropped {
		f.t.Error("the store was not asked to drop the data from its files")
	}
	f.wantGone(texts...)
}
