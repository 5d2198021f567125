package storetest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const backupDay = 20_000 * clickstats.Day

var backupSubjects = []store.Subject{
	{Link: link.Ref{Code: "Code"}},
	{Link: link.Ref{Domain: "go.example:8080", Code: "a/b#c"}},
	{Workspace: "team#1"},
	store.CampaignSubject("team#1", "spring"),
	store.DomainSubject("team#1", "go.example:8080"),
	store.DomainSubject("team#1", "more.example"),
}

// Backups checks the contract of store.Backups. It calls open three times.
func Backups(t *testing.T, open func(*testing.T) store.Stores) {
	from, to := open(t), open(t)
	nonEmpty := func(s store.Stores, ignored ...string) store.NonEmptyStores {
		h, err := s.Backups.NonEmpty(t.Context(), ignored...)
		must(t, err)
		return h
	}
	wantEqual(t, "the non-empty parts of a new store", nonEmpty(from), store.NonEmptyStores{})
	wantEqual(t, "the dump of a new store", Dump(t, from), nil)

	doc := store.Document{Collection: "keys/ab", ID: "ключ", Token: link.NewToken(), Body: []byte("body")}
	must(t, from.Control.CompareAndSwap(t.Context(), link.Token{}, doc))
	wantEqual(t, "the non-empty parts with a document", nonEmpty(from), store.NonEmptyStores{Control: true})
	wantEqual(t, "the non-empty parts with an ignored document", nonEmpty(from, doc.Collection), store.NonEmptyStores{})
	must(t, from.State.CompareAndSwap(t.Context(), link.Token{}, doc))
	links := storeEveryKind(t, from.Links)
	for i := range 6 {
		countBackupClicks(t, from, fmt.Sprint("shard", i), backupDay+clickstats.Minute(i%3)*clickstats.Day)
	}
	for _, subject := range backupSubjects {
		must(t, from.Counters.Compact(t.Context(), subject, backupDay+clickstats.Day+clickstats.Hour))
	}
	countBackupClicks(t, from, "late", backupDay)
	wantEqual(t, "the non-empty parts of a full store", nonEmpty(from), store.NonEmptyStores{Links: true, Control: true, State: true, Counters: true})

	records := Dump(t, from)
	if !slices.ContainsFunc(records, func(r store.Record) bool { return r.Clicks != nil && r.Clicks.Period == store.PeriodDay }) {
		t.Fatal("the dump has no compacted day")
	}
	// Some records are loaded twice, as they are after an interrupted restore.
	must(t, to.Backups.Load(t.Context(), records[len(records)/3:]))
	must(t, to.Backups.Load(t.Context(), records))

	t.Run("LinksAndDocumentsArriveAsTheyWere", func(t *testing.T) {
		for _, l := range links {
			got, err := store.Find(t.Context(), to.Links, l.Ref, store.Strong)
			must(t, err)
			wantEqual(t, "link "+l.Code, got, l)
		}
		wantEventually(t, "the links listed", len(links)-1, func() int {
			page, err := to.Links.List(t.Context(), store.ListQuery{Workspace: link.DefaultWorkspace, Limit: 100})
			must(t, err)
			return len(page.Links)
		})
		wantEventually(t, "the links to a destination", links[:1], func() []link.Link {
			found, err := to.Links.ByDestination(t.Context(), link.DefaultWorkspace, "", links[0].URL, 10)
			must(t, err)
			return found
		})
		got, err := to.Control.Get(t.Context(), doc.Collection, doc.ID)
		must(t, err)
		wantEqual(t, "the document", got, doc)
		wantEqual(t, "the non-empty parts", nonEmpty(to), store.NonEmptyStores{Links: true, Control: true, Counters: true})
	})
	t.Run("CountingAndCompactionGoOn", func(t *testing.T) {
		wantEqual(t, "the reports", backupReports(t, to), backupReports(t, from))
		for _, s := range []store.Stores{from, to} {
			countBackupClicks(t, s, "new", backupDay+2*clickstats.Day)
			for _, subject := range backupSubjects {
				must(t, s.Counters.Compact(t.Context(), subject, backupDay+9*clickstats.Day))
			}
		}
		wantEqual(t, "the reports after more clicks and compaction", backupReports(t, to), backupReports(t, from))
	})
	t.Run("RestoredGroupsAreErasedWithTheirWorkspace", func(t *testing.T) {
		fresh := open(t)
		must(t, fresh.Backups.Load(t.Context(), records))
		must(t, fresh.Counters.EraseWorkspace(t.Context(), backupSubjects[2].Workspace, nil))
		left := slices.DeleteFunc(Dump(t, fresh), func(r store.Record) bool { return r.Clicks == nil || r.Clicks.Subject.Workspace == "" })
		wantEqual(t, "the workspace's records", len(left), 0)
	})
	t.Run("DamageStaysAnErrorAndKeepsItsPlace", func(t *testing.T) {
		lost := newLink(link.Sibling, "Lost")
		lost.Domain = "go.example:8080"
		damage := []store.Record{store.DamagedLink(lost.Slot()), store.DamagedDocument("keys/cd", "lost")}
		must(t, to.Backups.Load(t.Context(), damage))
		_, err := to.Links.Get(t.Context(), lost.Slot(), store.Strong)
		wantError(t, "get the link", err, envelope.ErrDamaged)
		_, err = to.Links.Insert(t.Context(), lost)
		wantError(t, "take its code", err, envelope.ErrDamaged)
		_, err = to.Control.Get(t.Context(), "keys/cd", "lost")
		wantError(t, "get the document", err, envelope.ErrDamaged)
		all := Dump(t, to)
		wantEqual(t, "the damage in a dump", slices.DeleteFunc(slices.Clone(all), func(r store.Record) bool { return r.Damage == nil }), damage)
		wantEqual(t, "the links beside it", len(slices.DeleteFunc(all, func(r store.Record) bool { return r.Link == nil })), len(links))
	})
	t.Run("AFailureToEmitEndsTheDump", func(t *testing.T) {
		full := errors.New("the disk is full")
		_, err := from.Backups.Dump(t.Context(), func(r store.Record) error {
			if r.Clicks != nil {
				return full
			}
			return nil
		})
		wantError(t, "dump", err, full)
	})
}

// Dump returns all records of s, and checks that each subject's totals are those of its periods.
func Dump(t *testing.T, s store.Stores) (records []store.Record) {
	t.Helper()
	_, err := s.Backups.Dump(t.Context(), func(r store.Record) error {
		if r.Clicks != nil {
			r.Clicks = new(*r.Clicks)
			r.Clicks.Parts = slices.Clone(r.Clicks.Parts)
		}
		records = append(records, r)
		return nil
	})
	must(t, err)

	type place struct {
		subject store.Subject
		period  store.Period
		start   clickstats.Minute
	}
	seen, sums := map[place]bool{}, map[store.Subject][store.PeriodAllTime + 1]clickstats.Counts{}
	for _, r := range records {
		if c := r.Clicks; c != nil {
			counts, err := c.Parts.Check()
			must(t, err)
			at, sum := place{c.Subject, c.Period, c.Start}, sums[c.Subject]
			wantEqual(t, fmt.Sprint("whether the dump repeats ", at), seen[at], false)
			sum[c.Period] = sum[c.Period].Plus(counts)
			seen[at], sums[c.Subject] = true, sum
		}
	}
	for subject, sum := range sums {
		wantEqual(t, fmt.Sprint("the total of the days of ", subject), sum[store.PeriodAllDays], sum[store.PeriodDay])
		wantEqual(t, fmt.Sprint("the total of ", subject), sum[store.PeriodAllTime], sum[store.PeriodDay].Plus(sum[store.PeriodHour]))
	}
	return records
}

// storeEveryKind stores and returns links of every kind. The first has a unique destination, and the last is
// a tombstone.
func storeEveryKind(t *testing.T, to store.Links) []link.Link {
	links := []link.Link{
		newLink(link.Exact, "Code"), newLink(link.Sibling, "cODE"), newLink(link.Alias, "Straße"),
		newLink(link.Exact, "a/b#c"), newLink(link.Alias, "blocked"), newLink(link.Alias, "gone"),
	}
	links[0].URL = "https://example.com/own"
	links[3].Domain = "go.example:8080"
	links[4].BlockedAt = created
	for _, err := range to.InsertMany(t.Context(), links) {
		must(t, err)
	}
	links[5] = deleted(links[5])
	must(t, to.Replace(t.Context(), links[5]))
	return links
}

func countBackupClicks(t *testing.T, s store.Stores, shard string, day clickstats.Minute) {
	batch := &clickstats.Batch{}
	for i, ref := range []link.Ref{backupSubjects[0].Link, backupSubjects[1].Link, {Domain: "more.example", Code: "c"}} {
		AddCampaignClicks(batch, backupSubjects[2].Workspace, "spring", ref,
			clickstats.Bucket{Start: day + 7, Counts: clickstats.Counts{Clicks: int64(2 + i), Bots: 1}},
			clickstats.Bucket{Start: day + 5*clickstats.Hour + 31, Counts: clickstats.Counts{Clicks: 1}})
	}
	must(t, s.Counters.Apply(t.Context(), shard, "1", batch))
}

type backupReport struct {
	Buckets                     []clickstats.Bucket
	Clicks, Visitors            int64
	Referrers, Links, Campaigns []clickstats.Share
}

func backupReports(t *testing.T, s store.Stores) (reports []backupReport) {
	for _, subject := range backupSubjects {
		for _, q := range []clickstats.Query{
			{Span: clickstats.Span{From: backupDay, To: backupDay + 9*clickstats.Day}, AllTime: true},
			{Span: clickstats.Span{From: backupDay + clickstats.Day, To: backupDay + 2*clickstats.Day}},
		} {
			r, err := s.Counters.Read(t.Context(), subject, q)
			must(t, err)
			if len(r.Buckets) == 0 {
				t.Fatalf("%v has no clicks for %v", subject, q)
			}
			report := backupReport{Buckets: r.Buckets, Clicks: r.Audience.Counts.Clicks, Visitors: r.Audience.Visitors()}
			report.Referrers, _, _ = r.Audience.Shares(clickstats.Referrer)
			report.Links, _, _ = r.Audience.Shares(clickstats.Link)
			report.Campaigns, _, _ = r.Audience.Shares(clickstats.Campaign)
			reports = append(reports, report)
		}
	}
	return reports
}
