package analytics

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/conversions"
	"github.com/kurz-links/kurz/services/analytics/internal/count"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/analytics/internal/hotlinks"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/stream"
	"github.com/kurz-links/kurz/services/internal/testenv/eventually"
)

var (
	purged, spared = link.Ref{Code: "purged"}, link.Ref{Code: "spared"}
	purge          = erasures.Erasure{Workspace: "ours", Links: []link.Ref{purged}}
	discard        = slog.New(slog.DiscardHandler)
)

// instance is the counting and erasing of one process.
type instance struct {
	*eraser

	count batchHandler
}

func openStores(t *testing.T) store.Stores {
	db, err := embedded.Open(t.TempDir(), discard)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db.Stores()
}

func newInstance(stores store.Stores) instance {
	hottest := hotlinks.New(stores.State, discard)
	return instance{newEraser(stores, hottest, conversions.New(stores, discard), discard), count.NewCounter(count.Options{
		Counters: stores.Counters, Agents: useragent.New(), Compactor: count.NewCompactor(stores.Counters, discard), Counted: hottest.Record,
	}).Apply}
}

// clickOnBoth returns a batch with a click on each link.
func clickOnBoth(position string) stream.Batch {
	b := stream.Batch{Shard: "s", Position: position}
	for _, ref := range []link.Ref{purged, spared} {
		b.Clicks = append(b.Clicks, click.Click{At: noon.UnixMilli(), Link: ref, Workspace: "ours", Agent: "curl/8"})
	}
	return b
}

func (in instance) wantOnlySpared(t *testing.T, clicks int64) {
	t.Helper()
	totals, err := in.stores.Counters.Totals(t.Context(), []link.Ref{purged, spared})
	check(t, err)
	report, err := in.stores.Counters.Read(t.Context(), store.Subject{Workspace: "ours"}, clickstats.Query{AllTime: true})
	check(t, err)
	if totals[0] != (clickstats.Counts{}) || totals[1].Clicks+totals[1].Bots != clicks || report.Audience.Counts != totals[1] {
		t.Errorf("the links have %v and the workspace %v, want only %d clicks on the second", totals, report.Audience.Counts, clicks)
	}
	if hot, err := in.hottest.List(t.Context()); err != nil || !slices.Equal(hot, []link.Ref{spared}) {
		t.Errorf("the hot links are %v, %v", hot, err)
	}
}

func TestLateClicksAreNotCountedByAnyInstance(t *testing.T) {
	stores := openStores(t)
	counting, erasing := newInstance(stores), newInstance(stores)
	check(t, counting.withoutErased(t.Context(), clickOnBoth("1"), counting.count))
	check(t, erasing.erase(t.Context(), purge))
	for _, position := range []string{"1", "2"} {
		check(t, counting.withoutErased(t.Context(), clickOnBoth(position), counting.count))
	}
	counting.wantOnlySpared(t, 2)
}

func TestBatchThatAnotherInstanceOvertakesIsErasedAgain(t *testing.T) {
	stores := openStores(t)
	counting := newInstance(stores)
	check(t, counting.withoutErased(t.Context(), clickOnBoth("1"), func(ctx context.Context, b stream.Batch) error {
		check(t, newInstance(stores).erase(ctx, purge))
		return counting.count(ctx, b)
	}))
	counting.wantOnlySpared(t, 1)
}

func TestErasureWaitsForABatchOfItsOwnInstance(t *testing.T) {
	in := newInstance(openStores(t))
	end, erased := in.beginBatch(), make(chan error)
	go func() { erased <- in.erase(t.Context(), purge) }()
	eventually.True(t, "the erasure to be recorded", func() bool { return in.log.Has("ours", purged) })
	check(t, in.count(t.Context(), clickOnBoth("1")))
	end()
	check(t, <-erased)
	in.wantOnlySpared(t, 1)
}

func TestEraseClicksReachesEveryRegionAndNamesTheRest(t *testing.T) {
	eu, us := newInstance(openStores(t)), newInstance(openStores(t))
	all := regions.New("eu", eu.stores.Counters, discard)
	for _, name := range []string{"us", "old"} {
		server := grpc.NewServer()
		if name == "us" {
			regions.New(name, us.stores.Counters, discard).Register(server, nil, us.erase)
		}
		all.Add(name, serve(t, server))
	}
	for _, in := range []instance{eu, us} {
		check(t, in.count(t.Context(), clickOnBoth("1")))
	}

	server := &countsServer{regions: all, erase: eu.erase}
	reply, err := server.EraseClicks(t.Context(), &peerv1.EraseClicksRequest{Workspace: "ours", Links: regions.FromRefs(purge.Links)})
	if err != nil || !slices.Equal(reply.GetMissingRegions(), []string{"old"}) {
		t.Errorf("got %v, %v", reply, err)
	}
	eu.wantOnlySpared(t, 1)
	us.wantOnlySpared(t, 1)

	for _, bad := range []*peerv1.EraseClicksRequest{{WholeWorkspace: true}, {Workspace: "ours", Links: make([]*peerv1.LinkRef, maxLinksPerCall+1)}} {
		if _, err := server.EraseClicks(t.Context(), bad); status.Code(err) != codes.InvalidArgument {
			t.Errorf("a bad request gave %v", err)
		}
	}
}

// serve starts server on a loopback port, and returns a connection to it.
func serve(t *testing.T, server *grpc.Server) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

type recordingObserver struct{ seen []click.Click }

func (*recordingObserver) WantsClicks() bool              { return true }
func (o *recordingObserver) Observe(clicks []click.Click) { o.seen = append(o.seen, clicks...) }

func TestLiveFeedHidesLateClicks(t *testing.T) {
	in, feed := newInstance(openStores(t)), &recordingObserver{}
	check(t, in.erase(t.Context(), purge))
	unerasedObserver{feed, in.log}.Observe(clickOnBoth("1").Clicks)
	if len(feed.seen) != 1 || feed.seen[0].Link != spared {
		t.Errorf("the feed has %v", feed.seen)
	}
}

func TestCachedImportedClicksOfAPurgedLinkAreNotShown(t *testing.T) {
	server, _ := newStats(t)
	server.owners.known.Set(ownerKey{code: purged.Code}, &peerv1.FindOwnerResponse{Code: purged.Code, Workspace: "ours", ImportedClicks: 1000})
	check(t, server.erasures.Add(t.Context(), purge))
	stats, err := server.GetLinkStats(as(t, "ours"), &kurzv1.GetLinkStatsRequest{Code: purged.Code})
	if err != nil || stats.GetClicks() != 0 || stats.GetImportedClicks() != 0 {
		t.Errorf("got %d clicks and %d imported ones, %v", stats.GetClicks(), stats.GetImportedClicks(), err)
	}
}
