package pathtally

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/store"
)

func TestCountsAreExactUpToTheCapacity(t *testing.T) {
	var edges [3]Tally
	want := map[string]int64{}
	for i := range 10 * Capacity {
		path := fmt.Sprint("/", i%Capacity/(1+i/Capacity))
		edges[i%len(edges)].Add([]byte(path))
		want[path]++
	}
	var sum Tally
	for i := range edges {
		decoded, err := Decode(edges[i].Encode())
		if err != nil {
			t.Fatal(err)
		}
		sum.Merge(decoded)
	}
	if got := maps.Collect(sum.All()); len(want) != Capacity || !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// The tally starts full of paths with more visits than one report brings for the new path.
func TestNewPathWithARealShareGetsIntoAFullTally(t *testing.T) {
	const reports, perReport = 300, 100
	random := rand.New(rand.NewPCG(1, 2))
	var sum Tally
	for i := range 5 * Capacity {
		sum.Add(fmt.Append(nil, "/old", i%Capacity))
	}
	for range reports {
		var report Tally
		report.Add([]byte("/sale"))
		for range perReport - 1 {
			report.Add(fmt.Append(nil, "/", random.Uint64()))
		}
		sum.Merge(&report)
	}
	least := reports - int64(5*Capacity+reports*perReport)/(Capacity/2+1)
	if got := maps.Collect(sum.All()); got["/sale"] < least || got["/sale"] > reports || len(got) > Capacity {
		t.Errorf("%d visits among %d paths, want %d to %d", got["/sale"], len(got), least, reports)
	}
}

func TestFloodKeepsWhatWasKnownAndStaysInBounds(t *testing.T) {
	var tally Tally
	for i := range Capacity {
		tally.Add(fmt.Append(nil, "/known", i/2))
	}
	for i := range 50 * Capacity {
		tally.Add(fmt.Appendf(nil, "/%0*d", MaxPath-1, i))
		if len(tally.paths) > Capacity+slack {
			t.Fatalf("%d paths", len(tally.paths))
		}
	}
	got := maps.Collect(tally.All())
	for i := range Capacity / 2 {
		if path := fmt.Sprint("/known", i); got[path] != 2 {
			t.Fatalf("%s has %d visits, want 2", path, got[path])
		}
	}
	if size := len(tally.Encode()); size > store.MaxDocumentBody {
		t.Errorf("it takes %d bytes", size)
	}
}

func TestDecodeRefusesWhatEncodeDidNotWrite(t *testing.T) {
	for _, payload := range []string{"/a 1\n", "/a 1 x\n", "/a x 1\n"} {
		if _, err := Decode(envelope.Seal(version, []byte(payload))); !errors.Is(err, envelope.ErrDamaged) {
			t.Errorf("%q gave %v", payload, err)
		}
	}
	if _, err := Decode(envelope.Seal(version+1, nil)); !errors.Is(err, envelope.ErrNewer) {
		t.Errorf("a newer version gave %v", err)
	}
}

func TestClean(t *testing.T) {
	longest := "/" + strings.Repeat("a", MaxPath-1)
	for requested, want := range map[string]string{
		"/Sale": "/Sale", "sale": "/sale", "//a/b/": "//a/b/", "/caf%C3%A9": "/caf%C3%A9", "/café": "/caf%C3%A9",
		"/a b\x1b\n\x7f\xff": "/a%20b%1B%0A%7F%FF", "/<b>%": "/<b>%", longest: longest,
		longest + "a": "", longest[:MaxPath-2] + "\xff": "",
		"": "", "/favicon.ico": "", "/sitemap.xml": "", "/apple-touch-icon-120x120.png": "", "/.well-known/security.txt": "",
	} {
		got, counted := Clean(new([MaxPath]byte), []byte(requested))
		if counted != (want != "") || counted && string(got) != want {
			t.Errorf("%q gave %q, %v; want %q", requested, got, counted, want)
		}
	}
}
