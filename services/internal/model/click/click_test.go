package click_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/gen/storedv1"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// golden is sample as version 1 stores it. Every later build must read it.
const golden = "010a000a0a676f2e6578616d706c651201611201611a056375726cff1a0022088a90c5c3836709002a03000100320300" +
	"01008fcb7499"

var sample = []click.Click{
	{At: 1_770_000_000_005, Link: link.Ref{Code: "a"}, Agent: "curl\xff"},
	{At: 1_770_000_000_000, Link: link.Ref{Domain: "go.example", Code: "a"}},
	{At: 1_770_000_000_000, Link: link.Ref{Code: "a"}, Agent: "curl\xff"},
}

// labelled has every field.
var labelled = []click.Click{
	{At: 1, Link: link.Ref{Code: "a"}, Workspace: "w", Visitor: math.MaxUint64, Referrer: "t.co", Country: "DE", Variant: "https://a.example/"},
	{At: 2, Link: link.Ref{Code: "b"}, Workspace: "x", Country: "DE"},
}

const goldenLabelled = "010a000a001201611201621a00220202022a02000132020000" +
	"3a01773a04742e636f3a0244453a1268747470733a2f2f612e6578616d706c652f3a0178" +
	"420201054a10ffffffffffffffff0000000000000000520202005a020303620204007f54fed3"

func encode(t testing.TB, clicks []click.Click, maxBytes int) ([]byte, int) {
	t.Helper()
	record, taken, err := click.Encode(clicks, maxBytes)
	if err != nil {
		t.Fatal(err)
	}
	return record, taken
}

func wantDecoded(t *testing.T, record []byte, want []click.Click) {
	t.Helper()
	if got, err := click.Decode(nil, record); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

func TestGoldenRecordIsRead(t *testing.T) {
	for text, want := range map[string][]click.Click{golden: sample, goldenLabelled: labelled} {
		record, err := hex.DecodeString(text)
		if err != nil {
			t.Fatal(err)
		}
		wantDecoded(t, record, want)
	}
}

func TestDecodeAppends(t *testing.T) {
	record, _ := encode(t, sample[1:], 1000)
	if got, err := click.Decode(slices.Clone(sample[:1]), record); err != nil || !slices.Equal(got, sample) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestRecordsKeepTheirBoundAndEveryClick(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	clicks := make([]click.Click, 2000)
	for i := range clicks {
		// Steps and lengths as wide as they come, with some repeats.
		n := random.IntN(1500)
		clicks[i] = click.Click{
			At:    int64(i%2) * math.MaxInt64,
			Link:  link.Ref{Domain: strings.Repeat("d", n%254), Code: fmt.Sprint(n, strings.Repeat("c", n%500))},
			Agent: strings.Repeat("a", random.IntN(click.MaxAgent+1)),
		}
		if label := func() string { return strings.Repeat("l", random.IntN(click.MaxLabel+1)) }; i%3 > 0 {
			c := &clicks[i]
			c.Visitor, c.Workspace, c.Referrer, c.Country, c.Variant = random.Uint64(), label(), label(), label(), label()
			c.Campaign = label() + label()
		}
	}
	for _, maxBytes := range []int{0, 2500, 25_000, 1 << 20} {
		for rest := clicks; len(rest) > 0; {
			record, taken := encode(t, rest, maxBytes)
			if taken < 1 || len(record) > maxBytes && (maxBytes > 0 || taken > 1) {
				t.Fatalf("with a bound of %d, took %d clicks in %d bytes", maxBytes, taken, len(record))
			}
			wantDecoded(t, record, rest[:taken])
			rest = rest[taken:]
		}
	}
}

func TestRepeatedLinksAndAgentsAreWrittenOnce(t *testing.T) {
	clicks := slices.Repeat(sample, 1000)
	if record, taken := encode(t, clicks, 1<<20); taken != len(clicks) || len(record) > 3*len(clicks)+100 {
		t.Fatalf("took %d clicks in %d bytes", taken, len(record))
	}
}

func TestRepeatedLabelsCostAByteAndAVisitorEight(t *testing.T) {
	clicks := slices.Repeat(labelled, 1000)
	if record, taken := encode(t, clicks, 1<<20); taken != len(clicks) || len(record) > (3+3+8)*len(clicks)+200 {
		t.Fatalf("took %d clicks in %d bytes", taken, len(record))
	}
}

// columns returns the payload of a record of two clicks, after change.
func columns(t testing.TB, change func(*storedv1.Clicks)) []byte {
	r := &storedv1.Clicks{
		Domains: []string{""}, Codes: []string{"a"}, Agents: [][]byte{nil},
		TimeSteps: []int64{1, 1}, LinkIndexes: []uint32{0, 0}, AgentIndexes: []uint32{0, 0},
	}
	change(r)
	payload, err := proto.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

var faults = map[string]func(*storedv1.Clicks){
	"no domain":        func(r *storedv1.Clicks) { r.Domains = nil },
	"few links":        func(r *storedv1.Clicks) { r.LinkIndexes = r.LinkIndexes[:1] },
	"few agents":       func(r *storedv1.Clicks) { r.AgentIndexes = r.AgentIndexes[:1] },
	"unknown link":     func(r *storedv1.Clicks) { r.LinkIndexes[1] = 1 },
	"unknown agent":    func(r *storedv1.Clicks) { r.AgentIndexes[1] = math.MaxUint32 },
	"few visitors":     func(r *storedv1.Clicks) { r.Visitors = []uint64{1} },
	"few countries":    func(r *storedv1.Clicks) { r.CountryLabels = []uint32{0} },
	"many workspaces":  func(r *storedv1.Clicks) { r.WorkspaceLabels = []uint32{0, 0} },
	"unknown label":    func(r *storedv1.Clicks) { r.Labels, r.ReferrerLabels = []string{"a"}, []uint32{1, 2} },
	"before the epoch": func(r *storedv1.Clicks) { r.TimeSteps[1] = -2 },
	"time overflows":   func(r *storedv1.Clicks) { r.TimeSteps[1] = math.MaxInt64 },
}

func TestUnreadableRecordAppendsNothing(t *testing.T) {
	check := func(name string, record []byte, want error) {
		if got, err := click.Decode(slices.Clone(sample), record); !errors.Is(err, want) || !slices.Equal(got, sample) {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
	sound := columns(t, func(*storedv1.Clicks) {})
	wantDecoded(t, envelope.Seal(1, sound), []click.Click{{At: 1, Link: link.Ref{Code: "a"}}, {At: 2, Link: link.Ref{Code: "a"}}})
	check("newer", envelope.Seal(2, sound), envelope.ErrNewer)
	check("cut", envelope.Seal(1, sound)[:len(sound)], envelope.ErrDamaged)
	check("not protobuf", envelope.Seal(1, []byte{0xff}), envelope.ErrDamaged)
	for name, fault := range faults {
		check(name, envelope.Seal(1, columns(t, fault)), envelope.ErrDamaged)
	}
}

// The input is sealed first, or nothing would get past the checksum.
func FuzzDecode(f *testing.F) {
	f.Add([]byte{})
	f.Add(columns(f, func(*storedv1.Clicks) {}))
	for _, fault := range faults {
		f.Add(columns(f, fault))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if clicks, err := click.Decode(nil, envelope.Seal(1, data)); err == nil {
			record, _ := encode(t, clicks, math.MaxInt)
			wantDecoded(t, record, clicks)
		} else if !errors.Is(err, envelope.ErrDamaged) {
			t.Fatal(err)
		}
	})
}

func TestLongVariantsKeepApart(t *testing.T) {
	long := "https://example.com/" + strings.Repeat("x", click.MaxLabel)
	a, b := click.VariantLabel(long+"a"), click.VariantLabel(long+"b")
	if a == b || len(a) != click.MaxLabel || !strings.HasPrefix(a, long[:200]) || click.VariantLabel(long[:click.MaxLabel]) != long[:click.MaxLabel] {
		t.Errorf("got %q and %q", a, b)
	}
}
