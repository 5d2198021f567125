package embedded

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// indexAll does all the work that the indexer would do in time.
func indexAll(t *testing.T, db *DB) {
	t.Helper()
	run := newIndexRun(db.records)
	for now := time.Now(); ; now = now.Add(markDelay) {
		busy, err := run.round(t.Context(), now)
		must(t, err)
		if !busy && len(run.pending) == 0 {
			return
		}
	}
}

// insertOld inserts n links that were created a second apart, and returns them oldest first.
func insertOld(t *testing.T, db *DB, n int, change func(i int, l *link.Link)) []link.Link {
	t.Helper()
	all := make([]link.Link, n)
	for i := range all {
		all[i] = newLink(fmt.Sprint("c", i))
		all[i].CreatedAt = longAgo.Add(time.Duration(i) * time.Second)
		change(i, &all[i])
	}
	for _, err := range db.Stores().Links.InsertMany(t.Context(), all) {
		must(t, err)
	}
	return all
}

func replace(t *testing.T, db *DB, l *link.Link, change func()) {
	change()
	l.Version, l.LastWrite.Token = l.Version+1, link.NewToken()
	if err := db.Stores().Links.Replace(t.Context(), *l); err != nil {
		t.Error(err)
	}
}

// search returns the codes on all pages, and the number of pages.
func search(t *testing.T, db *DB, q store.ListQuery) (codes []string, pages int) {
	t.Helper()
	q.Workspace, q.Limit = link.DefaultWorkspace, 100
	for more := true; more; pages++ {
		page, err := db.Stores().Links.List(t.Context(), q)
		must(t, err)
		for _, l := range page.Links {
			codes = append(codes, l.Code)
		}
		q.Cursor, more = page.Next, len(page.Next) > 0
	}
	return codes, pages
}

func wantFound(t *testing.T, db *DB, q store.ListQuery, want ...string) {
	t.Helper()
	if got, _ := search(t, db, q); !slices.Equal(got, want) {
		t.Fatalf("%+v: got %q, want %q", q, got, want)
	}
}

func withWord(word string) store.ListQuery { return store.ListQuery{Words: []string{word}} }

func TestRareLinkIsOnTheFirstPageOnceIndexed(t *testing.T) {
	db := openOn(t, vfs.NewMem(), "data")
	insertOld(t, db, maxScannedLinks+2*blockLinks, func(i int, l *link.Link) {
		if i == 0 {
			l.Title, l.Tags, l.OwnerID, l.Domain, l.Disabled = "Marzipan", []string{"rare"}, "ann", "go.example", true
		}
	})
	for _, wantPages := range []int{2, 1} {
		for _, q := range []store.ListQuery{
			withWord("arzipa"), {Tags: []string{"rare"}}, {Owner: "ann"}, {Domain: new("go.example")}, {Trait: link.IsDisabled},
		} {
			if codes, pages := search(t, db, q); !slices.Equal(codes, []string{"c0"}) || pages != wantPages {
				t.Errorf("%+v: got %q in %d pages, want c0 in %d", q, codes, pages, wantPages)
			}
		}
		indexAll(t, db)
	}
}

func TestSearchesAgreeWithAScanWhileTheIndexesChange(t *testing.T) {
	fs, random := vfs.NewMem(), rand.New(rand.NewPCG(15, 15))
	db := openOn(t, fs, "data")
	run, links := newIndexRun(db.records), map[string]*link.Link{}
	word := func() string { return fmt.Sprintf("word%03dx", random.IntN(600)) }
	describe := func(l *link.Link) {
		l.Title, l.Tags, l.Disabled = word(), []string{word()[:6], word()[:5]}, random.IntN(300) == 0
		if random.IntN(200) == 0 {
			l.Title += strings.Repeat("-", blockBytes/2)
		}
	}
	for step := range 40 {
		// Most links go into a narrow range of times, so that blocks grow and are split.
		added := insertOld(t, db, random.IntN(120), func(i int, l *link.Link) {
			l.Code = fmt.Sprint(step, "-", i)
			l.CreatedAt = longAgo.Add(time.Duration(random.IntN(1+step*step)) * time.Second)
			describe(l)
		})
		for i := range added {
			links[added[i].Code] = &added[i]
		}
		codes := slices.Sorted(maps.Keys(links))
		for range 20 {
			l := links[codes[random.IntN(len(codes))]]
			replace(t, db, l, func() {
				if l.DeletedAt = (time.Time{}); random.IntN(3) == 0 {
					l.DeletedAt = longAgo.Add(time.Duration(random.IntN(9)) * time.Hour)
				}
				describe(l)
			})
		}
		if step%13 == 12 {
			must(t, db.Close())
			db = openOn(t, fs, "data")
			run = newIndexRun(db.records)
		} else if step > 3 {
			_, err := run.round(t.Context(), time.Now().Add(time.Duration(step/2)*markDelay))
			must(t, err)
		}
		for _, q := range []store.ListQuery{
			withWord(word()), withWord(word()[2:6]),
			{Words: []string{word()[:7]}, Tags: []string{word()[:5]}},
			{Tags: []string{word()[:6], word()[:5]}},
			{Trait: link.IsDisabled},
			{Bin: true},
		} {
			q.Workspace = link.DefaultWorkspace
			selects := q.Selector()
			got, _ := search(t, db, q)
			if want := slices.DeleteFunc(slices.Clone(codes), func(code string) bool { return !selects(links[code]) }); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
				t.Fatalf("step %d, %+v: got %q, want %q", step, q, got, want)
			}
		}
	}
	if blocks := len(keysOf(t, db, filterPart(link.DefaultWorkspace, 0))); blocks < 6 {
		t.Fatalf("there are only %d blocks, so the filters were hardly tested", blocks)
	}
}

func keysOf(t *testing.T, db *DB, prefix []byte) (keys []string) {
	must(t, scan(db.records.db, prefix, prefixEnd(prefix), func(key, _ []byte) (bool, error) {
		keys = append(keys, string(key))
		return true, nil
	}))
	return keys
}

func TestEditsDuringTheBuildAreFound(t *testing.T) {
	db := openOn(t, vfs.NewMem(), "data")
	all := insertOld(t, db, 2*linksPerRound, func(_ int, l *link.Link) { l.Tags = []string{"old"} })
	storetest.BuildIndexes(t, db.Stores())
	const editors = 8
	var editing sync.WaitGroup
	for editor := range editors {
		editing.Go(func() {
			for i := editor; i < len(all); i += editors {
				replace(t, db, &all[i], func() { all[i].Title, all[i].Tags = "marzipan", []string{"new"} })
			}
		})
	}
	editing.Wait()
	eventually.True(t, "the terms to be built", func() bool { return db.records.indexes.usable().terms })
	if codes, _ := search(t, db, withWord("marzipan")); len(codes) != len(all) {
		t.Errorf("found %d of %d links", len(codes), len(all))
	}
	page, err := db.Stores().Links.Tags(t.Context(), store.TagQuery{Workspace: link.DefaultWorkspace, Limit: 10})
	if want := []store.Tag{{Name: "new", Links: int64(len(all))}}; err != nil || !slices.Equal(page.Tags, want) {
		t.Errorf("got the tags %v, %v; want %v", page.Tags, err, want)
	}
}

func TestIndexesAreKeptUnlessAnEarlierReleaseHasWritten(t *testing.T) {
	fs := vfs.NewMem()
	db := openOn(t, fs, "data")
	l := insertOld(t, db, blockLinks, func(_ int, l *link.Link) { l.Tags = []string{l.Code} })[0]
	indexAll(t, db)
	must(t, db.Close())

	db = openOn(t, fs, "data")
	if usable := db.records.indexes.usable(); !usable.terms || !usable.text {
		t.Fatalf("after a restart, the usable indexes are %+v", usable)
	}
	// An earlier release writes only the record, and runs no indexer.
	l.Title, l.Tags = "marzipan", []string{"new"}
	record, err := link.Encode(&l)
	must(t, err)
	must(t, db.records.db.Set(linkKey(l.Slot().Key()), record, pebble.Sync))
	must(t, db.Close())

	db = openOn(t, fs, "data")
	for range 2 {
		wantFound(t, db, withWord("marzipan"), l.Code)
		wantFound(t, db, store.ListQuery{Tags: []string{"new"}}, l.Code)
		page, err := db.Stores().Links.Tags(t.Context(), store.TagQuery{Workspace: l.Workspace, Limit: 1})
		if err != nil || page.Tags[0].Name != "c1" {
			t.Fatalf("the first tag is %v, %v", page.Tags, err)
		}
		indexAll(t, db)
	}
}

func TestPurgedTextLeavesTheFilters(t *testing.T) {
	db := openOn(t, vfs.NewMem(), "data")
	all := insertOld(t, db, blockLinks, func(int, *link.Link) {})
	passes := func(word string) (passed bool) {
		must(t, withIterators(db.records.db, func(its *iterators) error {
			s, err := openTextSearch(t.Context(), its, link.DefaultWorkspace, queryProbes(new(withWord(word))))
			must(t, err)
			position, err := s.seek(olderThan(all[1].CreatedAt))
			passed = position != nil
			return err
		}))
		return passed
	}
	l := &all[0]
	replace(t, db, l, func() { l.Title = "confidential" })
	if indexAll(t, db); !passes("confidential") {
		t.Fatal("the filter lacks the link's text")
	}
	replace(t, db, l, func() { l.Title, l.DeletedAt, l.PurgedAt = "", longAgo, longAgo })
	if indexAll(t, db); passes("confidential") {
		t.Fatal("the filter still has the purged link's text")
	}

	for i := range all[1:] {
		replace(t, db, &all[i+1], func() { all[i+1].DeletedAt, all[i+1].PurgedAt = longAgo, longAgo })
	}
	indexAll(t, db)
	for _, kind := range []byte{termPrefix, filterPrefix, unfilteredPrefix} {
		if keys := keysOf(t, db, []byte{kind}); len(keys) > 0 {
			t.Errorf("with all links purged, these keys are left: %q", keys)
		}
	}
}
