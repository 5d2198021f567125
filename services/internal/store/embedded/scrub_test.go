package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

// filesWithSecret returns the files under dir that hold the random part of storetest.Secret, which repeats
// nothing and so survives compression.
func filesWithSecret(t *testing.T, dir string) (paths []string) {
	t.Helper()
	secret := []byte(strings.TrimSuffix(strings.TrimPrefix(storetest.Secret, "secret"), ".example"))
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		// Pebble may delete a file meanwhile.
		if data, _ := os.ReadFile(path); bytes.Contains(data, secret) {
			paths = append(paths, path)
		}
		return nil
	}))
	return paths
}

func wantSecretIn(t *testing.T, dir string, kinds ...string) {
	t.Helper()
	found := strings.Join(filesWithSecret(t, dir), " ")
	for _, kind := range kinds {
		if !strings.Contains(found, kind) {
			t.Fatalf("no %s file has the secret, so the test shows nothing; these have it: %s", kind, found)
		}
	}
}

func awaitNoSecret(t *testing.T, dir string) {
	t.Helper()
	eventually.Within(t, eventually.Timeout, func() error {
		if paths := filesWithSecret(t, dir); len(paths) > 0 {
			return fmt.Errorf("the secret is still in %q", paths)
		}
		return nil
	})
}

func reopen(t *testing.T, db *DB, dir string) *DB {
	t.Helper()
	must(t, db.Close())
	return openOn(t, vfs.Default, dir)
}

// saveSecret stores the secret in a document, and returns the call that overwrites it.
func saveSecret(t *testing.T, notes store.Collection[string]) (overwrite func()) {
	// The padding puts the secret beyond what a recycled log gets overwritten with.
	note, err := notes.Save(t.Context(), store.Entry[string]{ID: "x", Value: strings.Repeat("padding ", 10_000) + storetest.Secret})
	must(t, err)
	return func() {
		note.Value = "harmless"
		_, err := notes.Save(t.Context(), note)
		must(t, err)
	}
}

func TestScrubRemovesOldValuesAndKeysFromEveryFile(t *testing.T) {
	t.Parallel()
	// Each case leaves the secret in some kinds of files, and returns those.
	for name, leave := range map[string]func(*testing.T, *database, store.Collection[string]) []string{
		"a value in the log": func(t *testing.T, _ *database, notes store.Collection[string]) []string {
			saveSecret(t, notes)()
			return []string{".log"}
		},
		"a key in a table, a manifest and a recycled log": func(t *testing.T, d *database, notes store.Collection[string]) []string {
			overwrite := saveSecret(t, notes)
			named, err := notes.Save(t.Context(), store.Entry[string]{ID: storetest.Secret})
			must(t, errors.Join(err, d.Flush(), notes.Delete(t.Context(), named)))
			overwrite()
			return []string{".sst", "MANIFEST", ".log"}
		},
		"a value kept for a snapshot in the last level": func(t *testing.T, d *database, notes store.Collection[string]) []string {
			overwrite := saveSecret(t, notes)
			snapshot := d.NewSnapshot()
			overwrite()
			must(t, errors.Join(d.Compact(t.Context(), beforeAllKeys, afterAllKeys, false), snapshot.Close()))
			return []string{".sst"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			db := openOn(t, vfs.Default, dir)
			wantSecretIn(t, dir, leave(t, db.databases[0], store.NewCollection[string](db.Stores().Control, "notes"))...)

			must(t, db.databases[0].scrub(t.Context()))
			awaitNoSecret(t, dir)
			got, err := store.NewCollection[string](reopen(t, db, dir).Stores().Control, "notes").Get(t.Context(), "x")
			if err != nil || got.Value != "harmless" {
				t.Errorf("the document is %q, %v", got.Value, err)
			}
		})
	}
}

func TestErasedClicksLeaveTheFilesEvenAfterARestart(t *testing.T) {
	t.Parallel()
	dir, erased, kept := t.TempDir(), link.Ref{Code: "erased"}, link.Ref{Code: "kept"}
	db := openOn(t, vfs.Default, dir)
	clicks := clickstats.Bucket{Start: 1000, Counts: clickstats.Counts{Clicks: 2, Bots: 1}}
	// The first batch is flushed by the restart, and the second is still in the journal.
	for position := range 2 {
		db = reopen(t, db, dir)
		batch := storetest.Clicks(kept, clicks)
		for i := range batch.Hits {
			batch.Hits[i].Workspace = batch.Names.Label("team")
		}
		storetest.AddSecretClicks(batch, "team", erased, clicks)
		must(t, db.Stores().Counters.Apply(t.Context(), "s", fmt.Sprint(position), batch))
	}
	must(t, db.Stores().Counters.EraseLinks(t.Context(), "team", []link.Ref{erased}))
	must(t, db.Stores().RequestScrub(t.Context()))
	must(t, os.WriteFile(filepath.Join(dir, "counters", ingestionPrefix+"h.sst"), []byte(storetest.Secret), 0o600))
	must(t, db.Close())
	wantSecretIn(t, dir, ".sst", ".log")

	stores := openOn(t, vfs.Default, dir).Stores()
	awaitNoSecret(t, dir)
	report, err := stores.Counters.Read(t.Context(), store.Subject{Workspace: "team"}, clickstats.Query{AllTime: true})
	must(t, err)
	if want := (clickstats.Counts{Clicks: 4, Bots: 2}); report.Audience.Counts != want {
		t.Errorf("the workspace has %v, want %v", report.Audience.Counts, want)
	}
}
