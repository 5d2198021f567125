package events

import (
	"testing"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

func keeping(retention time.Duration) func(*Options) {
	return func(o *Options) { o.Retention = retention }
}

func TestExpiredEventsAreHiddenAndThenRemovedWithWhatOnlyTheyNeed(t *testing.T) {
	f := newFixture(t)
	const day = 24 * time.Hour
	first := marked(createdLarge("large", noise))
	first.After.CreatedAt, first.After.UpdatedAt = lastYear, lastYear
	// The edits are 265, 165 and 65 days old, and share a snapshot.
	writes := edits(first, 3, func(l *link.Link, i int) {
		retitle(l, i)
		l.UpdatedAt = l.UpdatedAt.Add(100 * day)
	})
	for _, w := range writes {
		f.record(f.instance(), w)
	}
	f.record(f.instance(), manyCreates(3, lastYear, time.Microsecond)...)
	f.links["large"] = lastOf(writes)

	e := f.instance(keeping(100 * day))
	for range 2 {
		f.wantEvents(e, f.audited(e), writes[3:])
		f.wantEvents(e, f.search(e, &kurzv1.ListAuditEventsRequest{Code: "large"}), writes[3:])
		f.check(e.expire(t.Context(), team))
	}
	if left := f.holding("audit"); len(left) != 2 || len(f.holding("audit-snapshots/")) != 2 {
		t.Errorf("want only the last edit and its snapshot, got %q", left)
	}

	f.check(f.instance(keeping(10*day)).expire(t.Context(), team))
	if left := f.holding("audit"); len(left) > 0 {
		t.Errorf("left over: %q", left)
	}
}

func TestRetentionKeepsTheRowOfAWaitingDelivery(t *testing.T) {
	f := newFixture(t)
	e := f.instance(keeping(time.Nanosecond))
	r := f.receiver(e, team, linkUpdated)
	f.record(e, edits(createdLarge("large", sameLetter), 1, retitle)...)
	f.check(e.expire(t.Context(), team))
	f.run(e)
	f.drained()
	if got := r.all(); len(got) != 1 || got[0].Data["title"] != "Title 0" {
		t.Errorf("%d deliveries", len(got))
	}
	f.check(e.expire(t.Context(), team))
	if left := f.holding("audit"); len(left) > 0 {
		t.Errorf("left over: %q", left)
	}
}
