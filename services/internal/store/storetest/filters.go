package storetest

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Filters checks the conditions of a store.ListQuery and the list of tags, both before and after the back end
// has built its indexes.
func Filters(t *testing.T, open func(t *testing.T) store.Stores) {
	t.Run("WithoutIndexes", func(t *testing.T) { linkSuite{open(t).Links}.checkFilters(t) })
	t.Run("WithIndexes", func(t *testing.T) {
		stores := open(t)
		BuildIndexes(t, stores)
		s := linkSuite{stores.Links}
		s.checkFilters(t)
		t.Run("OnlyLinksWithTheTermAreRead", s.onlyLinksWithTheTermAreRead)
	})
}

// BuildIndexes runs the stores' indexer until the test ends.
func BuildIndexes(t testing.TB, stores store.Stores) {
	ctx, cancel := context.WithCancel(t.Context())
	var building sync.WaitGroup
	building.Go(func() { stores.Indexer.BuildIndexes(ctx, slog.New(slog.DiscardHandler)) })
	t.Cleanup(func() {
		cancel()
		building.Wait()
	})
}

func (s linkSuite) checkFilters(t *testing.T) {
	t.Run("ConditionsSelectLinks", s.conditionsSelectLinks)
	t.Run("TermsFollowEdits", s.termsFollowEdits)
	t.Run("BinHasTheLastDeletedFirst", s.binHasTheLastDeletedFirst)
	t.Run("ImportedClicksAreFoundInTheBinToo", s.importedClicksAreFoundInTheBinToo)
	t.Run("TagsAreCountedAndPaged", s.tagsAreCountedAndPaged)
	t.Run("RefusedWritesLeaveNoTags", s.refusedWritesLeaveNoTags)
}

// insertEach inserts a link for each change, and returns them newest first. They are newer than any process,
// as in a store that has never been without its indexes.
func (s linkSuite) insertEach(t *testing.T, workspace string, changes ...func(*link.Link)) []link.Link {
	t.Helper()
	all := make([]link.Link, len(changes))
	for i, change := range changes {
		l := newLink(link.Exact, fmt.Sprint(workspace, "-", i))
		l.Workspace, l.CreatedAt = workspace, created.AddDate(100, 0, -i)
		change(&l)
		all[i] = s.insert(t, l)
	}
	return all
}

func tagged(tags ...string) func(*link.Link) { return func(l *link.Link) { l.Tags = tags } }

func (s linkSuite) wantSelected(t *testing.T, what string, q store.ListQuery, want ...link.Link) {
	t.Helper()
	q.Limit = 2
	wantEventually(t, what, want, func() []link.Link { return s.walk(t, q) })
}

func (s linkSuite) wantTags(t *testing.T, workspace string, limit int, want ...store.Tag) {
	t.Helper()
	wantEventually(t, "the tags of "+workspace, want, func() (all []store.Tag) {
		for q := (store.TagQuery{Workspace: workspace, Limit: limit}); ; {
			page, err := s.links.Tags(t.Context(), q)
			must(t, err)
			if all = append(all, page.Tags...); len(page.Tags) > limit || len(all) > 100 {
				t.Fatalf("a page with limit %d has %d tags, and all pages have %d", limit, len(page.Tags), len(all))
			}
			if !page.More {
				return all
			}
			q.After = page.Tags[len(page.Tags)-1].Name
		}
	})
}

func (s linkSuite) conditionsSelectLinks(t *testing.T) {
	all := s.insertEach(t, "where",
		func(l *link.Link) { l.Tags, l.OwnerID, l.Campaign = []string{"Red", "big"}, "ann", "Spring" },
		func(l *link.Link) { l.Tags, l.Domain = []string{"red"}, "go.example" },
		func(l *link.Link) {
			l.OwnerID, l.Campaign, l.URL = "ann", "Spring sale", "https://xn--bcher-kva.example/caf%C3%A9"
		},
		func(l *link.Link) { l.Tags, l.OwnerID, l.Disabled = []string{"BIG", "red", "reddish"}, "anna", true },
		tagged("reddish"))
	s.insertEach(t, "where1", func(l *link.Link) { l.Tags, l.OwnerID = []string{"red", "big"}, "ann" })
	for name, c := range map[string]struct {
		query store.ListQuery
		want  []link.Link
	}{
		"a tag":                    {store.ListQuery{Tags: []string{"RED"}}, []link.Link{all[0], all[1], all[3]}},
		"two tags":                 {store.ListQuery{Tags: []string{"red", "big"}}, []link.Link{all[0], all[3]}},
		"a part of a tag":          {store.ListQuery{Tags: []string{"re"}}, nil},
		"an owner":                 {store.ListQuery{Owner: "ann"}, []link.Link{all[0], all[2]}},
		"a campaign":               {store.ListQuery{Campaign: "Spring"}, all[:1]},
		"a campaign in lower case": {store.ListQuery{Campaign: "spring"}, nil},
		"a tag and an owner":       {store.ListQuery{Tags: []string{"big"}, Owner: "anna"}, all[3:4]},
		"a tag between dates":      {store.ListQuery{Tags: []string{"red"}, CreatedFrom: all[2].CreatedAt, CreatedTo: all[0].CreatedAt}, all[1:2]},
		"a domain":                 {store.ListQuery{Domain: new("go.example")}, all[1:2]},
		"the default domain":       {store.ListQuery{Domain: new(""), Tags: []string{"red"}}, []link.Link{all[0], all[3]}},
		"a trait":                  {store.ListQuery{Trait: link.IsDisabled}, all[3:4]},
		"inside a word":            {store.ListQuery{Words: link.SearchWords("DDIS")}, all[3:]},
		"as a browser shows it":    {store.ListQuery{Words: link.SearchWords("Bücher.example/café")}, all[2:3]},
	} {
		c.query.Workspace = "where"
		s.wantSelected(t, name, c.query, c.want...)
	}
}

func (s linkSuite) importedClicksAreFoundInTheBinToo(t *testing.T) {
	imported := func(clicks int64) func(*link.Link) {
		return func(l *link.Link) { l.Import = link.Import{At: created, Version: 1, Clicks: clicks} }
	}
	all := s.insertEach(t, "imports", imported(5), imported(0), imported(7), imported(0))
	live, bin := store.ListQuery{Workspace: "imports", ImportedClicks: true}, store.ListQuery{Workspace: "imports", ImportedClicks: true, Bin: true}
	s.wantSelected(t, "the links with imported clicks", live, all[0], all[2])

	binned := s.replace(t, deleted(all[2]))
	s.replace(t, deleted(all[3]))
	s.wantSelected(t, "the live ones", live, all[0])
	s.wantSelected(t, "the deleted ones", bin, binned)
}

func (s linkSuite) termsFollowEdits(t *testing.T) {
	l := s.insertEach(t, "edits", func(l *link.Link) { l.Tags, l.OwnerID = []string{"old", "kept"}, "ann" })[0]
	withTag := func(tag string) store.ListQuery { return store.ListQuery{Workspace: "edits", Tags: []string{tag}} }
	l = edited(l)
	l.Tags, l.OwnerID = []string{"KEPT", "new"}, "bob"
	s.replace(t, l)
	s.wantSelected(t, "the added tag", withTag("new"), l)
	s.wantSelected(t, "the removed tag", withTag("old"))
	s.wantSelected(t, "the new owner", store.ListQuery{Workspace: "edits", Owner: "bob"}, l)
	s.wantSelected(t, "the old owner", store.ListQuery{Workspace: "edits", Owner: "ann"})
	s.wantTags(t, "edits", 10, store.Tag{Name: "KEPT", Links: 1}, store.Tag{Name: "new", Links: 1})

	l = s.replace(t, deleted(l))
	s.wantSelected(t, "a deleted link's tag", withTag("new"))
	s.wantTags(t, "edits", 10)
	l = s.replace(t, restored(l))
	s.wantSelected(t, "a restored link's tag", withTag("kept"), l)
}

func (s linkSuite) binHasTheLastDeletedFirst(t *testing.T) {
	all := s.insertEach(t, "bin", tagged("a"), tagged(), tagged("a"), tagged(), tagged())
	for minute, i := range []int{1, 3, 0, 2} {
		all[i] = deleted(all[i])
		all[i].DeletedAt = created.Add(time.Duration(minute) * time.Minute)
		s.replace(t, all[i])
	}
	bin := store.ListQuery{Workspace: "bin", Bin: true}
	s.wantSelected(t, "the bin", bin, all[2], all[0], all[3], all[1])
	s.wantSelected(t, "a tag in the bin", store.ListQuery{Workspace: "bin", Bin: true, Tags: []string{"A"}}, all[2], all[0])
	s.wantSelected(t, "dates in the bin", store.ListQuery{Workspace: "bin", Bin: true, CreatedFrom: all[1].CreatedAt}, all[0], all[1])

	s.replace(t, restored(all[0]))
	purged := edited(all[3])
	purged.PurgedAt = purged.UpdatedAt
	s.replace(t, purged)
	s.wantSelected(t, "the bin after a restore and a purge", bin, all[2], all[1])
}

func (s linkSuite) tagsAreCountedAndPaged(t *testing.T) {
	// Each of these characters takes 12 bytes once it is normalised, which is too long for a key.
	long := strings.Repeat("\U0001d160", 127)
	s.insertEach(t, "tags", tagged("Straße", "a b", "a\x00"), tagged("STRASSE", "strasse", "a"), tagged("a", long+"x"), tagged(long+"y"))
	// The long tags are ordered by their hashes.
	first, second := store.Tag{Name: long + "x", Links: 1}, store.Tag{Name: long + "y", Links: 1}
	if store.TagTerm(first.Name) > store.TagTerm(second.Name) {
		first, second = second, first
	}
	for _, limit := range []int{1000, 2} {
		s.wantTags(t, "tags", limit, store.Tag{Name: "a", Links: 2}, store.Tag{Name: "a\x00", Links: 1}, store.Tag{Name: "a b", Links: 1},
			store.Tag{Name: "Straße", Links: 2}, first, second)
	}
}

func (s linkSuite) refusedWritesLeaveNoTags(t *testing.T) {
	l := s.insertEach(t, "refused", tagged("kept"))[0]
	rival := l
	rival.CreateToken, rival.Tags = link.NewToken(), []string{"kept", "lost"}
	_, err := s.links.Insert(t.Context(), rival)
	wantError(t, "the second insert", err, store.ErrTaken)

	late := edited(l)
	late.Tags = []string{"late"}
	s.replace(t, edited(l))
	wantError(t, "the second edit", s.links.Replace(t.Context(), late), store.ErrConflict)
	s.wantTags(t, "refused", 10, store.Tag{Name: "kept", Links: 1})
}

// onlyLinksWithTheTermAreRead tells an index from a scan by the end of the list. After a full page, a scan can't
// know that none of the older links match.
func (s linkSuite) onlyLinksWithTheTermAreRead(t *testing.T) {
	all := s.insertEach(t, "narrow", func(l *link.Link) { l.Tags, l.OwnerID, l.Campaign = []string{"rare"}, "ann", "rare" }, tagged("common"))
	s.wantListed(t, "narrow", 10, all...)
	for _, q := range []store.ListQuery{{Tags: []string{"rare"}}, {Owner: "ann"}, {Campaign: "rare"}} {
		q.Workspace, q.Limit = "narrow", 1
		wantEventually(t, "the only page", store.Page{Links: all[:1]}, func() store.Page {
			page, err := s.links.List(t.Context(), q)
			must(t, err)
			return page
		})
	}
}
