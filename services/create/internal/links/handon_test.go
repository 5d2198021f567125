package links

import (
	"context"
	"sync"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// hookedList calls after once a page has been read.
type hookedList struct {
	store.Links
	after func()
}

func (h hookedList) List(ctx context.Context, q store.ListQuery) (store.Page, error) {
	defer h.after()
	return h.Links.List(ctx, q)
}

func TestHandingOnResumesAndChangesEachLinkOnce(t *testing.T) {
	f, _ := newStaffedFixture(t)
	const theirs = 2*handOnPageSize + 10
	rows := make([]Row, 2*theirs)
	for i := range rows {
		rows[i].Draft = ownedBy([]string{member.UserID, ""}[i%2])
	}
	wantErr(t, f.CreateBatch(t.Context(), owner, rows, ""), nil)
	// The first call runs out of time in its first page, and the second in its second.
	lists := 0
	f.Links = hookedList{f.Links, func() {
		lists++
		if lists == 1 || lists == 3 {
			f.pass(handOnTime)
		}
	}}

	var total, calls int64
	for token, more := "", true; more; more = token != "" {
		changed, next, err := f.HandOn(t.Context(), owner, member.UserID, colleague.UserID, token)
		wantErr(t, err, nil)
		total, calls, token = total+changed, calls+1, next
	}
	if total != theirs || calls != 3 {
		t.Errorf("%d calls changed %d links, want 3 and %d", calls, total, theirs)
	}
	for i, row := range rows {
		want, version := []string{colleague.UserID, ""}[i%2], int64(2-i%2)
		if l := f.must(f.Find(t.Context(), Name(row.Link.Ref))); l.OwnerID != want || l.Version != version {
			t.Fatalf("link %d belongs to %q at version %d, want %q at %d", i, l.OwnerID, l.Version, want, version)
		}
	}
}

func TestHandingOnUndoesNoConcurrentEdit(t *testing.T) {
	f, _ := newStaffedFixture(t)
	retitled, released := Name(f.create(ownedBy(member.UserID), "").Ref), Name(f.create(ownedBy(member.UserID), "").Ref)
	f.Links = hookedList{f.Links, sync.OnceFunc(func() {
		f.must(f.Update(t.Context(), member, retitled, Edit{Setters: []func(*link.Settings){func(s *link.Settings) { s.Title = "new" }}}))
		f.must(f.Update(t.Context(), owner, released, Edit{OwnerID: new("")}))
	})}
	if changed, next, err := f.HandOn(t.Context(), owner, member.UserID, colleague.UserID, ""); changed != 1 || next != "" || err != nil {
		t.Errorf("got %d, %q, %v; want 1 link", changed, next, err)
	}
	if l := f.must(f.Find(t.Context(), retitled)); l.Title != "new" || l.OwnerID != colleague.UserID {
		t.Errorf("the edited link has the title %q and the owner %q", l.Title, l.OwnerID)
	}
	if l := f.must(f.Find(t.Context(), released)); l.OwnerID != "" {
		t.Errorf("the link that was given to nobody belongs to %q", l.OwnerID)
	}
}

func TestHandingOnIncludesTheBin(t *testing.T) {
	f, _ := newStaffedFixture(t)
	name := Name(f.create(ownedBy(member.UserID), "").Ref)
	f.must(f.Delete(t.Context(), owner, name))
	if changed, next, err := f.HandOn(t.Context(), owner, member.UserID, colleague.UserID, ""); changed != 1 || next != "" || err != nil {
		t.Errorf("got %d, %q, %v; want 1 link", changed, next, err)
	}
	if l := f.must(f.Restore(t.Context(), owner, name)); l.OwnerID != colleague.UserID {
		t.Errorf("the restored link belongs to %q", l.OwnerID)
	}
}
