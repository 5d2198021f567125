package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStores(t *testing.T) store.Stores {
	db, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db.Stores()
}

// fakeStore dumps its records, and then returns err.
type fakeStore struct {
	store.Backups

	records []store.Record
	err     error
}

func (l fakeStore) Dump(_ context.Context, emit func(store.Record) error) ([]string, error) {
	for _, r := range l.records {
		if err := emit(r); err != nil {
			return nil, err
		}
	}
	return []string{"far", "here"}, l.err
}

func newLink(code, title string) store.Record {
	return store.Record{Link: &link.Link{
		Ref: link.Ref{Code: code}, Settings: link.Settings{URL: "https://example.com/" + code, Title: title}, Kind: link.Alias, Version: 1,
	}}
}

func oneOfEach() []store.Record {
	clicks := &store.Clicks{Subject: store.Subject{Link: link.Ref{Code: "a"}}, Period: store.PeriodAllTime}
	for _, parts := range new(clickstats.Encoder).ByHour([]clickstats.Point{{Visitor: 1}, {Visitor: 2}, {Bot: true}}, &clickstats.Names{}) {
		clicks.Parts = slices.Clone(parts)
	}
	return []store.Record{
		newLink("a", ""),
		{Clicks: clicks},
		store.DamagedLink(link.Slot{Folded: "lost"}),
		{Document: &store.Document{Collection: "c", ID: "d", Token: link.Token{1}, Body: []byte("body")}},
	}
}

// severalBlocks returns links that fill two blocks and begin a third.
func severalBlocks() (records []store.Record) {
	for i := range 9 {
		records = append(records, newLink(fmt.Sprint("l", i), strings.Repeat("x", blockBytes/4)))
	}
	return records
}

func written(t testing.TB, from store.Backups) ([]byte, Summary) {
	t.Helper()
	var file bytes.Buffer
	_, err := Write(t.Context(), &file, Source{Store: from, Region: "here", OtherRegions: []string{"near"}})
	must(t, err)
	whole, err := Verify(bytes.NewReader(file.Bytes()))
	must(t, err)
	return file.Bytes(), whole
}

func isRefusal(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, errTruncated) || errors.Is(err, errNotBackup) || errors.Is(err, ErrNewer)
}

func TestSummarySaysWhatABackupHasAndLacks(t *testing.T) {
	file, s := written(t, fakeStore{records: oneOfEach()})
	if s.Contents != (Contents{1, 1, 1, 1}) || s.Clicks != 2 || s.Bytes != int64(len(file)) || s.Region != "here" ||
		!slices.Equal(s.OtherRegions, []string{"far", "near"}) || !slices.Equal(s.Damage, []string{"the link /lost"}) {
		t.Errorf("got %+v", s)
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	file, _ := written(t, fakeStore{records: oneOfEach()})
	for at := range file {
		if _, err := Verify(bytes.NewReader(file[:at])); !errors.Is(err, errTruncated) {
			t.Fatalf("cut at %d: %v", at, err)
		}
		changed := slices.Clone(file)
		changed[at] ^= 1 << (at % 8)
		if _, err := Verify(bytes.NewReader(changed)); !isRefusal(err) || errors.Is(err, ErrNewer) {
			t.Fatalf("changed at %d: %v", at, err)
		}
	}
	if _, err := Verify(bytes.NewReader(append(file, 0))); !errors.Is(err, ErrDamaged) {
		t.Errorf("with a byte added: %v", err)
	}
}

func TestANewerBackupIsRefusedByName(t *testing.T) {
	_, err := Verify(bytes.NewReader(append([]byte(magic), envelope.Seal(formatVersion+1, nil)...)))
	if want := "the backup is in a newer format; upgrade kurz (found version 3, this build reads up to 2)"; !errors.Is(err, ErrNewer) || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestAFailedDumpLeavesNoEndMarker(t *testing.T) {
	var file bytes.Buffer
	if _, err := Write(t.Context(), &file, Source{Store: fakeStore{records: severalBlocks(), err: io.ErrClosedPipe}}); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %v", err)
	}
	if _, err := Verify(&file); !errors.Is(err, errTruncated) {
		t.Errorf("got %v", err)
	}
}

func TestAnInterruptedRestoreIsKnownAndCanBeRepeated(t *testing.T) {
	file, whole := written(t, fakeStore{records: severalBlocks()})
	other, otherWhole := written(t, fakeStore{records: oneOfEach()})
	target, ctx := Target{Stores: openStores(t)}, t.Context()
	has := func(code string) bool {
		l, err := store.Find(ctx, target.Stores.Links, link.Ref{Code: code}, store.Strong)
		return err == nil && l.LastWrite.Token == store.RestoredToken
	}

	cut := io.MultiReader(bytes.NewReader(file[:len(file)/2]), iotest.ErrReader(io.ErrClosedPipe))
	if err := Restore(ctx, cut, whole, target); !errors.Is(err, io.ErrClosedPipe) || !has("l0") || has("l8") {
		t.Fatalf("want a part restored, got %v", err)
	}
	for _, docs := range []store.Documents{target.Stores.Control, target.Stores.State} {
		if err := store.CheckRestored(ctx, docs); !errors.Is(err, store.ErrUnfinishedRestore) {
			t.Errorf("a server would start: %v", err)
		}
	}
	if err := Restore(ctx, bytes.NewReader(other), otherWhole, target); !errors.Is(err, ErrNotEmpty) || has("a") {
		t.Errorf("another backup on top: %v", err)
	}
	must(t, Restore(ctx, bytes.NewReader(file), whole, target))
	must(t, store.CheckRestored(ctx, target.Stores.Control, target.Stores.State))
	if err := Restore(ctx, bytes.NewReader(file), whole, target); !errors.Is(err, ErrNotEmpty) || !has("l8") {
		t.Errorf("once more: %v", err)
	}
}

func TestAFileThatChangesAfterItWasVerifiedNeverFinishes(t *testing.T) {
	_, whole := written(t, fakeStore{})
	other, _ := written(t, fakeStore{records: oneOfEach()})
	s := openStores(t)
	if err := Restore(t.Context(), bytes.NewReader(other), whole, Target{Stores: s}); err == nil || store.CheckRestored(t.Context(), s.Control) == nil {
		t.Errorf("the restore passes for whole: %v", err)
	}
}

func TestTheBackupsSecretAndTheTargetsAdminKeyWin(t *testing.T) {
	ctx := t.Context()
	provisioned := func(key string) (store.Stores, secrets.Root) {
		s := openStores(t)
		root, err := secrets.New(s.Control).Root(ctx)
		must(t, errors.Join(err, secrets.New(s.Control).SetAdminKey(ctx, auth.HashKey(key))))
		return s, root
	}
	from, root := provisioned("old")
	to, _ := provisioned("new")
	file, whole := written(t, from.Backups)
	must(t, Restore(ctx, bytes.NewReader(file), whole, Target{Stores: to}))
	if got, err := secrets.New(to.Control).Root(ctx); err != nil || !bytes.Equal(got, root) {
		t.Errorf("the root secret is not the backup's: %v", err)
	}
	if got, err := secrets.New(to.Control).AdminKey(ctx); err != nil || !got.Equal(auth.HashKey("new")) {
		t.Errorf("the admin key is not the target's: %v", err)
	}
}

func TestCountsOnlyLeavesTheRestAlone(t *testing.T) {
	file, whole := written(t, fakeStore{records: oneOfEach()})
	target, ctx := Target{Stores: openStores(t), CountsOnly: true}, t.Context()
	_, err := target.Stores.Links.Insert(ctx, *newLink("a", "edited since").Link)
	must(t, err)
	whole.FinishedAt = time.Now().Add(time.Hour)
	must(t, Restore(ctx, bytes.NewReader(file), whole, target))

	l, err := store.Find(ctx, target.Stores.Links, link.Ref{Code: "a"}, store.Strong)
	must(t, err)
	totals, err := target.Stores.Counters.Totals(ctx, []link.Ref{l.Ref})
	if must(t, err); l.Title != "edited since" || totals[0] != (clickstats.Counts{Clicks: 2, Bots: 1}) {
		t.Errorf("got the title %q and the counts %v", l.Title, totals)
	}
	if note, err := store.Restores(target.Stores.State).Get(ctx, store.RestoreID); err != nil || note.Value.CountedUntil.After(time.Now()) {
		t.Errorf("a clock that was ahead would hide new clicks: %+v, %v", note.Value, err)
	}
	if err := Restore(ctx, bytes.NewReader(file), whole, target); !errors.Is(err, ErrNotEmpty) {
		t.Errorf("once more: %v", err)
	}
}
