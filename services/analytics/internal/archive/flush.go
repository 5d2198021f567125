package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/store"
)

const deleters = 8

// checkpoint records how far a shard has been archived. It is never deleted, because a batch may be
// replayed at any time.
type checkpoint struct {
	// Done is the location of the first click that is not in a file yet.
	Done location `json:"done"`
	// File, if set, means that the clicks from Done up to Until are sealed: they must be written under
	// this name, in the folder of each day that they fall on. Any of those files may exist already.
	File  string   `json:"file,omitempty"`
	Until location `json:"until,omitzero"`
	// SealedAt is when an instance last began to write.
	SealedAt time.Time `json:"sealed_at,omitzero"`
}

// round is what one round of flush reads from the staged chunks.
type round struct {
	// days has the clicks by the start of their UTC day, in Unix milliseconds.
	days   map[int64]*clickfile.Builder
	clicks int
	end    location
	// finished are the chunks that can be deleted afterwards, because all their clicks come before
	// end. Their bodies are left out.
	finished []store.Document
	more     bool
}

func (r *round) add(clicks []click.Click, origin clickfile.Origin) {
	r.clicks += len(clicks)
	for i := range clicks {
		day := startOfDay(clicks[i].At)
		table := r.days[day]
		if table == nil {
			table = clickfile.NewBuilder(origin)
			r.days[day] = table
		}
		// A day of nothing but blanks still gets a table, so that a file from an earlier attempt is deleted.
		if !isBlank(&clicks[i]) {
			table.Add(&clicks[i])
		}
	}
}

// flush moves a shard's staged clicks to files. Each round seals a range of clicks by saving it in the
// checkpoint with a file name. Then it writes the files, marks the range as done, and only then
// deletes its chunks. An instance that finds a sealed range writes the same clicks under the same
// name, so neither a crash nor a concurrent instance duplicates or loses any.
func (a *Archive) flush(ctx context.Context, cp store.Entry[checkpoint]) error {
	for {
		r, err := a.readRound(ctx, cp)
		if err == nil && cp.Value.Done.before(r.end) {
			cp, err = a.commit(ctx, cp, r)
		}
		if err == nil {
			err = a.discard(ctx, r.finished)
		}
		switch {
		case errors.Is(err, store.ErrConflict):
			return nil // Another instance is flushing this shard.
		case err != nil:
			return fmt.Errorf("shard %s: %w", cp.ID, err)
		case !r.more:
			return nil
		}
	}
}

// readRound reads the sealed range. If there is none, it reads about one file's worth of clicks at
// most.
func (a *Archive) readRound(ctx context.Context, cp store.Entry[checkpoint]) (round, error) {
	sealed, until := cp.Value.File != "", cp.Value.Until
	r := round{days: map[int64]*clickfile.Builder{}, end: cp.Value.Done, more: sealed}
	var clicks []click.Click
	for chunk, err := range a.chunks(ctx, cp.ID) {
		if err != nil {
			return r, err
		}
		start, err := parseLocation(chunk.ID)
		if err != nil {
			return r, err
		}
		if sealed && !start.before(until) || !sealed && r.clicks >= a.fileClicks {
			r.more = true
			break
		}
		clicks, err = click.Decode(clicks[:0], chunk.Body)
		if errors.Is(err, envelope.ErrDamaged) {
			a.opts.Log.Error("staged clicks are damaged, and will be missing from the archive", "stripe", cp.ID, "position", start.Position)
			err = a.gaps.add(ctx, Gap{To: a.now().UnixMilli(), Cause: Damaged, Unsure: true})
		}
		if err != nil {
			return r, err
		}
		end := location{start.Position, start.Index + max(len(clicks), 1)}
		if sealed && until.before(end) {
			end = until
		} else {
			chunk.Body = nil
			r.finished = append(r.finished, chunk)
		}
		if r.end.before(end) {
			r.add(start.within(clicks, r.end, end), a.opts.Origin)
			r.end = end
		}
	}
	if sealed {
		r.end = until
	}
	return r, nil
}

func (a *Archive) commit(ctx context.Context, cp store.Entry[checkpoint], r round) (store.Entry[checkpoint], error) {
	cp.Value.SealedAt = a.now()
	if cp.Value.File == "" {
		cp.Value.File, cp.Value.Until = newFileName(cp.Value.SealedAt), r.end
	}
	// A range that was already sealed is saved again. That proves that no other instance deleted
	// chunks while they were being read.
	cp, err := a.checkpoints.Save(ctx, cp)
	if err != nil {
		return cp, err
	}
	if err := a.write(ctx, cp, r); err != nil {
		return cp, err
	}
	a.backlogs.Delete(cp.ID)
	cp.Value = checkpoint{Done: r.end, SealedAt: cp.Value.SealedAt}
	if cp, err = a.checkpoints.Save(ctx, cp); err == nil {
		a.written.Add(int64(r.clicks))
	}
	return cp, err
}

// write puts the file that cp has sealed in each day of a round.
func (a *Archive) write(ctx context.Context, cp store.Entry[checkpoint], r round) error {
	notes := clickfile.Notes{DefaultHost: a.opts.DefaultHost, Ends: map[string]string{cp.ID: r.end.id()}}
	for day, table := range r.days {
		f := draft{folder: folderOf(day), name: cp.Value.File, table: &table.Table, notes: notes, domains: Domains{defaultHost: notes.DefaultHost}}
		if err := a.put(ctx, f, a.opts.Erasures.Has); err != nil {
			return err
		}
	}
	return nil
}

func (a *Archive) discard(ctx context.Context, chunks []store.Document) error {
	deleting, ctx := errgroup.WithContext(ctx)
	deleting.SetLimit(deleters)
	for _, chunk := range chunks {
		deleting.Go(func() error { return a.opts.State.Delete(ctx, chunk.Collection, chunk.ID, chunk.Token) })
	}
	return deleting.Wait()
}
