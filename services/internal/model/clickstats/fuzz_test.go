package clickstats

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

func fuzzSeed() (*Batch, Parts) {
	b := &Batch{}
	var points []Point
	for i := range uint32(5) {
		p := Point{Minute: 600 + 7*(i/2), Visitor: i, Bot: i == 3}
		p.Labels[Referrer] = b.Names.Label("a.example"[i:])
		b.Hits, points = append(b.Hits, Hit{Link: link.Ref{Code: "c"}, Workspace: b.Names.Label("w"), Point: p}), append(points, p)
	}
	var all Parts
	for _, parts := range new(Encoder).ByHour(points, &b.Names) {
		all = append(all, parts...)
	}
	return b, all
}

func damagedOrNil(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, envelope.ErrDamaged) && !errors.Is(err, envelope.ErrNewer) {
		t.Fatalf("an error of no known kind: %v", err)
	}
	return err != nil
}

func FuzzParts(f *testing.F) {
	_, parts := fuzzSeed()
	f.Add([]byte(parts))
	f.Add([]byte(parts[:len(parts)-1]))
	f.Fuzz(func(t *testing.T, data []byte) {
		p := Parts(data)
		want, err := p.Check()
		if damagedOrNil(t, err) {
			return
		}
		for name, change := range map[string]func() (Parts, error){
			"merged":     func() (Parts, error) { return slices.Clone(p).MergeIfLarger(0) },
			"by quarter": func() (Parts, error) { return p.AppendByQuarter(nil) },
			"timeless":   func() (Parts, error) { return p.AppendWithoutTime(nil) },
		} {
			changed, err := change()
			got, checkErr := changed.Check()
			if err != nil || checkErr != nil || got != want {
				t.Fatalf("%s, %v became %v: %v, %v", name, want, got, err, checkErr)
			}
		}
		b := NewBuilder(Query{Span: Span{605, 610}})
		err = b.AddPeriod(p)
		if _, reportErr := b.Report(); err != nil || reportErr != nil {
			t.Fatalf("parts that pass their check fail a query: %v, %v", err, reportErr)
		}
	})
}

func FuzzBatchAndReport(f *testing.F) {
	batch, parts := fuzzSeed()
	f.Add(batch.AppendTo(nil))
	builder := NewBuilder(Query{Span: Span{0, Day}})
	err := builder.AddPeriod(parts)
	report, reportErr := builder.Report()
	if err != nil || reportErr != nil {
		f.Fatal(err, reportErr)
	}
	sealed := report.Encode()
	f.Add(sealed[1 : len(sealed)-4])
	f.Fuzz(func(t *testing.T, data []byte) {
		var b, again Batch
		if !damagedOrNil(t, b.Decode(data)) {
			if err := again.Decode(b.AppendTo(nil)); err != nil || !reflect.DeepEqual(b, again) {
				t.Fatalf("the batch %+v became %+v, %v", b, again, err)
			}
		}
		if r, err := DecodeReport(envelope.Seal(reportVersion, data)); !damagedOrNil(t, err) {
			got, err := DecodeReport(r.Encode())
			if err != nil || !slices.Equal(got.Buckets, r.Buckets) || got.Covers != r.Covers ||
				got.Audience.Counts != r.Audience.Counts || got.Audience.Visitors() != r.Audience.Visitors() {
				t.Fatalf("the report %+v became %+v, %v", r, got, err)
			}
		}
	})
}
