package dynamo

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
)

func withTags(l link.Link, tags ...string) link.Link {
	l.Tags = tags
	return l
}

// putAsEarlierRelease stores l without its term entries.
func putAsEarlierRelease(t *testing.T, r *fixture, l link.Link) link.Link {
	t.Helper()
	_, err := r.linkStore().put(t.Context(), &l, notNewer(l.Version))
	must(t, err)
	return l
}

func advanceBackfill(t *testing.T, r *fixture, wantDone bool) {
	t.Helper()
	done, err := backfillRun{links: r.linkStore(), began: r.now(), log: quiet}.advance(t.Context())
	if done != wantDone || err != nil {
		t.Fatalf("the backfill is done: %t, %v; want %t", done, err, wantDone)
	}
}

// openIndexed returns empty tables whose term entries count as complete.
func openIndexed(t *testing.T) *fixture {
	t.Parallel()
	r := dynalite.open(t)
	advanceBackfill(t, r, true)
	return r
}

func wantTags(t *testing.T, r *fixture, want ...string) {
	t.Helper()
	page, err := r.Links.Tags(t.Context(), store.TagQuery{Workspace: "w", Limit: 10})
	must(t, err)
	var got []string
	for _, tag := range page.Tags {
		got = append(got, tag.Name)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got the tags %q, want %q", got, want)
	}
}

func wantCount(t *testing.T, r *fixture, q store.ListQuery, want int) {
	t.Helper()
	q.Workspace, q.Limit = "w", 10
	if page, err := r.Links.List(t.Context(), q); err != nil || len(page.Links) != want {
		t.Fatalf("%+v: got %d links, %v; want %d", q, len(page.Links), err, want)
	}
}

func TestOnlyTermsThatChangeCostWrites(t *testing.T) {
	r := openIndexed(t)
	plain, tagged := newLink("plain"), withTags(newLink("tagged"), "a", "b")
	r.wantCalls(t, calls{"PutItem": 1}, func() { insert(t, r, plain) })
	r.wantCalls(t, calls{"PutItem": 3}, func() { insert(t, r, tagged) })
	for _, l := range []link.Link{plain, tagged} {
		r.wantCalls(t, calls{"GetItem": 1, "PutItem": 1}, func() { must(t, r.Links.Replace(t.Context(), edited(l))) })
	}
	r.wantCalls(t, calls{"GetItem": 1, "PutItem": 2, "DeleteItem": 1}, func() {
		must(t, r.Links.Replace(t.Context(), withTags(edited(edited(tagged)), "a", "c")))
	})
}

func TestOlderLinksAreIndexedAfterTheUpgradeHasHadTime(t *testing.T) {
	t.Parallel()
	r := dynalite.open(t)
	putAsEarlierRelease(t, r, withTags(newLink("tagged"), "old"))
	tombstone := newLink("deleted")
	tombstone.DeletedAt = tombstone.CreatedAt
	putAsEarlierRelease(t, r, tombstone)
	check := func() {
		wantTags(t, r, "old")
		wantCount(t, r, store.ListQuery{Tags: []string{"old"}}, 1)
		wantCount(t, r, store.ListQuery{Bin: true}, 1)
	}
	advanceBackfill(t, r, false)
	check()

	// The first attempt fails half way, and another process goes on once its lease has ended.
	r.advance(backfillDelay)
	r.inject(t, "Scan", 1, deny)
	if _, err := (backfillRun{links: r.linkStore(), log: quiet}).advance(t.Context()); err == nil {
		t.Fatal("the scan did not fail")
	}
	advanceBackfill(t, r, false)
	r.advance(backfillLease)
	advanceBackfill(t, r, true)
	if made := r.countCalls(check); made["Scan"] > 0 {
		t.Fatalf("with the index built, the calls were %v", made)
	}
}

// oneBatch delivers its changes once, and then runs the deferred work.
type oneBatch struct {
	store.Changes
	changes []store.Change
}

func (b oneBatch) Follow(ctx context.Context, _ string, deliver func(context.Context, store.ChangeBatch) error) error {
	var deferred func(context.Context) error
	if err := deliver(ctx, store.ChangeBatch{Changes: b.changes, Defer: func(work func(context.Context) error) { deferred = work }}); err != nil {
		return err
	}
	return deferred(ctx)
}

func TestRelayRepairsWhatAnEarlierReleaseWrote(t *testing.T) {
	r := openIndexed(t)
	first := insert(t, r, withTags(newLink("a"), "removed"))
	second := putAsEarlierRelease(t, r, withTags(edited(first), "added"))
	created := putAsEarlierRelease(t, r, withTags(newLink("b"), "new"))
	wantTags(t, r, "removed")

	ranOwnWork := false
	relay := func() {
		changes := r.RepairingIndex(oneBatch{changes: []store.Change{{Before: first, After: second}, {After: created}}})
		must(t, changes.Follow(t.Context(), "me", func(_ context.Context, batch store.ChangeBatch) error {
			batch.Defer(func(context.Context) error { ranOwnWork = true; return nil })
			return nil
		}))
	}
	relay()
	wantTags(t, r, "added", "new")
	if !ranOwnWork {
		t.Error("the follower's own deferred work did not run")
	}
	r.wantCalls(t, calls{"GetItem": 3}, relay)
}

func TestLateRemovalSparesATagThatWasPutBack(t *testing.T) {
	r := openIndexed(t)
	first := insert(t, r, withTags(newLink("a"), "tag"))
	second := withTags(edited(first))
	must(t, r.Links.Replace(t.Context(), second))
	must(t, r.Links.Replace(t.Context(), withTags(edited(second), "tag")))
	must(t, r.linkStore().removeStale(t.Context(), termEntries(&first), &second))
	wantCount(t, r, store.ListQuery{Tags: []string{"tag"}}, 1)
}

func TestEntryOfAWriteThatFailedIsRemovedOnceItIsOld(t *testing.T) {
	r := openIndexed(t)
	must(t, r.linkStore().addEntries(t.Context(), termEntries(new(withTags(newLink("never"), "tag"))), 0))
	wantCount(t, r, store.ListQuery{Tags: []string{"tag"}}, 0)
	wantTags(t, r, "tag")
	r.advance(abandonedAfter + time.Second)
	wantCount(t, r, store.ListQuery{Tags: []string{"tag"}}, 0)
	wantTags(t, r)
}

func TestTagIsCountedOnlyToTheLimit(t *testing.T) {
	r := openIndexed(t)
	fill(t, r, 4, func(l *link.Link) bool { l.Tags = []string{"many", "next"}; return true })
	r.proxy.Intercept(tinyPages(t))
	for after, want := range map[string]string{"": "many", "many": "next"} {
		page, err := r.linkStore().countTags(t.Context(), store.TagQuery{Workspace: "w", After: after, Limit: 10}, 3)
		if err != nil || !page.More || !slices.Equal(page.Tags, []store.Tag{{Name: want, Links: 3, HasMoreLinks: true}}) {
			t.Errorf("after %q: got %+v, %v", after, page, err)
		}
	}
}

func TestRestoreMakesTheEntriesThatADumpOmits(t *testing.T) {
	from := openIndexed(t)
	insert(t, from, withTags(newLink("a"), "tag"))
	records := storetest.Dump(t, from.Stores)
	if len(records) != 1 {
		t.Fatalf("the dump has %d records, want only the link", len(records))
	}
	to := dynalite.open(t)
	advanceBackfill(t, to, true)
	must(t, to.Backups.Load(t.Context(), records))
	wantTags(t, to, "tag")
}
