package rawclicks

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
)

// Tally adds up the clicks that q chooses. Past a limit on work it fails with a TooMuchWorkError.
func (r *Reader) Tally(ctx context.Context, q Query) (tally *clickstats.Tally, coverage Coverage, err error) {
	coverage, err = r.answer(ctx, q, &q, func(s *scan) error {
		tally = &clickstats.Tally{}
		var mu sync.Mutex
		return s.runAll(ctx, func(m *matches) error {
			mu.Lock()
			defer mu.Unlock()
			if addTo(tally, m); tally.NameBytes() > maxNameBytes {
				return errTooManyNames
			}
			return nil
		})
	})
	return tally, coverage, err
}

func addTo(tally *clickstats.Tally, m *matches) {
	const minute = int64(time.Minute / time.Millisecond)
	for _, row := range m.rows {
		tally.AddClick(clickstats.Minute(m.Time[row]/minute), m.Bot[row], clickstats.VisitorHash(m.Visitor[row]))
	}
	people := slices.DeleteFunc(m.rows, func(row int32) bool { return m.Bot[row] })

	var name []byte
	for d, column := range columnOf {
		text := &m.Text[column]
		clicks := make([]int32, len(text.Names))
		for _, row := range people {
			clicks[text.Rows[row]]++
		}
		for i, n := range clicks {
			if n > 0 && text.Names[i] != "" {
				name = append(name[:0], text.Names[i]...)
				tally.AddShare(d, name, int64(n))
			}
		}
	}

	hosts, codes := m.Text[clickfile.Domain].Rows, m.Text[clickfile.Code].Rows
	for len(people) > 0 {
		first, n := people[0], 1
		for n < len(people) && codes[people[n]] == codes[first] && hosts[people[n]] == hosts[first] {
			n++
		}
		name = append(name[:0], clickstats.LinkName(m.link(first))...)
		tally.AddShare(clickstats.Link, name, int64(n))
		people = people[n:]
	}
}
