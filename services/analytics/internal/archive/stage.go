package archive

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/stream"
)

const (
	chunksPerPage = 200
	// separator sorts before every character that a position may hold.
	separator = "\x01"
)

// location identifies one click of a shard. It is the same in every replay.
type location struct {
	Position string `json:"position"`
	// Index counts from the start of the batch.
	Index int `json:"index"`
}

// id returns a string that sorts in the order of the locations.
func (p location) id() string { return fmt.Sprintf("%s%s%010d", p.Position, separator, p.Index) }

func (p location) before(other location) bool { return p.id() < other.id() }

// within returns those of a chunk's clicks that lie from one location up to another. p is where the chunk
// starts. A chunk may overlap either end, if a replay split its batch into chunks differently.
func (p location) within(clicks []click.Click, from, until location) []click.Click {
	index := func(l location) int {
		switch {
		case l.Position == p.Position:
			return min(max(l.Index-p.Index, 0), len(clicks))
		case l.before(p):
			return 0
		default:
			return len(clicks)
		}
	}
	return clicks[min(index(from), index(until)):index(until)]
}

func parseLocation(id string) (location, error) {
	position, digits, _ := strings.Cut(id, separator)
	index, err := strconv.Atoi(digits)
	if err != nil {
		return location{}, fmt.Errorf("staged clicks have the unknown id %q", id)
	}
	return location{position, index}, nil
}

// chunksOf names the collection that holds a shard's staged clicks. Each document, or chunk, is a
// click record, and its id is the location of its first click.
func chunksOf(shard string) string { return "archive.staged." + shard }

// Stage stores a batch durably until it is flushed to a file. If the shard's backlog is full or the disk nearly
// so, it records a gap instead, so that counting goes on. It may be given the same batch again, at any later time.
func (a *Archive) Stage(ctx context.Context, batch stream.Batch) error {
	if err := a.register(store.UseDiskReserve(ctx), batch.Shard); err != nil {
		return fmt.Errorf("register a shard for the archive: %w", err)
	}
	if a.backlogIsFull(batch.Shard) {
		return a.drop(ctx, batch.Clicks, StagingFull)
	}
	batch.Clicks = a.blankErased(batch.Clicks)
	// Chunks are stored in order, so that a flush never skips one that is still to be stored.
	for at := (location{Position: batch.Position}); at.Index < len(batch.Clicks); {
		taken, err := a.stageChunk(ctx, batch.Shard, at, batch.Clicks[at.Index:])
		if errors.Is(err, store.ErrDiskFull) {
			return a.drop(ctx, batch.Clicks[at.Index:], DiskFull)
		}
		if err != nil {
			return fmt.Errorf("stage clicks for the archive: %w", err)
		}
		at.Index += taken
	}
	if a.stagedIn(batch.Shard).Add(int64(len(batch.Clicks))) >= fullClicks {
		select {
		case a.full <- struct{}{}:
		default:
		}
	}
	return nil
}

func (a *Archive) drop(ctx context.Context, clicks []click.Click, cause Cause) error {
	if err := a.gaps.LeaveOut(ctx, clicks, cause); err != nil {
		return err
	}
	a.dropped.Add(int64(len(clicks)))
	return nil
}

// register creates a shard's checkpoint, through which other instances find its chunks.
func (a *Archive) register(ctx context.Context, shard string) error {
	if a.stagedIn(shard) != nil {
		return nil
	}
	// A damaged coverage fails the queries, but must not stop the counting.
	if err := a.begin(ctx); err != nil && !errors.Is(err, envelope.ErrDamaged) {
		return err
	}
	if _, err := a.checkpoints.Save(ctx, store.Entry[checkpoint]{ID: shard}); err != nil && !errors.Is(err, store.ErrConflict) {
		return err
	}
	a.known.Store(shard, new(atomic.Int64))
	return nil
}

// stagedIn returns the counter of a known shard, and nil for any other.
func (a *Archive) stagedIn(shard string) *atomic.Int64 {
	held, _ := a.known.Load(shard)
	staged, _ := held.(*atomic.Int64)
	return staged
}

// stageChunk stores as many of the first clicks as fit one chunk, and returns how many that chunk
// holds.
func (a *Archive) stageChunk(ctx context.Context, shard string, at location, clicks []click.Click) (int, error) {
	record, taken, err := click.Encode(clicks, a.chunkBytes)
	if err != nil {
		return 0, err
	}
	chunk := store.Document{Collection: chunksOf(shard), ID: at.id(), Token: link.NewToken(), Body: record}
	if err := a.opts.State.CompareAndSwap(ctx, link.Token{}, chunk); !errors.Is(err, store.ErrConflict) {
		if b := a.backlogOf(shard); b != nil && err == nil {
			b.bytes.Add(int64(len(record)))
		}
		return taken, err
	}
	// The chunk exists already. Another release may have written it, with a different number of
	// clicks.
	held, err := a.opts.State.Get(ctx, chunk.Collection, chunk.ID)
	if err != nil {
		return 0, err
	}
	staged, err := click.Decode(nil, held.Body)
	if err != nil || len(staged) == 0 {
		return taken, a.opts.State.CompareAndSwap(ctx, held.Token, chunk)
	}
	return len(staged), nil
}

// chunks yields a shard's chunks in order, and stops after an error.
func (a *Archive) chunks(ctx context.Context, shard string) iter.Seq2[store.Document, error] {
	return func(yield func(store.Document, error) bool) {
		for after, more := "", true; more; {
			page, err := a.opts.State.Range(ctx, chunksOf(shard), after, chunksPerPage)
			if err != nil {
				yield(store.Document{}, err)
				return
			}
			for _, chunk := range page.Documents {
				if !yield(chunk, nil) {
					return
				}
				after = chunk.ID
			}
			more = page.More
		}
	}
}
