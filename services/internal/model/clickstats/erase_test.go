package clickstats

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// hourOfClicks is random clicks on a workspace, as the erased link and the workspace store them.
type hourOfClicks struct {
	own, workspace Parts
	// others has the counts of the other links, and referrers their clicks by referrer.
	others    Counts
	referrers map[string]int64
}

var erasedLink = link.Ref{Code: "link0"}

func randomHour(t *testing.T, random *rand.Rand, links, referrers int) hourOfClicks {
	var (
		names    Names
		own, all []Point
		h        = hourOfClicks{referrers: map[string]int64{}}
	)
	for range 1 + random.IntN(10*(links+referrers)) {
		p := Point{Minute: random.Uint32N(6), Visitor: 1 + random.Uint32N(50), Bot: random.IntN(8) == 0}
		ref, referrer := link.Ref{Code: fmt.Sprint("link", random.IntN(links))}, fmt.Sprint("shared", random.IntN(referrers))
		if ref == erasedLink && random.IntN(2) == 0 {
			referrer = fmt.Sprint("secret", random.IntN(referrers))
		}
		p.Labels[Referrer] = names.Label(referrer)
		switch {
		case ref == erasedLink:
			own = append(own, p)
		case p.Bot:
			h.others.Bots++
		default:
			h.others.Clicks++
			h.referrers[referrer]++
		}
		p.Labels[Link] = names.Label(LinkName(ref))
		all = append(all, p)
	}
	encode := func(points []Point) (stored Parts) {
		for _, parts := range new(Encoder).ByHour(points, &names) {
			stored = slices.Clone(parts)
		}
		stored, err := stored.MergeIfLarger(random.IntN(2) << 30)
		must(t, err)
		return stored
	}
	h.own, h.workspace = encode(own), encode(all)
	return h
}

func audienceOf(t *testing.T, p Parts, err error) *Audience {
	t.Helper()
	b := NewBuilder(Query{AllTime: true})
	if err != nil || b.AddTotal(p) != nil {
		t.Fatalf("the parts can't be read: %v", err)
	}
	return &b.report.Audience
}

func TestRemovedLinkLeavesNoNameAndTakesNoOtherClick(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []struct{ links, referrers int }{{1, 2}, {3, 2}, {1500, 3}, {2, 600}} {
		fits := size.links+size.referrers < maxUnits
		for range 20 {
			h := randomHour(t, random, size.links, size.referrers)
			subtracted, err := h.workspace.Subtract(erasedLink, h.own)
			exact := audienceOf(t, subtracted, err)
			if exact.Counts != h.others {
				t.Fatalf("%v: Subtract left %v, want %v", size, exact.Counts, h.others)
			}
			named, _, _ := exact.Shares(Referrer)
			if fits && len(named) != len(h.referrers) || slices.ContainsFunc(named, func(s Share) bool {
				return s.Clicks > h.referrers[s.Name] || fits && s.Clicks < h.referrers[s.Name]
			}) {
				t.Fatalf("%v: Subtract left the referrers %v, want %v", size, named, h.referrers)
			}

			erased, err := h.workspace.Erase(erasedLink, h.own)
			once := audienceOf(t, erased, err)
			again, err := erased.Erase(erasedLink, h.own)
			if twice := audienceOf(t, again, err); twice.Counts != once.Counts || once.Counts.Clicks < h.others.Clicks ||
				size.links < maxLinkUnits && once.Counts.Clicks != h.others.Clicks {
				t.Fatalf("%v: Erase left %v and then %v, want %v", size, once.Counts, twice.Counts, h.others)
			}

			for _, rest := range []Parts{subtracted, erased} {
				if bytes.Contains(rest, []byte("secret")) || bytes.Contains(rest, []byte(LinkName(erasedLink))) {
					t.Fatalf("%v: a name of the link is left", size)
				}
				for _, d := range []Dimension{Referrer, Link} {
					if _, _, unnamed := audienceOf(t, rest, nil).Shares(d); unnamed != 0 {
						t.Fatalf("%v: dimension %d is off by %d clicks", size, d, unnamed)
					}
				}
			}
		}
	}
}
