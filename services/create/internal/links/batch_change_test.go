package links

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// batchOf returns a batch with a minute's time, and the errors that its rows will get.
func batchOf(rows ...ChangeRow) (ChangeBatch, []error) {
	errs := make([]error, len(rows))
	return ChangeBatch{Rows: rows, StartBy: noon.Add(time.Minute), Done: func(i int, _ *link.Link, err error) { errs[i] = err }}, errs
}

func TestTagChangeKeepsTheOtherTags(t *testing.T) {
	for _, c := range []struct{ has, add, remove, want string }{
		{"a b", "c", "", "a b c"},
		{"a b", "A c C", "", "a b c"},
		{"a Straße b", "", "STRASSE x", "a b"},
		{"a b", "A", "a", "A b"},
		{"a b A", "a", "A", "a b"},
		{"old new", "NEW", "old", "new"},
		{"a", "", "a", ""},
	} {
		s := link.Settings{Tags: strings.Fields(c.has)}
		err := TagChange{Add: strings.Fields(c.add), Remove: strings.Fields(c.remove)}.apply(&s)
		if got := strings.Join(s.Tags, " "); err != nil || got != c.want {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
	var full link.Settings
	for i := range maxTags {
		full.Tags = append(full.Tags, fmt.Sprint(i))
	}
	wantField(t, TagChange{Add: []string{"more"}}.apply(&full), "add_tags")
	wantErr(t, TagChange{Add: []string{"more"}, Remove: []string{"7"}}.apply(&full), nil)
}

func TestConcurrentBatchesLoseNoTag(t *testing.T) {
	f := newFixture(t)
	name := Name{Code: f.create(plain, "").Code}
	want := strings.Fields("a b c d e f g h")
	var batches sync.WaitGroup
	for _, tag := range want {
		batches.Go(func() {
			b, errs := batchOf(ChangeRow{Name: name, Edit: Edit{Tags: TagChange{Add: []string{tag}}}})
			if err := f.UpdateBatch(t.Context(), owner, b); err != nil || errs[0] != nil {
				t.Error(err, errs)
			}
		})
	}
	batches.Wait()
	if got := f.must(f.Find(t.Context(), name)).Tags; !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("the link has the tags %v", got)
	}
}

func TestRowsOfOneLinkApplyInOrderUntilTimeIsUp(t *testing.T) {
	f := newFixture(t)
	f.create(aliased("one"), "")
	var rows []ChangeRow
	for i := range int64(61) {
		retitle := func(s *link.Settings) {
			s.Title = fmt.Sprint(i)
			f.pass(time.Second)
		}
		name := []Name{{Code: "one"}, {Code: "ONE", Domain: "sho.example"}}[i%2]
		rows = append(rows, ChangeRow{Name: name, Edit: Edit{Version: new(i + 1), Setters: []func(*link.Settings){retitle}}})
	}
	b, errs := batchOf(rows...)
	wantErr(t, f.UpdateBatch(t.Context(), owner, b), nil)
	wantErr(t, errs[59], nil)
	wantErr(t, errs[60], ErrNotTried)
	if got := f.must(f.Find(t.Context(), Name{Code: "one"})).Title; got != "59" {
		t.Errorf("the title is %q", got)
	}
}

func TestBatchLimitsOnlyThePasswordsThatItSets(t *testing.T) {
	f := newFixture(t)
	b, _ := batchOf(slices.Repeat([]ChangeRow{{Name: Name{Code: "x"}, Edit: Edit{Password: new("")}}}, maxBatchPasswords+1)...)
	wantErr(t, f.UpdateBatch(t.Context(), owner, b), nil)
	*b.Rows[0].Edit.Password = "shared by all rows"
	wantField(t, f.UpdateBatch(t.Context(), owner, b), "links")
}

func TestBatchDeleteReturnsEachLinkToTheQuotaOnce(t *testing.T) {
	f := newFixture(t)
	f.workspace.LinkQuota = 3
	wantErr(t, f.Recount(t.Context(), owner.Workspace), nil)
	var rows []ChangeRow
	for range 3 {
		rows = append(rows, ChangeRow{Name: Name{Code: f.create(plain, "").Code}})
	}
	b, _ := batchOf(rows[0], rows[1], rows[0])
	wantErr(t, f.DeleteBatch(t.Context(), owner, b), nil)
	f.create(plain, "")
	f.create(plain, "")
	f.wantFull()
}
