package count

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/stream"
)

const crawler = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"

var (
	quiet       = slog.New(slog.DiscardHandler)
	sale, other = link.Ref{Code: "sale"}, link.Ref{Code: "other"}
	errLost     = errors.New("the reply was lost")
)

func openCounters(t *testing.T) store.Counters {
	db, err := embedded.Open(t.TempDir(), quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db.Stores().Counters
}

func clickAt(m clickstats.Minute, ref link.Ref, userAgent string) click.Click {
	return click.Click{At: m.Time().UnixMilli() + 59_999, Link: ref, Agent: userAgent}
}

func bucket(start clickstats.Minute, clicks, bots int64) clickstats.Bucket {
	return clickstats.Bucket{Start: start, Counts: clickstats.Counts{Clicks: clicks, Bots: bots}}
}

func wantBuckets(t *testing.T, counters store.Counters, ref link.Ref, want ...clickstats.Bucket) {
	t.Helper()
	report, err := counters.Read(t.Context(), store.Subject{Link: ref}, clickstats.Query{Span: clickstats.Span{To: clickstats.MinuteOf(time.Now()) + 60}})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(report.Buckets, want) {
		t.Errorf("%s has %v, want %v", ref.Code, report.Buckets, want)
	}
}

func newCounter(counters store.Counters, compactor *Compactor) *Counter {
	return NewCounter(Options{Counters: counters, Agents: useragent.New(), Region: "local", Compactor: compactor, Counted: func(*clickstats.Batch) {}})
}

func hit(ref link.Ref) *clickstats.Batch {
	return &clickstats.Batch{Hits: []clickstats.Hit{{Link: ref}}}
}

// lossy applies each batch and then reports a failure.
type lossy struct{ store.Counters }

func (l lossy) Apply(ctx context.Context, shard, position string, batch *clickstats.Batch) error {
	return errors.Join(l.Counters.Apply(ctx, shard, position, batch), errLost)
}

func TestBotsCountApartAndReplaysNotAtAll(t *testing.T) {
	counters, m := openCounters(t), clickstats.MinuteOf(time.Now())
	first := stream.Batch{Shard: "s", Position: "1", Clicks: []click.Click{
		clickAt(m, sale, ""), clickAt(m, sale, crawler), clickAt(m, other, crawler),
		clickAt(m+1, sale, "curl/8.5.0"), clickAt(m, sale, ""), clickAt(m, sale, "\xff"),
	}}
	second := stream.Batch{Shard: "s", Position: "2", Clicks: first.Clicks[:1]}
	elsewhere := stream.Batch{Shard: "t", Position: "1", Clicks: first.Clicks[2:3]}

	compactor := NewCompactor(counters, quiet)
	if err := newCounter(lossy{counters}, compactor).Apply(t.Context(), first); !errors.Is(err, errLost) {
		t.Fatalf("got %v, so the batch would not be offered again", err)
	}
	counter := newCounter(counters, compactor)
	for _, batch := range []stream.Batch{first, second, first, elsewhere, second} {
		if err := counter.Apply(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
	wantBuckets(t, counters, sale, bucket(m, 4, 1), bucket(m+1, 1, 0))
	wantBuckets(t, counters, other, bucket(m, 0, 2))
}

// makeDue stops c's clock in an hour in which a click on ref counts.
func makeDue(c *Compactor, ref link.Ref) {
	c.now = func() time.Time { return time.Unix(c.hourOf(ref, 0)*60*60, 0) }
}

// observed reports each compaction.
type observed struct {
	store.Counters
	compacted chan compaction
}

type compaction struct {
	subject store.Subject
	before  clickstats.Minute
}

func (o observed) Compact(ctx context.Context, subject store.Subject, before clickstats.Minute) error {
	o.compacted <- compaction{subject, before}
	return o.Counters.Compact(ctx, subject, before)
}

func TestClicksLeadToCompactionOfTheirLinkAndWorkspace(t *testing.T) {
	counters := observed{openCounters(t), make(chan compaction, 2)}
	compactor := NewCompactor(counters, quiet)
	makeDue(compactor, sale)
	ctx, stop := context.WithTimeout(t.Context(), 30*time.Second)
	done := make(chan error)
	go func() { done <- compactor.Run(ctx) }()
	defer func() {
		stop()
		<-done
	}()

	earliest := clickstats.MinuteOf(time.Now()) - 49*clickstats.Hour
	if err := newCounter(counters, compactor).Apply(ctx, stream.Batch{Shard: "s", Position: "1", Clicks: []click.Click{{Link: sale, Workspace: "w"}}}); err != nil {
		t.Fatal(err)
	}
	for left := map[store.Subject]bool{{Link: sale}: true, {Workspace: "w"}: true}; len(left) > 0; {
		select {
		case c := <-counters.compacted:
			if !left[c.subject] || c.before < earliest || c.before > clickstats.MinuteOf(time.Now())-48*clickstats.Hour {
				t.Fatalf("compacted %+v", c)
			}
			delete(left, c.subject)
		case <-ctx.Done():
			t.Fatalf("not compacted: %v", left)
		}
	}
}

func TestLinkIsQueuedOnceADayAndAFullQueueBlocksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewCompactor(nil, quiet)
		for days := range 2 {
			for range 4 * 24 {
				c.enqueueDue(hit(sale))
				time.Sleep(15 * time.Minute)
			}
			if len(c.queue) != days+1 {
				t.Errorf("queued %d times in %d days", len(c.queue), days+1)
			}
		}
		makeDue(c, other)
		for i := range 24 * queueLength {
			c.enqueueDue(hit(link.Ref{Code: fmt.Sprint(i)}))
		}
		c.enqueueDue(hit(other))
		for len(c.queue) > 0 {
			<-c.queue
		}
		if c.enqueueDue(hit(other)); len(c.queue) != 1 {
			t.Error("a link that did not fit was not queued by its next click")
		}
	})
}

func TestLinksAreLookedAtOnceForAbout24HoursWithClicks(t *testing.T) {
	c := NewCompactor(nil, quiet)
	const links, days = 1000, 24
	looks := map[store.Subject]int{}
	for day := range int64(days) {
		// Always at nine.
		c.now = func() time.Time { return time.Unix((day*24+9)*60*60, 0) }
		for i := range links {
			c.enqueueDue(hit(link.Ref{Code: fmt.Sprint(i)}))
		}
		for len(c.queue) > 0 {
			looks[<-c.queue]++
		}
	}
	total := 0
	for _, n := range looks {
		total += n
	}
	// The means are 1,000 and 640, and the bounds over six deviations from them.
	if total < 800 || total > 1200 || len(looks) < 540 {
		t.Errorf("%d looks at %d links", total, len(looks))
	}
}

func TestGroupsGetTheirClicksAndBotsAndAreQueued(t *testing.T) {
	counters := openCounters(t)
	compactor, branded := NewCompactor(counters, quiet), link.Ref{Domain: "go.example", Code: "a"}
	clicks := []click.Click{clickAt(1, branded, crawler), clickAt(1, branded, "curl/8.0"), clickAt(1, sale, "curl/8.0")}
	for i, campaign := range []string{"spring", "spring", ""} {
		clicks[i].Workspace, clicks[i].Campaign = "w", campaign
	}
	if err := newCounter(counters, compactor).Apply(t.Context(), stream.Batch{Shard: "s", Position: "1", Clicks: clicks}); err != nil {
		t.Fatal(err)
	}

	queued := map[store.Subject]bool{}
	for len(compactor.queue) > 0 {
		queued[<-compactor.queue] = true
	}
	for _, group := range []store.Subject{store.CampaignSubject("w", "spring"), store.DomainSubject("w", branded.Domain)} {
		report, err := counters.Read(t.Context(), group, clickstats.Query{AllTime: true})
		if err != nil {
			t.Fatal(err)
		}
		if report.Audience.Counts != (clickstats.Counts{Clicks: 1, Bots: 1}) || !queued[group] {
			t.Errorf("%v has %v; queued: %v", group, report.Audience.Counts, queued[group])
		}
	}
}
