package embedded

import (
	"bytes"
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

func wantIntact(t *testing.T, db *DB, dir string) *DB {
	t.Helper()
	must(t, db.Close())
	return openOn(t, vfs.Default, dir)
}

func TestScrubRemovesOldValuesAndKeysFromEveryFile(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// between runs after the secret is written and before it is deleted, and returns what runs after that.
		between func(*testing.T, *database) (after func())
		kinds   []string
	}{
		"in the log": {func(*testing.T, *database) func() { return func() {} }, []string{".log"}},
		"in a table, a manifest and a recycled log": {func(t *testing.T, d *database) func() {
			must(t, d.Flush())
			return func() {}
		}, []string{".sst", "MANIFEST", ".log"}},
		"kept for a snapshot in the last level": {func(t *testing.T, d *database) func() {
			snapshot := d.NewSnapshot()
			return func() {
				must(t, d.Compact(t.Context(), beforeAllKeys, afterAllKeys, false))
				must(t, snapshot.Close())
			}
		}, []string{".sst"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			db := openOn(t, vfs.Default, dir)
			docs := store.NewCollection[string](db.Stores().Control, "notes")
			// The padding puts the secret beyond what a recycled log gets overwritten with.
			kept, err := docs.Save(t.Context(), store.Entry[string]{ID: "x", Value: strings.Repeat("padding ", 10_000) + storetest.Secret})
			must(t, err)
			deleted, err := docs.Save(t.Context(), store.Entry[string]{ID: storetest.Secret})
			must(t, err)
			after := c.between(t, db.databases[0])
			kept.Value = "harmless"
			_, err = docs.Save(t.Context(), kept)
			must(t, err)
			must(t, docs.Delete(t.Context(), deleted))
			after()
			wantSecretIn(t, dir, c.kinds...)

			must(t, db.databases[0].scrub(t.Context()))
			awaitNoSecret(t, dir)
			got, err := store.NewCollection[string](wantIntact(t, db, dir).Stores().Control, "notes").Get(t.Context(), "x")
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
		db = wantIntact(t, db, dir)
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
