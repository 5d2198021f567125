package erasures

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

var check = standintest.Check

func newOptions(t *testing.T) Options {
	quiet := slog.New(slog.DiscardHandler)
	db, err := embedded.Open(t.TempDir(), quiet)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return Options{State: db.Stores().State, Log: quiet}
}

func numbers(t *testing.T, l *Log) (all []uint64) {
	for e, err := range l.After(t.Context(), 0) {
		check(t, err)
		all = append(all, e.Number)
	}
	return all
}

func TestErasuresOfRacingInstancesReachANewOneOnce(t *testing.T) {
	opts := newOptions(t)
	many := Erasure{Workspace: "big"}
	for i := range 1000 {
		many.Links = append(many.Links, link.Ref{Domain: strings.Repeat("d", 253), Code: fmt.Sprint(i, strings.Repeat("é", 250))})
	}
	one, whole := Erasure{Workspace: "small", Links: []link.Ref{{Code: "sale"}}}, Erasure{Workspace: "closed", WholeWorkspace: true}
	for range 2 {
		var adding errgroup.Group
		for _, e := range []Erasure{many, one, whole, one} {
			adding.Go(func() error { return NewLog(opts).Add(t.Context(), e) })
		}
		check(t, adding.Wait())
	}

	l := NewLog(opts)
	if last, err := l.Sync(t.Context()); last != 1000/linksPerRecord+2 || err != nil {
		t.Errorf("the last entry is %d, %v", last, err)
	}
	kept := []click.Click{{Workspace: "small", Link: link.Ref{Code: "Sale"}}, {Workspace: "other", Link: link.Ref{Code: "any"}}}
	all := append([]click.Click{
		{Workspace: "big", Link: many.Links[999]}, {Workspace: "small", Link: one.Links[0]}, {Workspace: "closed", Link: link.Ref{Code: "any"}},
	}, kept...)
	if got := l.Drop(all); !slices.Equal(got, kept) || all[0].Workspace != "big" {
		t.Errorf("kept %v of %v", got, all)
	}
}

func TestMemoryHoldsTheLatestLinksOnly(t *testing.T) {
	l := NewLog(Options{})
	ref := func(n int) link.Ref { return link.Ref{Code: strconv.Itoa(n)} }
	const links = 2*MaxLinks + 1
	for n := range links {
		l.remember(Entry{Number: uint64(n + 1), Erasure: Erasure{Workspace: "w", Links: []link.Ref{ref(n)}}})
	}
	if l.Has("w", ref(0)) || !l.Has("w", ref(links-MaxLinks)) {
		t.Error("the oldest link should be forgotten, and the last MaxLinks remembered")
	}
}

func TestPruneKeepsWhatTheArchiveNeedsAndTheLastEntry(t *testing.T) {
	l := NewLog(newOptions(t))
	for n, age := range []time.Duration{keepFor, keepFor, 0, keepFor} {
		_, err := l.records.Save(t.Context(), store.Entry[record]{ID: recordID(uint64(n + 1)), Value: record{At: time.Now().Add(-age)}})
		check(t, err)
	}
	_, err := l.Sync(t.Context())
	check(t, err)
	wantAfterPrune := func(archived uint64, want ...uint64) {
		t.Helper()
		check(t, l.prune(t.Context(), func(context.Context) (uint64, error) { return archived, nil }))
		if got := numbers(t, l); !slices.Equal(got, want) {
			t.Errorf("the entries %v are left, want %v", got, want)
		}
	}
	wantAfterPrune(1, 2, 3, 4)
	wantAfterPrune(4, 3, 4)
	check(t, l.records.Remove(t.Context(), recordID(3)))
	wantAfterPrune(4, 4)
}
