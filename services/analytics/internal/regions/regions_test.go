package regions

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

var (
	check = standintest.Check
	quiet = slog.New(slog.DiscardHandler)
	noon  = clickstats.MinuteOf(time.Date(2026, 3, 15, 12, 0, 0, 0, time.UTC))
	sale  = link.Ref{Code: "sale"}
)

func at(minutes clickstats.Minute, clicks int64) clickstats.Bucket {
	return clickstats.Bucket{Start: noon + minutes, Counts: clickstats.Counts{Clicks: clicks}}
}

func ranked(codes ...string) Ranking {
	return func(context.Context) (refs []link.Ref, _ error) {
		for _, code := range codes {
			refs = append(refs, link.Ref{Code: code})
		}
		return refs, nil
	}
}

// region serves clicks on sale, and returns itself and a connection to it.
func region(t *testing.T, name string, ranking Ranking, buckets ...clickstats.Bucket) (*All, grpc.ClientConnInterface) {
	dir := t.TempDir()
	db, err := embedded.Open(dir, quiet)
	check(t, err)
	check(t, db.Stores().Counters.Apply(t.Context(), "s", "1", storetest.Clicks(sale, buckets...)))
	// Only what has been folded, as it is by closing, can be compacted.
	check(t, db.Close())
	db, err = embedded.Open(dir, quiet)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })

	all, server := New(name, db.Stores().Counters, quiet), grpc.NewServer()
	all.Register(server, ranking, nil)
	listener, conn := listen(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return all, conn
}

func listen(t *testing.T) (net.Listener, grpc.ClientConnInterface) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return listener, conn
}

func TestEachRegionCountsOnceAndTheRestAreNamed(t *testing.T) {
	t.Parallel()
	eu, toEU := region(t, "eu", nil, at(0, 1))
	us, toUS := region(t, "us", nil, at(0, 10))
	_, toAP := region(t, "ap-south-1", nil, at(1, 100))
	_, hanging := listen(t)
	us.Add("eu", toEU)
	eu.Add("a-typo", toUS)
	eu.Add("ap", toAP)
	eu.Add("hanging", hanging)
	eu.Add("myself", toEU)
	eu.Add("us", toUS)

	reader := eu.NewReader()
	report, err := reader.Read(t.Context(), store.Subject{Link: sale}, clickstats.Query{Span: clickstats.Span{From: noon, To: noon + 60}, AllTime: true})
	check(t, err)
	want := []clickstats.Bucket{at(0, 11), at(1, 100)}
	if diff := storetest.AudienceDiff(&report.Audience, want); diff != "" || !slices.Equal(report.Buckets, want) {
		t.Errorf("got %v; %s", report.Buckets, diff)
	}
	if clicks, err := reader.Clicks(t.Context(), []link.Ref{{Code: "other"}, sale}); err != nil || !slices.Equal(clicks, []int64{0, 111}) {
		t.Errorf("the totals are %v, %v", clicks, err)
	}
	if got := reader.Missing(); !slices.Equal(got, []string{"a-typo", "hanging", "myself"}) {
		t.Errorf("%q are missing", got)
	}
}

func TestBreakdownsCoverOneSpanInAllRegions(t *testing.T) {
	t.Parallel()
	// The window cuts through eu's compacted day, and us has clicks only in the part that this adds.
	var here []clickstats.Bucket
	for minute := range 3 * clickstats.Hour {
		here = append(here, at(minute, 1))
	}
	there := []clickstats.Bucket{at(15, 10)}
	eu, _ := region(t, "eu", nil, here...)
	_, toUS := region(t, "us", nil, there...)
	eu.Add("us", toUS)
	check(t, eu.own.Compact(t.Context(), store.Subject{Link: sale}, noon+3*clickstats.Day))

	report, err := eu.NewReader().Read(t.Context(), store.Subject{Link: sale}, clickstats.Query{Span: clickstats.Span{From: noon + 30, To: noon + 60}})
	check(t, err)
	if report.Covers.From > noon || !slices.Equal(report.Buckets, []clickstats.Bucket{at(30, 15), at(45, 15)}) {
		t.Errorf("got %v, with breakdowns of %v", report.Buckets, report.Covers)
	}
	if diff := storetest.AudienceDiff(&report.Audience, slices.Concat(here, there)); diff != "" {
		t.Error(diff)
	}
}

func TestHotLinksTakeTurnsByRegion(t *testing.T) {
	t.Parallel()
	eu, _ := region(t, "eu", nil)
	_, toUS := region(t, "us", ranked("x", "a", "y", "z"))
	_, hanging := listen(t)
	eu.Add("hanging", hanging)
	eu.Add("us", toUS)

	want, _ := ranked("a", "x", "b", "y", "z")(t.Context())
	// A loaded machine can miss the short deadline.
	for try := 1; ; try++ {
		got, err := eu.Hot(t.Context(), ranked("a", "b"))
		if check(t, err); slices.Equal(got, want) {
			return
		}
		if try == 20 {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
