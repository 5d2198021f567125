package archive

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	coverageID = "region"
	// listingTimeout keeps a target that is down from delaying the first batch for long.
	listingTimeout = 3 * time.Second
)

// Coverage says which of a region's counted clicks the archive lacks. Its times are in Unix milliseconds.
type Coverage struct {
	// Since is when the archive began.
	Since int64 `json:"since"`
	Gaps  []Gap `json:"gaps,omitempty"`
	// Location is a hash of Options.Location.
	Location []byte `json:"location"`
}

// From returns the time from which no click is known to be missing.
func (c Coverage) From() int64 {
	from := c.Since
	for _, gap := range c.Gaps {
		if !gap.Unsure {
			from = max(from, gap.To)
		}
	}
	return from
}

func coverageIn(state store.Documents) store.Collection[Coverage] {
	return store.NewCollection[Coverage](state, "archive.coverage")
}

// Coverage returns the coverage. Call it after a read, because a gap is recorded before its files are deleted.
func (a *Archive) Coverage(ctx context.Context) (Coverage, error) {
	if err := a.begin(ctx); err != nil {
		return Coverage{}, err
	}
	stored, err := coverageIn(a.opts.State).Get(ctx, coverageID)
	if err != nil {
		return Coverage{}, fmt.Errorf("read the archive's coverage: %w", err)
	}
	return stored.Value, nil
}

// FilesFrom returns a time before which no file has a click, or 0 if no file was ever written. Unlike Coverage, it
// also shows the deletions that this region did not make.
func (a *Archive) FilesFrom(ctx context.Context) (from int64, err error) {
	days, err := a.days(ctx)
	if err != nil {
		return 0, err
	}
	if len(days) > 0 {
		return days[0].Start, nil
	}
	checkpoints, err := a.readCheckpoints(ctx)
	for _, cp := range checkpoints {
		from = max(from, cp.SealedAt.UnixMilli())
	}
	return from, err
}

// begin records that the archive is on, unless this instance has done so. It must come before the first checkpoint.
func (a *Archive) begin(ctx context.Context) error {
	ctx = store.UseDiskReserve(ctx)
	location := sha256.Sum256([]byte(a.opts.Location))
	for !a.begun.Load() {
		stored, err := coverageIn(a.opts.State).Get(ctx, coverageID)
		old := stored.Value
		switch {
		case errors.Is(err, store.ErrNotFound):
			stored.Value, err = a.firstCoverage(ctx)
		case err == nil && !slices.Equal(old.Location, location[:]):
			stored.Value = a.coverageOfFiles(ctx, Moved)
			for _, gap := range old.Gaps {
				stored.Value.Gaps = withGap(stored.Value.Gaps, gap)
			}
		case err == nil:
			stored.Value.Gaps = endGapsAt(old.Gaps, a.started.UnixMilli())
			if a.wasEmptied(ctx) {
				stored.Value.Gaps = withGap(stored.Value.Gaps, Gap{To: a.started.UnixMilli(), Cause: Damaged, Unsure: true})
			}
		}
		if err == nil && (!slices.Equal(stored.Value.Gaps, old.Gaps) || !slices.Equal(old.Location, location[:])) {
			stored.Value.Location = location[:]
			_, err = coverageIn(a.opts.State).Save(ctx, stored)
		}
		if err == nil {
			a.begun.Store(true)
		} else if !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("record that the archive is on: %w", err)
		}
	}
	return nil
}

// wasEmptied reports whether files have been written, and none is left. After an error it can't tell, and says no.
func (a *Archive) wasEmptied(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	if days, err := a.days(ctx); err != nil || len(days) > 0 {
		return false
	}
	checkpoints, _ := a.readCheckpoints(ctx)
	return slices.ContainsFunc(slices.Collect(maps.Values(checkpoints)), func(cp checkpoint) bool { return cp.Done != location{} })
}

func (a *Archive) firstCoverage(ctx context.Context) (Coverage, error) {
	if a.opts.NewStore {
		return Coverage{Since: a.started.UnixMilli()}, nil
	}
	_, err := store.Restores(a.opts.State).Get(ctx, store.RestoreID)
	if errors.Is(err, store.ErrNotFound) {
		return a.coverageOfFiles(ctx, NotOn), nil
	}
	return a.coverageOfFiles(ctx, Restored), err
}

// coverageOfFiles is the coverage of an archive whose history is unknown. It has nothing before its first click,
// and may lack anything from then until now.
func (a *Archive) coverageOfFiles(ctx context.Context, cause Cause) Coverage {
	now := a.started.UnixMilli()
	since := min(cmp.Or(a.firstClick(ctx), now), now)
	c := Coverage{Since: since, Gaps: []Gap{{To: since, Cause: cause}}}
	if since < now {
		c.Gaps = append(c.Gaps, Gap{From: since, To: now, Cause: cause, Unsure: true})
	}
	return c
}

// firstClick returns the time of the first click in a file, or 0 if it finds none. After an error the coverage
// only starts later than it could, so errors are ignored.
func (a *Archive) firstClick(ctx context.Context) (first int64) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	days, _ := a.days(ctx)
	if len(days) == 0 {
		return 0
	}
	listed, _ := a.ownFiles(ctx, days[0].folder)
	files, _, _ := a.open(ctx, days[0].folder, listed[:min(len(listed), footersAtATime)])
	for _, f := range files {
		if f.Footer != nil {
			for _, g := range f.Footer.Groups {
				first = min(cmp.Or(first, g.First), g.First)
			}
		}
	}
	return first
}
