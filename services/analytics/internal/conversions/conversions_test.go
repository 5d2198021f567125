package conversions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

const shop = "shop"

var (
	quiet      = slog.New(slog.DiscardHandler)
	check      = standintest.Check
	everything = Question{Links: clickquery.Links{Workspace: shop}, Span: clickstats.Span{To: math.MaxInt64}}
)

func openStores(t testing.TB) store.Stores {
	t.Helper()
	db, err := embedded.Open(t.TempDir(), quiet)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db.Stores()
}

// sale returns a record of its own click, on the link /a.
func sale(n int) Record {
	return Record{Key: fmt.Sprint("key-", n), Conversion: Conversion{Link: "/a", Minute: 100, Serial: uint64(n), Name: "sale", Amount: 5, Currency: "EUR"}}
}

func add(t testing.TB, s *Store, r Record) Record {
	t.Helper()
	stored, err := s.Add(t.Context(), shop, r)
	if err != nil {
		t.Error(err)
	}
	return stored
}

func total(t testing.TB, s *Store, q Question) (sum Sum) {
	t.Helper()
	answer, err := s.Sum(t.Context(), q)
	check(t, err)
	for _, s := range answer.Sums {
		sum.Conversions, sum.Amount, sum.ConvertedClicks = sum.Conversions+s.Conversions, sum.Amount+s.Amount, sum.ConvertedClicks+s.ConvertedClicks
	}
	return sum
}

func wantConversions(t testing.TB, s *Store, want int64) {
	t.Helper()
	if got := total(t, s, everything).Conversions; got != want {
		t.Fatalf("%d conversions, want %d", got, want)
	}
}

// intercepted passes each write through write, and counts the ranges that are read and their documents.
type intercepted struct {
	store.Documents

	write         func(apply func() error) error
	ranges, found atomic.Int64
}

func (d *intercepted) CompareAndSwap(ctx context.Context, old link.Token, doc store.Document) error {
	return d.write(func() error { return d.Documents.CompareAndSwap(ctx, old, doc) })
}

func (d *intercepted) Delete(ctx context.Context, collection, id string, old link.Token) error {
	return d.write(func() error { return d.Documents.Delete(ctx, collection, id, old) })
}

func (d *intercepted) Range(ctx context.Context, collection, after string, limit int) (store.DocumentPage, error) {
	page, err := d.Documents.Range(ctx, collection, after, limit)
	d.ranges.Add(1)
	d.found.Add(int64(len(page.Documents)))
	return page, err
}

// crashing returns an instance whose writes fail from the nth on. That one takes effect if lands is set.
func crashing(stores store.Stores, n int64, lands bool) *Store {
	var writes atomic.Int64
	write := func(apply func() error) error {
		switch at := writes.Add(1); {
		case at < n:
			return apply()
		case at == n && lands:
			return errors.Join(apply(), context.Canceled)
		default:
			return context.Canceled
		}
	}
	stores.Control, stores.State = &intercepted{Documents: stores.Control, write: write}, &intercepted{Documents: stores.State, write: write}
	return New(stores, quiet)
}

func TestAKeyCountsOnceAmongConcurrentInstances(t *testing.T) {
	const keys = 40
	stores := openStores(t)
	instances := []*Store{New(stores, quiet), New(stores, quiet), New(stores, quiet)}
	var stored [6][keys]Record
	var reports sync.WaitGroup
	for attempt := range stored {
		for key := range keys {
			r := sale(key)
			r.Amount = int64(attempt)
			reports.Go(func() { stored[attempt][key] = add(t, instances[attempt%3], r) })
		}
	}
	reports.Wait()
	for _, answers := range stored {
		if answers != stored[0] {
			t.Fatal("two reports of one key got different records")
		}
	}
	for _, s := range instances {
		wantConversions(t, s, keys)
	}
}

func TestAReportCountsOnceThroughACrashAtAnyWrite(t *testing.T) {
	stores := openStores(t)
	s, next := New(stores, quiet), 0
	for write := range int64(3) {
		for _, lands := range []bool{false, true} {
			r := sale(next)
			_, err := crashing(stores, write+1, lands).Add(t.Context(), shop, r)
			if (err == nil) != (write == 2) {
				t.Errorf("a crash at write %d gave %v", write+1, err)
			}
			_, _ = crashing(stores, write+1, lands).Add(t.Context(), shop, r) // The repeat crashes too.
			add(t, s, sale(next+1))
			add(t, s, r)
			add(t, New(stores, quiet), r)
			next += 2
			wantConversions(t, s, int64(next))
		}
	}
}

func TestALogFromABackupThatMissedSomeWritesGoesOn(t *testing.T) {
	s := New(openStores(t), quiet)
	for n := range 5 {
		add(t, s, sale(n))
	}
	w := s.workspace(shop)
	for _, missed := range []uint64{2, 4, 5} {
		check(t, w.entries.Remove(t.Context(), idOf(missed)))
	}
	restored := New(store.Stores{Control: s.control, State: s.state}, quiet)
	for _, n := range []int{4, 4, 0, 1, 2, 3, 3, 4} {
		add(t, restored, sale(n))
	}
	wantConversions(t, restored, 5)
}

// fill appends count records that record returns, perEntry at a time, without their bookmarks.
func fill(t testing.TB, s *Store, count, perEntry int, record func(n int) Record) {
	t.Helper()
	w := s.workspace(shop)
	for n := 0; n < count; {
		var e entry
		for ; len(e.Records) < perEntry && n < count; n++ {
			e.Records = append(e.Records, record(n))
		}
		check(t, w.saveEntry(t.Context(), w.lastKnown.Load()+1, e))
	}
	check(t, w.pack(t.Context()))
}

func TestSumsAgreeWithTheRecordsHoweverTheyAreLoaded(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	type click struct {
		Record

		ref      link.Ref
		campaign string
		values   [len(clickid.Dimensions)]string
	}
	var clicks []click
	stores := openStores(t)
	warm := New(stores, quiet)
	fill(t, warm, 5000, recordsPerEntry, func(n int) Record {
		c := click{Record: sale(n), ref: link.Ref{Domain: pick("", "go.example"), Code: pick("a", "b", "c")}, campaign: pick("", "spring", "Spring")}
		c.Link, c.Campaign, c.Minute = clickstats.LinkName(c.ref), clickid.CampaignDigest(c.campaign), clickstats.Minute(random.IntN(50))
		for i, d := range clickid.Dimensions {
			c.values[i] = pick("", "x", "Y")
			c.Digests[i] = clickid.Digest(d, c.values[i])
		}
		if n%4 == 3 {
			c = clicks[random.IntN(n)]
		}
		c.Name, c.Amount = pick("sale", "sign-up"), random.Int64N(MaxAmount)
		clicks = append(clicks, c)
		if n%1000 == 0 {
			total(t, warm, everything)
		}
		return c.Record
	})
	control := &intercepted{Documents: stores.Control}
	cold := New(store.Stores{Control: control, State: stores.State}, quiet)
	wantConversions(t, cold, 5000)
	if read := control.found.Load(); read > 5000/recordsPerEntry/2 {
		t.Errorf("%d entries were read, although most are in segments", read)
	}

	control.ranges.Store(0)
	const questions = 200
	for range questions {
		from := clickstats.Minute(random.IntN(40))
		q := Question{Span: clickstats.Span{From: from, To: from + clickstats.Minute(random.IntN(40))}}
		q.Links = clickquery.Links{
			Kind: clickquery.Kind(random.IntN(5)), Workspace: shop, Name: pick("", "spring", "go.example"),
			Refs: []link.Ref{{Code: pick("a", "z")}, {Domain: "go.example", Code: pick("a", "b")}},
		}
		positions := random.Perm(len(clickid.Dimensions))[:random.IntN(3)]
		for _, i := range positions {
			q.Filter = append(q.Filter, clickquery.Condition{Dimension: clickid.Dimensions[i], Name: pick("x", "y", "Y", "unknown", "direct")})
		}
		var want Sum
		chosen, seen := q.Links.Matcher(), map[uint64]bool{}
		for _, c := range clicks {
			matches := chosen(c.ref, c.campaign) && q.Span.From <= c.Minute && c.Minute < q.Span.To
			for i, condition := range q.Filter {
				matches = matches && condition.Matches(c.values[positions[i]])
			}
			if matches {
				seen[c.Serial] = true
				want = Sum{Conversions: want.Conversions + 1, Amount: want.Amount + c.Amount, ConvertedClicks: int64(len(seen))}
			}
		}
		for _, s := range []*Store{warm, cold} {
			if got := total(t, s, q); got != want {
				t.Fatalf("%+v: got %+v, want %+v", q, got, want)
			}
		}
	}
	if reads := control.ranges.Load(); reads != questions {
		t.Errorf("%d questions took %d reads", questions, reads)
	}
}

func TestTheLongestTextsFitIntoSegments(t *testing.T) {
	s := New(openStores(t), quiet)
	fill(t, s, 300, recordsPerEntry, func(n int) Record {
		r := sale(n)
		r.Link, r.Name = fmt.Sprint(strings.Repeat("d", 253), "/", strings.Repeat("<", 255), n), fmt.Sprint(strings.Repeat("<", 61), n)
		return r
	})
	wantConversions(t, s, 300)
}

func TestAFullTableSaysWhatItLacks(t *testing.T) {
	s := New(openStores(t), quiet)
	s.maxRows = 100
	fill(t, s, 150, recordsPerEntry, func(n int) Record {
		r := sale(n)
		r.Minute = clickstats.Minute(n)
		return r
	})
	answer, err := s.Sum(t.Context(), everything)
	check(t, err)
	if got := answer.Sums[0].Conversions; got > 100 || got < 90 || got != 150-int64(answer.CompleteFrom) {
		t.Errorf("%d conversions, complete from %d", got, answer.CompleteFrom)
	}
}

// storedText returns all that is stored of the workspace.
func storedText(t *testing.T, s *Store) string {
	t.Helper()
	var text strings.Builder
	for name, docs := range map[string]store.Documents{"conversions/": s.control, "conversion-bookmarks/": s.control, "conversion-segments/": s.state} {
		page, err := docs.Range(t.Context(), name+shop, "", pageSize)
		check(t, err)
		for _, d := range page.Documents {
			text.WriteString(d.ID + string(d.Body))
		}
	}
	return text.String()
}

func TestAnErasureLeavesNothingThroughACrashAtAnyWrite(t *testing.T) {
	erased := []link.Ref{{Code: "gone"}, {Code: "never-converted"}}
	secret := func(n int) Record {
		r := sale(n)
		r.Link, r.Name, r.Key = "/gone", "secret", fmt.Sprint("secret-", n)
		return r
	}
	for write, finished := int64(1), false; !finished; write++ {
		stores := openStores(t)
		other := New(stores, quiet)
		add(t, other, secret(1))
		// These long names fill a segment, so that the second secret is in the rest of the log.
		fill(t, other, 2, 2, func(n int) Record {
			r := sale(10 + n)
			r.Name = strings.Repeat(fmt.Sprint(n), segmentBytes/12)
			return r
		})
		add(t, other, secret(2))
		wantConversions(t, other, 4)
		if !strings.Contains(storedText(t, other), `"texts":["/gone"`) {
			t.Fatal("no segment has the link")
		}

		finished = crashing(stores, write, write%2 == 0).EraseLinks(t.Context(), shop, erased) == nil
		if !finished {
			check(t, New(stores, quiet).EraseLinks(t.Context(), shop, erased))
		}
		if text := storedText(t, other); strings.Contains(text, "secret") || strings.Contains(text, "never-converted") {
			t.Fatalf("after a crash at write %d, the store still has the link's conversions", write)
		}
		add(t, other, secret(3)) // It was in flight.
		wantConversions(t, other, 2)
		wantConversions(t, New(stores, quiet), 2)

		check(t, other.EraseWorkspace(t.Context(), shop))
		if text := storedText(t, other); text != "" {
			t.Fatalf("an erased workspace still has %.200s", text)
		}
		wantConversions(t, other, 0)
	}
}

func BenchmarkAMillionConversions(b *testing.B) {
	stores := openStores(b)
	s, campaign := New(stores, quiet), clickid.CampaignDigest("spring")
	// Half are on one link, and half on the 50,000 links of a campaign.
	fill(b, s, 1_000_000, recordsPerEntry, func(n int) Record {
		r := sale(n)
		r.Serial, r.Digests = rand.Uint64(), clickid.Digests{1 << 31, 1 << 31, 1 << 31, 1 << 31, 1 << 31, 1 << 31, 1 << 31}
		if n%2 == 0 {
			r.Link, r.Campaign = fmt.Sprint("/sms", n/2%50_000), campaign
		}
		return r
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			s = New(stores, quiet)
			wantConversions(b, s, 1_000_000)
		}
	})
	for name, links := range map[string]clickquery.Links{
		"link":     {Kind: clickquery.OneLink, Workspace: shop, Refs: []link.Ref{{Code: "a"}}},
		"campaign": {Kind: clickquery.Campaign, Workspace: shop, Name: "spring"},
		"domain":   {Kind: clickquery.Domain, Workspace: shop},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				total(b, s, Question{Links: links, Span: everything.Span})
			}
		})
	}
}
