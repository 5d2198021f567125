package events

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
	"github.com/kurz-links/kurz/services/internal/testenv/storetext"
)

const marker = "555-0100"

func marked(w store.Change) store.Change {
	w.After.Title = "call " + marker
	return w
}

// thenPurged returns writes and the purge that follows them.
func thenPurged(writes ...store.Change) []store.Change {
	return append(writes, changed(writes[len(writes)-1], func(l *link.Link) {
		l.Purge(l.UpdatedAt)
		l.LastWrite = link.Write{Actor: "key_1", Region: "eu"}
	}))
}

func lastOf(writes []store.Change) link.Link { return writes[len(writes)-1].After }

// holding returns the stored documents that hold text.
func (f *fixture) holding(text string) []string {
	f.Helper()
	return storetext.Find(storetext.Dump(f, f.backups), text)
}

// erase checks that the marker is in each kind of collection, erases the links, and checks that it is gone.
func (f *fixture) erase(e *Events, tombstones []link.Link, collections ...string) {
	f.Helper()
	before := strings.Join(f.holding(marker), "\n")
	for _, collection := range collections {
		if !strings.Contains(before, collection) {
			f.Errorf("the marker is not in %s to begin with, only in:\n%s", collection, before)
		}
	}
	f.check(e.EraseLinks(f.Context(), team, tombstones))
	if left := f.holding(marker); len(left) > 0 {
		f.Errorf("the marker is still in %q", left)
	}
}

func TestPurgeErasesEveryFormOfRowAndKeepsTheHistory(t *testing.T) {
	f := newFixture(t)
	e := f.instance()
	large := edits(marked(createdLarge("large", noise)), 3, func(l *link.Link, i int) { l.Title = fmt.Sprint(marker, i) })
	large = thenPurged(append(large, changed(large[3], func(l *link.Link) { l.BlockedAt, l.BlockReason = l.UpdatedAt, marker }))...)
	small, others := thenPurged(edits(marked(created("small")), 2, retitle)...), manyCreates(4, time.Now(), time.Microsecond)
	f.record(e, large...)
	// Repeats put the small link's events into overlapping groups, and one into a row of its own.
	f.record(e, append(others[:2:2], small[0], small[1])...)
	f.record(e, slices.Concat(small, others)...)
	f.record(e, small[0])

	f.erase(e, []link.Link{lastOf(large), lastOf(small)}, "audit/team/g", "audit-parts/", "audit-snapshots/")
	if left := slices.Concat(f.holding("audit-parts/"), f.holding("audit-snapshots/"), f.holding("audit-leftover")); len(left) > 0 {
		t.Errorf("left over: %q", left)
	}
	f.record(e, large[0])
	if left := f.holding(marker); len(left) > 0 {
		t.Errorf("a repeat of the first event has put the marker into %q", left)
	}

	f.links["large"] = lastOf(large)
	var history []string
	for _, event := range f.search(e, &kurzv1.ListAuditEventsRequest{Code: "large"}) {
		history = append(history, fmt.Sprint(event.GetType(), event.GetAfter().GetLink().GetVersion()))
	}
	if got := strings.Join(history, " "); got != "link.purged6 link.blocked5 link.updated4 link.updated3 link.updated2 link.created1" {
		t.Errorf("the history is %s", got)
	}
	kept := slices.DeleteFunc(f.audited(e), func(event *kurzv1.AuditEvent) bool { return event.GetAfter().GetLink().GetUrl() == "" })
	f.wantEvents(e, kept, others)
}

func TestPurgeScansTheLogOnlyWhereEventsAreMissingAndOnce(t *testing.T) {
	f := newFixture(t)
	e := f.instance()
	const groups = 400
	f.record(e, manyCreates(groups, lastYear, 400*time.Millisecond)...)
	readsFor := func(missing int, codes ...string) int64 {
		var tombstones []link.Link
		for _, code := range codes {
			writes := life(code)
			writes[0], writes[1], writes[2].Before.Title = marked(writes[0]), marked(writes[1]), marker
			writes = thenPurged(writes...)
			tombstones = append(tombstones, lastOf(writes))
			f.record(e, slices.DeleteFunc(writes, func(w store.Change) bool { return w.After.Version == int64(missing) })...)
		}
		f.reads.Store(0)
		f.erase(e, tombstones, "audit/team/g")
		return f.reads.Load()
	}
	if reads := readsFor(0, "whole"); reads > groups/4 {
		t.Errorf("a whole history took %d rows of %d", reads, groups)
	}
	if reads := readsFor(5, "a", "b", "c", "d"); reads > 2*groups {
		t.Errorf("four histories with gaps took %d rows of %d", reads, groups)
	}
}

func TestPurgeErasesWaitingJobsWhichAreStillDelivered(t *testing.T) {
	f := newFixture(t)
	e := f.instance()
	r := f.receiver(e, team)
	single, burst := thenPurged(marked(created("single"))), createdIn(team, 2*maxDirectJobs, "")
	burst[0] = marked(burst[0])
	fannedOut := thenPurged(burst[0])
	f.record(e, single...)
	f.record(e, burst...)
	f.record(e, fannedOut[1])

	f.erase(e, []link.Link{lastOf(single), lastOf(fannedOut)}, "outbox/webhook/", "outbox/fanout/")
	f.run(e)
	eventually.True(t, "all deliveries", func() bool { return len(r.all()) == len(burst)+3 })
	for _, d := range r.all() {
		if bytes.Contains(d.body, []byte(marker)) {
			t.Errorf("delivered %s", d.body)
		}
	}
}

func TestUnfinishedPurgeShowsAndSendsNothing(t *testing.T) {
	f := newFixture(t)
	e := f.instance()
	r := f.receiver(e, team, linkCreated)
	writes := thenPurged(marked(created("docs")))
	f.record(e, writes...)
	f.links["docs"], f.purging = lastOf(writes), map[string]bool{"docs": true}
	f.run(e)
	eventually.True(t, "the delivery", func() bool { return len(r.all()) == 1 })
	if shown := fmt.Sprint(f.audited(e), string(r.all()[0].body)); strings.Contains(shown, marker) || len(f.holding(marker)) == 0 {
		t.Errorf("shown: %s; stored in %q", shown, f.holding(marker))
	}
}

func TestOnlyLateEventsAreCheckedForAPurge(t *testing.T) {
	f := newFixture(t)
	f.record(f.instance(), createdAt("early", time.Now().Add(time.Hour)), createdAt("late", time.Now().Add(-lateAfter)))
	if got := f.late.all(); len(got) != 1 || got[0].Code != "late" {
		t.Errorf("checked %v", got)
	}
}
