package archive

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A staged click is identified by its index in its batch, so an erased one can't be left out. It is replaced
// by a blank, which has only its day. No file gets a row for a blank.
func blank(c click.Click) click.Click { return click.Click{At: startOfDay(c.At)} }

func isBlank(c *click.Click) bool { return c.Link.Code == "" }

func (a *Archive) clickIsErased(c click.Click) bool {
	return isBlank(&c) || a.opts.Erasures.Has(c.Workspace, c.Link)
}

// blankErased returns clicks with blanks for the erased ones. It copies them only if there are any.
func (a *Archive) blankErased(clicks []click.Click) []click.Click {
	if !a.opts.Erasures.HasAny(clicks) {
		return clicks
	}
	clicks = slices.Clone(clicks)
	for i, c := range clicks {
		if a.clickIsErased(c) {
			clicks[i] = blank(c)
		}
	}
	return clicks
}

// eraseStaged blanks the staged clicks of new erasures, until ctx ends. They would not reach a file anyway,
// but while the archive is down they would stay in the store.
func (a *Archive) eraseStaged(ctx context.Context) {
	// If the progress can't be read, the older erasures are only done again.
	progress, _ := loadProgress(ctx, a.opts.State)
	done := progress.Value.Done
	for pause := pollInterval; clock.Sleep(ctx, pause) == nil; {
		began, last := a.now(), a.opts.Erasures.Last()
		if last > done {
			err := a.blankStaged(ctx)
			a.report(ctx, "could not erase clicks that are staged for the archive", err)
			if err == nil {
				done = last
			}
		}
		pause = max(pollInterval, pauseAfter(a.now().Sub(began)))
	}
}

func (a *Archive) blankStaged(ctx context.Context) error {
	ctx = store.UseDiskReserve(ctx)
	for cp, err := range a.checkpoints.All(ctx) {
		if err != nil {
			return err
		}
		for chunk, err := range a.chunks(ctx, cp.ID) {
			if err == nil {
				err = a.blankChunk(ctx, chunk)
			}
			if err != nil {
				return fmt.Errorf("shard %s: %w", cp.ID, err)
			}
		}
	}
	return a.opts.RequestScrub(ctx)
}

func (a *Archive) blankChunk(ctx context.Context, chunk store.Document) error {
	clicks, err := click.Decode(nil, chunk.Body)
	if errors.Is(err, envelope.ErrDamaged) {
		return nil // The next flush reports and deletes it.
	}
	if err != nil || !a.opts.Erasures.HasAny(clicks) {
		return err
	}
	// Encode overestimates, so a limit could split the chunk. With blanks it is smaller than it was.
	if chunk.Body, _, err = click.Encode(a.blankErased(clicks), math.MaxInt); err != nil {
		return err
	}
	old := chunk.Token
	chunk.Token = link.NewToken()
	if err := a.opts.State.CompareAndSwap(ctx, old, chunk); !errors.Is(err, store.ErrConflict) {
		return err
	}
	// The chunk was flushed, or another instance changed it, which may know of fewer erasures.
	if chunk, err = a.opts.State.Get(ctx, chunk.Collection, chunk.ID); errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return a.blankChunk(ctx, chunk)
}

// pauseAfter returns how long to wait after an erasure that took that long. n seconds are followed by n², so
// that a small archive is erased at once, and a large one twice a day.
func pauseAfter(took time.Duration) time.Duration {
	const longest = 12 * time.Hour
	return time.Duration(min(took.Seconds()*took.Seconds(), longest.Seconds()) * float64(time.Second))
}
