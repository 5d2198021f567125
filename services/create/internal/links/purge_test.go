package links

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

func TestNothingBringsBackAPurgedLink(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	draft := Draft{Settings: link.Settings{URL: "https://example.com/secret", Title: "secret"}}
	l := f.create(draft, "once")
	name := Name(l.Ref)
	f.must(f.SetBlocked(ctx, owner, name, true, "secret"))
	if _, err := f.Purge(ctx, "k2", stranger.Workspace, l.Ref); !errors.Is(err, ErrNothingToPurge) {
		t.Errorf("another workspace's purge: %v", err)
	}
	tombstone := f.must(f.Purge(ctx, "k1", owner.Workspace, l.Ref))
	if text := fmt.Sprintf("%+v", tombstone); strings.Contains(text, "secret") || !tombstone.Deleted() {
		t.Errorf("the tombstone is %s", text)
	}

	for what, change := range map[string]func() (link.Link, error){
		"restore": func() (link.Link, error) { return f.Restore(ctx, owner, name) },
		"update":  func() (link.Link, error) { return f.Update(ctx, owner, name, Edit{Password: new("")}) },
		"block":   func() (link.Link, error) { return f.SetBlocked(ctx, owner, name, true, "secret") },
	} {
		if _, err := change(); !errors.Is(err, ErrPurged) {
			t.Errorf("%s: %v", what, err)
		}
	}
	rows := []ImportRow{{Link: link.Link{Ref: l.Ref, Settings: draft.Settings}}}
	if err := f.Import(ctx, owner, rows, ImportOptions{}); err != nil || rows[0].Outcome != Refused {
		t.Errorf("import: %v, %v", rows[0].Outcome, err)
	}
	for what, got := range map[string]link.Link{
		"a repeat of the create": f.create(draft, "once"),
		"a second purge":         f.must(f.Purge(ctx, "k1", owner.Workspace, l.Ref)),
		"a delete":               f.must(f.Delete(ctx, owner, name)),
	} {
		if !got.Purged() || got.Version != tombstone.Version {
			t.Errorf("%s gives %+v", what, got)
		}
	}
	f.wantLinks(0)
}

func TestPurgedAmongFindsSiblings(t *testing.T) {
	f := newFixture(t)
	head, sibling := link.Ref{Code: "aB3"}, link.Ref{Code: "Ab3"}
	rows := []ImportRow{{Link: link.Link{Ref: head, Settings: plain.Settings}}, {Link: link.Link{Ref: sibling, Settings: plain.Settings}}}
	if err := f.Import(t.Context(), owner, rows, ImportOptions{}); err != nil {
		t.Fatal(err)
	}
	f.must(f.Purge(t.Context(), "k1", owner.Workspace, sibling))
	if got, err := f.PurgedAmong(t.Context(), []link.Ref{head, sibling, {Code: "free"}}); err != nil || len(got) != 1 || got[0].Ref != sibling {
		t.Errorf("got %v, %v", got, err)
	}
}
