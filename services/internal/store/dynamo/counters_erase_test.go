package dynamo

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
)

// team is a workspace with a link to erase and a link to keep. It has a shard of its own.
type team struct {
	r            *fixture
	name         string
	erased, kept link.Ref
	// campaign, unless it is empty, has all clicks except half of the erased link's, which are in the campaign
	// storetest.Secret.
	campaign string
	batches  int
	// keptClicks is by quarter-hour.
	keptClicks countsByMinute
}

func (r *fixture) team(t *testing.T, name, campaign string) *team {
	w := &team{
		r: r, name: name, campaign: campaign,
		erased: link.Ref{Code: name + "-erased"}, kept: link.Ref{Code: name + "-kept"}, keptClicks: countsByMinute{},
	}
	must(t, w.apply(t.Context(), r.peer.Counters, w.batch(monday+1, true)))
	r.advance(settleTime)
	return w
}

// batch has a click on the kept link, and two on the other if that is asked for.
func (w *team) batch(at clickstats.Minute, withErased bool) *clickstats.Batch {
	w.batches++
	one := clickstats.Counts{Clicks: 1}
	w.keptClicks.add(at.Quarter(), one)
	batch := storetest.Clicks(w.kept, clickstats.Bucket{Start: at, Counts: one})
	batch.Hits[0].Workspace = batch.Names.Label(w.name)
	if withErased {
		storetest.AddSecretClicks(batch, w.name, w.erased, clickstats.Bucket{Start: at, Counts: clickstats.Counts{Clicks: 2}})
	}
	for i := range batch.Hits {
		batch.Hits[i].Point.Labels[clickstats.Campaign] = batch.Names.Label(w.campaign)
	}
	if withErased && w.campaign != "" {
		batch.Hits[1].Point.Labels[clickstats.Campaign] = batch.Names.Label(storetest.Secret)
	}
	return batch
}

func (w *team) apply(ctx context.Context, c store.Counters, batch *clickstats.Batch) error {
	return c.Apply(ctx, w.name, fmt.Sprintf("%06d", w.batches), batch)
}

func (w *team) erase(ctx context.Context, c store.Counters) error {
	return c.EraseLinks(ctx, w.name, []link.Ref{w.erased})
}

func (w *team) subject() store.Subject { return store.Subject{Workspace: w.name} }

// check searches the stored items for the secret, and compares the counts that remain with the kept link's.
func (w *team) check(t *testing.T) {
	t.Helper()
	peer := w.r.peer.Counters.(counters)
	pks := []string{linkPK(w.erased)}
	for _, s := range []store.Subject{w.subject(), store.CampaignSubject(w.name, w.campaign), store.CampaignSubject(w.name, storetest.Secret)} {
		pks = append(pks, sharedPK(s, workspacePartition(w.name)))
	}
	for _, pk := range pks {
		for it, err := range peer.table.between(t.Context(), pk, "a", "z") {
			must(t, err)
			f := readItem(it)
			stored := bytes.Join([][]byte{f.parts(attrParts), f.blob(attrFrozen), f.blob(attrSum)}, nil)
			if bytes.Contains(stored, []byte(storetest.Secret)) {
				t.Errorf("the item %v still has the secret", f.key())
			}
		}
	}
	w.checkCounts(t, w.subject())
	if w.campaign != "" {
		w.checkCounts(t, store.CampaignSubject(w.name, w.campaign))
	}
}

func (w *team) checkCounts(t *testing.T, subject store.Subject) {
	t.Helper()
	report, err := w.r.peer.Counters.Read(t.Context(), subject, clickstats.Query{Span: clickstats.Span{From: monday, To: friday}, AllTime: true})
	must(t, err)
	got := countsByMinute{}
	for _, b := range report.Buckets {
		got.add(b.Start.Quarter(), b.Counts)
	}
	if d := storetest.AudienceDiff(&report.Audience, report.Buckets); d != "" || !maps.Equal(got, w.keptClicks) {
		t.Errorf("%v: got the quarter-hours %v, want %v\n%s", subject, got, w.keptClicks, d)
	}
}

func TestErasureBetweenAnyTwoCallsOfACompaction(t *testing.T) {
	t.Parallel()
	r := dynalite.open(t)
	for n, more := 1, true; more && !t.Failed(); n++ {
		w := r.team(t, fmt.Sprint("call", n), "")
		reached := r.atCall(n, after(func() {
			if err := w.erase(t.Context(), r.peer.Counters); err != nil {
				t.Error(err)
			}
		}))
		must(t, r.Counters.Compact(t.Context(), w.subject(), friday))
		must(t, r.Counters.Compact(t.Context(), store.Subject{Link: w.erased}, friday))
		if more = reached.Load(); more {
			w.check(t)
		}
	}
}

func TestErasureIsFinishedByARepeatWhicheverCallFails(t *testing.T) {
	t.Parallel()
	r := dynalite.open(t)
	for n, more := 1, true; more && !t.Failed(); n++ {
		w := r.team(t, fmt.Sprint("call", n), "")
		must(t, r.peer.Counters.Compact(t.Context(), w.subject(), friday))
		must(t, w.apply(t.Context(), r.peer.Counters, w.batch(monday+clickstats.Day, true)))
		reached := r.atCall(n, deny)
		err := w.erase(t.Context(), r.Counters)
		if more = reached.Load(); more != (err != nil) {
			t.Fatalf("call %d: got %v", n, err)
		}
		must(t, w.erase(t.Context(), r.peer.Counters))
		w.check(t)
	}
}

func TestBusyHourInAnotherInstanceDoesNotBringErasedClicksBack(t *testing.T) {
	t.Parallel()
	r := dynalite.open(t)
	w := r.team(t, "busy", "spring")
	hour := key{sharedPK(w.subject(), workspacePartition(w.name)), hourSK(monday, w.name)}
	for busy := false; !busy; {
		must(t, w.apply(t.Context(), r.Counters, w.batch(monday+1, true)))
		_, busy = r.Counters.(counters).busy.GetIfPresent(hour)
	}
	must(t, w.erase(t.Context(), r.peer.Counters))
	must(t, w.apply(t.Context(), r.Counters, w.batch(monday+1, false)))
	w.check(t)
}

func TestBatchThatFailedHalfwayCountsOnceAroundAnErasure(t *testing.T) {
	t.Parallel()
	r := dynalite.open(t)
	w := r.team(t, "halfway", "spring")
	batch := w.batch(monday+clickstats.Hour, true)
	// After this, the only PutItem of a batch is the one that saves the progress.
	for _, campaign := range []string{w.campaign, storetest.Secret} {
		must(t, r.Counters.(counters).markActive(t.Context(), store.CampaignSubject(w.name, campaign)))
	}
	r.inject(t, "PutItem", 1, deny)
	if err := w.apply(t.Context(), r.Counters, batch); err == nil || !strings.Contains(err.Error(), "AccessDenied") {
		t.Fatalf("saving the progress gave %v", err)
	}
	must(t, w.erase(t.Context(), r.peer.Counters))
	batch.Hits = batch.Hits[:1]
	must(t, w.apply(t.Context(), r.peer.Counters, batch))
	w.check(t)

	// The rewritten hours are compacted like any others.
	r.advance(settleTime)
	must(t, r.peer.Counters.Compact(t.Context(), w.subject(), friday))
	hours, err := r.peer.Counters.(counters).hours(t.Context(), sharedPK(w.subject(), workspacePartition(w.name)), 0, endOfTime)
	if err != nil || len(hours) > 0 {
		t.Errorf("got %d hour items, %v; want none", len(hours), err)
	}
	w.check(t)
}
