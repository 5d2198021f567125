package dynamo

import (
	"fmt"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/storetest"
)

var oneClick = clickstats.Bucket{Start: monday, Counts: clickstats.Counts{Clicks: 1}}

func TestOnlyACampaignOrASecondCustomDomainCostsAWrite(t *testing.T) {
	t.Parallel()
	r := dynalite.open(t)
	for name, c := range map[string]struct {
		domain, campaign string
		// first counts the items that only the first flush puts, and extra the writes that every flush makes.
		first, extra int
	}{
		"default":       {},
		"main":          {domain: "main.example", first: 1},
		"second custom": {domain: "second.example", first: 1, extra: 1},
		"campaign":      {campaign: "spring", first: 1, extra: 1},
	} {
		if c.domain == "second.example" {
			_, err := r.Counters.(counters).mainDomain(t.Context(), name, "main.example")
			must(t, err)
		}
		batch := &clickstats.Batch{}
		storetest.AddCampaignClicks(batch, name, c.campaign, link.Ref{Domain: c.domain, Code: name}, oneClick)
		for i, puts := range []int{1 + c.first, 1} {
			r.wantCalls(t, calls{"GetItem": 1, "UpdateItem": 2 + c.extra, "PutItem": puts}, func() {
				must(t, r.Counters.Apply(t.Context(), name, fmt.Sprint(i), batch))
			})
		}
	}
}

func TestInstancesAgreeOnTheMainDomainOfAReplayedBatch(t *testing.T) {
	t.Parallel()
	r := dynalite.open(t)
	a, b := link.Ref{Domain: "a.example", Code: "a"}, link.Ref{Domain: "b.example", Code: "b"}
	for n, more := 1, true; more && !t.Failed(); n++ {
		workspace := fmt.Sprint("call", n)
		batch, reversed := &clickstats.Batch{}, &clickstats.Batch{}
		for i, ref := range []link.Ref{a, b} {
			storetest.AddCampaignClicks(batch, workspace, "spring", ref, oneClick)
			storetest.AddCampaignClicks(reversed, workspace, "spring", []link.Ref{b, a}[i], oneClick)
		}
		reached := r.atCall(n, deny)
		err := r.Counters.Apply(t.Context(), workspace, "1", batch)
		if more = reached.Load(); more != (err != nil) {
			t.Fatalf("call %d: got %v", n, err)
		}
		must(t, r.peer.Counters.Apply(t.Context(), workspace, "1", reversed))
		for subject, want := range map[store.Subject]int64{
			store.DomainSubject(workspace, a.Domain): 1, store.DomainSubject(workspace, b.Domain): 1, store.CampaignSubject(workspace, "spring"): 2,
		} {
			report, err := r.peer.Counters.Read(t.Context(), subject, clickstats.Query{AllTime: true})
			if must(t, err); report.Audience.Counts.Clicks != want {
				t.Errorf("%v has %d clicks, want %d", subject, report.Audience.Counts.Clicks, want)
			}
		}
	}
}

func TestErasureFindsACampaignThatTheLinkDoesNotName(t *testing.T) {
	t.Parallel()
	r := dynalite.open(t)
	ref, batch, peer := link.Ref{Code: "halfway"}, &clickstats.Batch{}, r.peer.Counters.(counters)
	storetest.AddCampaignClicks(batch, "w", "spring", ref, oneClick)
	must(t, r.Counters.Apply(t.Context(), "s", "1", batch))
	// This is what a batch leaves that reached the campaign, and failed before it reached the link.
	must(t, peer.emptyPartition(t.Context(), linkPK(ref)))

	must(t, peer.EraseLinks(t.Context(), "w", []link.Ref{ref}))
	report, err := peer.Read(t.Context(), store.CampaignSubject("w", "spring"), clickstats.Query{AllTime: true})
	if must(t, err); report.Audience.Counts.Clicks != 0 {
		t.Errorf("the campaign still has %v", report.Audience.Counts)
	}
}
