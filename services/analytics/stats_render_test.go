package analytics

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
)

func TestImportedClicksCountOnlyForAllTime(t *testing.T) {
	server, _ := newStats(t)
	server.owners.known.Set(ownerKey{code: "sale"}, &peerv1.FindOwnerResponse{Code: "Sale", Workspace: "ours", ImportedClicks: 1000})
	for from, want := range map[*timestamppb.Timestamp]int64{nil: 1111, timestamppb.New(noon.Add(-time.Hour)): 11} {
		stats, err := server.GetLinkStats(as(t, "ours"), &kurzv1.GetLinkStatsRequest{Code: "sale", From: from})
		check(t, err)
		for _, shares := range [][]*kurzv1.Share{stats.GetReferrers(), stats.GetCountries(), stats.GetDevices()} {
			var sum int64
			for _, s := range shares {
				sum += s.GetClicks()
			}
			if sum != want || stats.GetClicks() != want || stats.GetImportedClicks() != 1000 || from == nil && shares[0].GetName() != "unknown" {
				t.Errorf("%d clicks break down into %v, want %d", stats.GetClicks(), shares, want)
			}
		}
	}
}

func TestTopLinksAgreeWithTheirOwnStatsAmongMany(t *testing.T) {
	server, _ := newStats(t)
	// The first batch's breakdown drops most of its links. The second batch then makes those the top ones.
	for round, links := range [][]int{{2000, 1}, {30, 50}} {
		batch := &clickstats.Batch{}
		for i := range links[0] * links[1] {
			batch.Hits = append(batch.Hits, clickstats.Hit{
				Link: link.Ref{Code: fmt.Sprint(i % links[0] * 2000 / links[0])}, Workspace: batch.Names.Label("ours"),
				Point: clickstats.Point{Minute: uint32(clickstats.MinuteOf(noon)) - uint32(1-round)},
			})
		}
		check(t, server.counters.Apply(t.Context(), "many", fmt.Sprint(round), batch))
	}
	for _, from := range []*timestamppb.Timestamp{nil, timestamppb.New(noon.Add(-time.Hour))} {
		stats, err := server.GetWorkspaceStats(as(t, "ours"), &kurzv1.GetWorkspaceStatsRequest{From: from})
		if check(t, err); stats.GetClicks() != 3500 || len(stats.GetTopLinks()) != defaultTopLinks {
			t.Fatalf("%d clicks and %d top links", stats.GetClicks(), len(stats.GetTopLinks()))
		}
		for _, l := range stats.GetTopLinks() {
			if l.GetClicks() != 51 {
				t.Errorf("got %v, want 51 clicks", l)
			}
		}
	}
	if stats, err := server.GetWorkspaceStats(as(t, "theirs"), &kurzv1.GetWorkspaceStatsRequest{}); err != nil || stats.GetClicks() != 0 {
		t.Errorf("another workspace has %d clicks (%v)", stats.GetClicks(), err)
	}
}

func TestFormulasStayTextInCSV(t *testing.T) {
	data, err := statsCSV(&kurzv1.Stats{
		Referrers: []*kurzv1.Share{{Name: "=1+1"}, {Name: "a;@b"}, {Name: "a; b; =c"}, {Name: "a,b"}, {Name: "\u200B=1"}},
		TopLinks:  []*kurzv1.TopLink{{Code: "-A1"}},
	})
	check(t, err)
	if want := "referrer,'=1+1,0,,\nreferrer,a;'@b,0,,\nreferrer,a; b;' =c,0,,\nreferrer,\"a,b\",0,,\nreferrer,'\u200B=1,0,,\nlink,'-A1,0,,\n"; !strings.HasSuffix(string(data), want) {
		t.Errorf("got %s", data)
	}
}

func TestAWindowThatCutsMergedClicksStillAddsUp(t *testing.T) {
	batch := &clickstats.Batch{}
	for i := range 6000 {
		h := clickstats.Hit{Link: link.Ref{Code: "early"}, Workspace: batch.Names.Label("ours"), Point: clickstats.Point{Minute: uint32(clickstats.MinuteOf(noon)) - 50}}
		if i >= 5000 {
			h.Link.Code, h.Point.Minute = "late", h.Point.Minute+40
		}
		h.Point.Visitor, h.Point.Labels[clickstats.Referrer] = uint32(i+1)*2654435761, batch.Names.Label(fmt.Sprint("r", i%7))
		batch.Hits = append(batch.Hits, h)
	}
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	db, err := embedded.Open(dir, log)
	check(t, err)
	check(t, db.Stores().Counters.Apply(t.Context(), "busy", "1", batch))
	check(t, db.Close()) // This folds the clicks.
	db, err = embedded.Open(dir, log)
	check(t, err)
	defer db.Close()
	server := &statsServer{regions: regions.New("local", db.Stores().Counters, nil), now: func() time.Time { return noon }}
	from := noon.Add(-30 * time.Minute)
	stats, err := server.GetWorkspaceStats(as(t, "ours"), &kurzv1.GetWorkspaceStatsRequest{From: timestamppb.New(from)})
	if check(t, err); !stats.GetBreakdownsFrom().AsTime().Before(from) {
		t.Fatal("the clicks were not stored merged")
	}
	var sum int64
	for _, s := range stats.GetReferrers() {
		sum += s.GetClicks()
	}
	if top := stats.GetTopLinks(); stats.GetClicks() != 1000 || sum != 1000 || stats.GetVisitors() > 1000 || len(top) != 1 || top[0].GetClicks() != 1000 {
		t.Errorf("%d clicks by %d visitors, %d with referrers, on %v", stats.GetClicks(), stats.GetVisitors(), sum, top)
	}
}
