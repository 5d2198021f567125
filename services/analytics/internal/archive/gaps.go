package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// maxGapsPerCause bounds the coverage's size, and the work of checking its gaps for a query.
	maxGapsPerCause = 8
	// gapLead is how far the gap of a batch reaches past its clicks, so that later batches need no write.
	gapLead = time.Minute
)

// Cause is why clicks are missing. The values are a stored format.
type Cause string

// The causes.
const (
	NotOn       Cause = "off"
	Restored    Cause = "restored"
	Moved       Cause = "moved"
	Expired     Cause = "expired"
	OverMaxSize Cause = "size"
	StagingFull Cause = "staging"
	DiskFull    Cause = "disk"
	Damaged     Cause = "damaged"
)

// Gap is a span of Unix milliseconds in which the archive lacks some or all clicks.
type Gap struct {
	From  int64 `json:"from"`
	To    int64 `json:"to"`
	Cause Cause `json:"cause"`
	// Unsure means that the archive may well have them all.
	Unsure bool `json:"unsure,omitempty"`
}

func (g Gap) isLike(o Gap) bool { return g.Cause == o.Cause && g.Unsure == o.Unsure }

func (g Gap) includes(o Gap) bool { return g.isLike(o) && g.From <= o.From && o.To <= g.To }

// GapLog adds gaps to a region's coverage. It is safe for concurrent use.
type GapLog struct {
	coverage store.Collection[Coverage]

	mu sync.Mutex
	// last is the gap that LeaveOut recorded last.
	last Gap
}

// NewGapLog returns the log that is kept in state. It does no I/O.
func NewGapLog(state store.Documents) *GapLog { return &GapLog{coverage: coverageIn(state)} }

// LeaveOut records that clicks are about to be counted without being archived.
func (l *GapLog) LeaveOut(ctx context.Context, clicks []click.Click, cause Cause) error {
	gap := Gap{Cause: cause}
	for i := range clicks {
		if c := &clicks[i]; !isBlank(c) {
			gap.From, gap.To = min(cmp.Or(gap.From, c.At), c.At), max(gap.To, c.At+1)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if gap.To == 0 || l.last.includes(gap) {
		return nil
	}
	// Other shards' clicks may be a little earlier.
	gap.From, gap.To = gap.From-time.Second.Milliseconds(), gap.To+gapLead.Milliseconds()
	if err := l.add(ctx, gap); err != nil {
		return err
	}
	l.last = gap
	return nil
}

// add does nothing if the region has never had an archive, because its first coverage will start with a gap.
// Nor does a damaged coverage stop the counting.
func (l *GapLog) add(ctx context.Context, gap Gap) error {
	ctx = store.UseDiskReserve(ctx)
	for {
		stored, err := l.coverage.Get(ctx, coverageID)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, envelope.ErrDamaged) ||
			slices.ContainsFunc(stored.Value.Gaps, func(g Gap) bool { return g.includes(gap) }) {
			return nil
		}
		if err == nil {
			stored.Value.Gaps = withGap(stored.Value.Gaps, gap)
			_, err = l.coverage.Save(ctx, stored)
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("record a gap in the archive: %w", err)
		}
	}
}

// withGap joins gap with those like it that it touches. If there are then too many, it joins the oldest.
func withGap(gaps []Gap, gap Gap) []Gap {
	alike := append(slices.DeleteFunc(slices.Clone(gaps), func(g Gap) bool { return !g.isLike(gap) }), gap)
	slices.SortFunc(alike, func(a, b Gap) int { return cmp.Compare(a.From, b.From) })
	var joined []Gap
	for _, g := range alike {
		if last := len(joined) - 1; last >= 0 && g.From <= joined[last].To {
			joined[last].To = max(joined[last].To, g.To)
		} else {
			joined = append(joined, g)
		}
	}
	if excess := len(joined) - maxGapsPerCause; excess > 0 {
		joined[excess].From = joined[0].From
		joined = joined[excess:]
	}
	return append(slices.DeleteFunc(gaps, gap.isLike), joined...)
}

// endGapsAt takes back the gapLead of the gaps that reach past the time at which the archive is on again.
func endGapsAt(gaps []Gap, on int64) []Gap {
	gaps = slices.Clone(gaps)
	for i, g := range gaps {
		if g.Cause == NotOn && g.From < on {
			gaps[i].To = min(g.To, on)
		}
	}
	return gaps
}
