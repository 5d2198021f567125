package clickstats

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func encode(points []Point, names *Names) (all Parts) {
	for _, parts := range new(Encoder).ByHour(points, names) {
		all = append(all, parts...)
	}
	return all
}

func TestALinkWithManyCampaignsKeepsTheCountOfEach(t *testing.T) {
	const campaigns = 3 * maxTags
	var (
		names  Names
		points []Point
	)
	for i := range campaigns {
		p := Point{Minute: uint32(i % 2), Role: InLink, Labels: [dimensions]Label{Campaign: names.Label(fmt.Sprint("c", i))}}
		points = append(points, slices.Repeat([]Point{p}, i+1)...)
	}
	merged, err := encode(points, &names).MergeIfLarger(0)
	must(t, err)
	if _, count, _ := merged.tags(); count != maxTags+1 {
		t.Errorf("got %d parts", count)
	}
	byCampaign, exact, err := merged.ByCampaign()
	if must(t, err); exact || len(byCampaign) != campaigns {
		t.Errorf("got %d campaigns; exact: %v", len(byCampaign), exact)
	}
	for i := range campaigns {
		b := NewListBuilder(ListQuery{Query: Query{AllTime: true}, CountsOnly: true, Campaign: fmt.Sprint("c", i)}, 1)
		must(t, b.Link(0).AddTotal(merged))
		if got := b.Report().Counts[0].Clicks; got != int64(i+1) {
			t.Errorf("campaign %d has %d clicks", i, got)
		}
	}
}

func TestMergedPartsStayWithinTheirLimit(t *testing.T) {
	var (
		names  Names
		points []Point
	)
	long := strings.Repeat("x", 50)
	for i := range 3 * 5000 {
		p := Point{Visitor: uint32(i+1) * 2654435761, Role: InWorkspaceDefaultDomain + Role(i%3)}
		for d := range dimensions {
			p.Labels[d] = names.Label(fmt.Sprint(long, i))
		}
		p.Labels[Link] = names.Label(fmt.Sprint([]string{"", "a.example", "b.example"}[i%3], "/", long, i))
		points = append(points, p)
	}
	merged, err := encode(points, &names).MergeIfLarger(0)
	must(t, err)
	b := NewBuilder(Query{AllTime: true})
	must(t, b.OnlyDomain("a.example").AddTotal(merged))
	if clicks := b.report.Audience.Counts.Clicks; len(merged) > maxMergedBytes || clicks != 5000 {
		t.Errorf("got %d bytes, and %d clicks on one domain", len(merged), clicks)
	}
}

func TestAFewTopLinksAreFoundAmongManyWithoutReadingAll(t *testing.T) {
	var (
		names  Names
		points []Point
	)
	for minute := range uint32(3) {
		for i := range 3000 {
			p := Point{Minute: minute, Labels: [dimensions]Label{Link: names.Label(fmt.Sprint("/", minute, "-", i))}}
			if i%1000 == 999 {
				p.Labels[Link] = names.Label(fmt.Sprint("/big", i))
				points = append(points, slices.Repeat([]Point{p}, i/100)...)
			}
			points = append(points, p)
		}
	}
	b := NewBuilder(Query{Span: Span{0, Day}, TopLinks: 3})
	must(t, b.AddPeriod(encode(points, &names)))
	audience := &b.report.Audience
	top, complete := audience.Top(Link, 3)
	if want := []Share{{"/big2999", 90}, {"/big1999", 60}, {"/big999", 30}}; complete || !slices.Equal(top, want) {
		t.Errorf("got %v; complete: %v", top, complete)
	}
	if named, _, unnamed := audience.Shares(Link); len(named) > 9 || unnamed != 0 {
		t.Errorf("%d links were read, and %d clicks are unaccounted for", len(named), unnamed)
	}
}
