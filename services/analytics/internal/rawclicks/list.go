package rawclicks

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
)

// searchTime is how long a search goes on before it returns the clicks that it has. It leaves a call time to finish.
const searchTime = 3 * time.Second

// List returns the first limit clicks that q chooses from start on. It reads only as far back as it must. At the
// limit on work it ends the page early, so every click can be reached however large the archive is.
func (r *Reader) List(ctx context.Context, q Query, start Position, limit int) (page Page, coverage Coverage, err error) {
	part := q
	coverage, err = r.answer(ctx, q, &part, func(s *scan) (err error) {
		s.To = min(s.To, start.At+1)
		found := &search{scan: s, start: start, limit: limit}
		if page.SearchedFrom, err = found.searchAll(ctx); err != nil {
			return err
		}
		found.trim()
		page.Entries = found.entries
		// The first page speaks for the whole list. If later ones did, a long export would read all files for each.
		if start != Before(q.To) {
			part.From, part.To = max(s.earliest.Load(), page.SearchedFrom), s.To
		}
		return nil
	})
	return page, coverage, err
}

// search keeps the first clicks of those that it visits.
type search struct {
	*scan

	start Position
	limit int

	mu      sync.Mutex
	entries []Entry
	skipped int64
}

// searchAll goes back in time until nothing earlier can be on the page. It returns Page.SearchedFrom.
func (s *search) searchAll(ctx context.Context) (searchedFrom int64, err error) {
	if err := s.runStaged(ctx, s.add); err != nil {
		return 0, err
	}
	began, rows := time.Now(), int64(0)
	// A search may stop only after it has covered some of its window, or the next page would start where this did.
	mustStopAt := func(from int64) bool {
		return from < s.To && (rows >= s.reader.opts.MaxRows || time.Since(began) > searchTime)
	}

	// Most pages need only the newest day. After that, more and more days are listed at once.
	days := s.view.Days(s.From, s.To)
	for n := 1; len(days) > 0 && s.wants(days[0].End-1); n = min(2*n, daysAtATime) {
		end := days[0].End
		if mustStopAt(end) {
			return end, nil
		}
		listed := min(n, len(days))
		tasks, err := s.plan(ctx, days[:listed])
		if errors.Is(err, archive.ErrTooManyFiles) && n > 1 {
			return end, nil
		}
		if err != nil {
			return 0, err
		}
		days = days[listed:]
		for some := range slices.Chunk(tasks, tasksAtATime) {
			if !s.wants(some[0].last) {
				return 0, nil
			}
			if from := some[0].last + 1; mustStopAt(from) {
				return from, nil
			}
			if err := s.run(ctx, some, s.add); err != nil {
				return 0, err
			}
			for _, t := range some {
				rows += t.rows
			}
		}
	}
	return 0, nil
}

// wants reports whether a click of that time could still be on the page.
func (s *search) wants(at int64) bool {
	s.trim()
	return at >= s.earliest.Load()
}

func (s *search) add(m *matches) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var buffer []byte
	// A link's rows are oldest first, so going backwards raises earliest soonest.
	for _, row := range slices.Backward(m.rows) {
		if m.Time[row] < s.earliest.Load() {
			continue
		}
		buffer = m.appendContent(buffer[:0], row)
		sum := sha256.Sum256(buffer)
		key := Key{At: m.Time[row], Hash: binary.BigEndian.Uint64(sum[:])}
		if key.compare(s.start.Key) < 0 {
			continue
		}
		if key == s.start.Key && s.skipped < s.start.Skip {
			s.skipped++
			continue
		}
		if s.entries = append(s.entries, Entry{Key: key, Click: m.click(row)}); len(s.entries) >= 2*s.limit {
			s.trim()
		}
	}
	return nil
}

// trim sorts the entries, and drops those past the limit.
func (s *search) trim() {
	sortEntries(s.entries)
	if len(s.entries) >= s.limit {
		s.entries = s.entries[:s.limit]
		s.earliest.Store(s.entries[s.limit-1].At)
	}
}

// appendContent appends what a Key's hash is taken of. A change to it would break the page tokens in use.
func (m *matches) appendContent(dst []byte, row int32) []byte {
	dst = append(binary.BigEndian.AppendUint64(dst, m.Visitor[row]), m.link(row).Domain...)
	for c := clickfile.Code; c < clickfile.TextColumns; c++ {
		dst = append(append(dst, 0), m.Text[c].At(row)...)
	}
	return strconv.AppendBool(dst, m.Bot[row])
}

// click copies the strings, because each is a part of a column's whole dictionary.
func (m *matches) click(row int32) *kurzv1.Click {
	text := func(c clickfile.Column) string { return strings.Clone(m.Text[c].At(row)) }
	return &kurzv1.Click{
		Time: timestamppb.New(time.UnixMilli(m.Time[row])), Code: text(clickfile.Code), Domain: strings.Clone(m.link(row).Domain),
		Bot: m.Bot[row], Referrer: text(clickfile.Referrer), Country: text(clickfile.Country), Browser: text(clickfile.Browser),
		System: text(clickfile.System), Device: text(clickfile.Device), Region: text(clickfile.Region),
		Variant: text(clickfile.Variant), Campaign: text(clickfile.Campaign),
	}
}
