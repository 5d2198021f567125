package embedded

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openOn(t testing.TB, fs vfs.FS, dir string) *DB {
	t.Helper()
	db, err := open(fs, dir, Options{Log: quiet})
	must(t, err)
	t.Cleanup(func() {
		if err := db.Close(); !errors.Is(err, errClosed) {
			must(t, err)
		}
	})
	return db
}

func openStores(t *testing.T) store.Stores { return openOn(t, vfs.Default, t.TempDir()).Stores() }

func newLink(code string) link.Link {
	token, now := link.NewToken(), link.TruncateTime(time.Now())
	return link.Link{
		Ref: link.Ref{Code: code}, Settings: link.Settings{URL: "https://example.com/" + code, RedirectStatus: 302},
		Kind: link.Exact, Workspace: link.DefaultWorkspace, Version: 1, CreatedAt: now, UpdatedAt: now,
		CreatedBy: "admin", CreateToken: token, LastWrite: link.Write{Token: token, Actor: "admin", Region: "local"},
	}
}

func TestLinks(t *testing.T)     { storetest.Links(t, openStores) }
func TestFilters(t *testing.T)   { storetest.Filters(t, openStores) }
func TestChanges(t *testing.T)   { storetest.Changes(t, openStores) }
func TestDocuments(t *testing.T) { storetest.Documents(t, openStores) }
func TestCounters(t *testing.T)  { storetest.Counters(t, openStores) }

func TestUnknownFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, openOn(t, vfs.Default, dir).Close())
	for _, name := range []string{"links", "counters"} {
		path := filepath.Join(dir, name, formatFile)
		written, err := os.ReadFile(path)
		must(t, err)
		for text, want := range map[string]error{"3\n": envelope.ErrNewer, "two": envelope.ErrDamaged} {
			must(t, os.WriteFile(path, []byte(text), 0o600))
			if _, err := Open(dir, quiet); !errors.Is(err, want) {
				t.Fatalf("%s in format %q: got %v, want %v", name, text, err, want)
			}
		}
		must(t, os.WriteFile(path, written, 0o600))
	}
	openOn(t, vfs.Default, dir)
}

func TestSecondOpenIsRefused(t *testing.T) {
	dir := t.TempDir()
	openOn(t, vfs.Default, dir)
	if _, err := Open(dir, quiet); err == nil {
		t.Fatal("the directory was opened twice")
	}
}

func TestCallsDuringAndAfterCloseFail(t *testing.T) {
	db := openOn(t, vfs.NewMem(), "data")
	s, ctx, ref := db.Stores(), t.Context(), link.Ref{Code: "a"}
	calls := []func() error{
		func() error { _, err := s.Links.Insert(ctx, newLink("a")); return err },
		func() error { _, err := s.Links.Get(ctx, ref.HeadSlot(), store.Strong); return err },
		func() error { _, err := s.Links.List(ctx, store.ListQuery{Limit: 1}); return err },
		func() error { return s.Links.Replace(ctx, newLink("a")) },
		func() error { return s.State.Delete(ctx, "c", "id", link.Token{}) },
		func() error { return s.Counters.Apply(ctx, "s", "1", &clickstats.Batch{}) },
		func() error { return s.Counters.Compact(ctx, store.Subject{Link: ref}, 60) },
		func() error { _, err := s.Counters.Read(ctx, store.Subject{Link: ref}, clickstats.Query{}); return err },
		func() error { _, err := s.Counters.Totals(ctx, []link.Ref{ref}); return err },
		func() error {
			return s.Changes.Follow(ctx, "me", func(context.Context, store.ChangeBatch) error { return nil })
		},
		func() error { _, err := s.Control.Range(ctx, "c", "", 1); return err },
		func() error { _, err := s.Links.ByDestination(ctx, "w", "", "u", 1); return err },
	}
	var started, done sync.WaitGroup
	started.Add(len(calls))
	for _, call := range calls {
		done.Go(func() {
			started.Done()
			for err := error(nil); !errors.Is(err, errClosed); {
				err = call()
			}
		})
	}
	started.Wait()
	must(t, db.Close())
	done.Wait()
}

func TestDamagedRecordIsNeitherServedNorOverwritten(t *testing.T) {
	db := openOn(t, vfs.NewMem(), "data")
	links, l := db.Stores().Links, newLink("a")
	must(t, db.records.db.Set(linkKey(l.Slot().Key()), []byte("not a record"), nil))
	_, getErr := links.Get(t.Context(), l.Slot(), store.Strong)
	_, insertErr := links.Insert(t.Context(), l)
	if !errors.Is(getErr, envelope.ErrDamaged) || !errors.Is(insertErr, envelope.ErrDamaged) {
		t.Fatalf("Get: %v; Insert: %v", getErr, insertErr)
	}
}
