package archive

import (
	"context"
	"sync/atomic"

	"github.com/kurz-links/kurz/services/internal/store"
)

// backlog measures what a shard has staged while a sealed file can't be written. It has a limit,
// because staging shares its store with the counters and, in the embedded store, with the links.
type backlog struct {
	file string
	// measured is used by the polling goroutine alone.
	measured bool
	bytes    atomic.Int64
	warned   atomic.Bool
}

func (a *Archive) backlogOf(shard string) *backlog {
	held, _ := a.backlogs.Load(shard)
	b, _ := held.(*backlog)
	return b
}

// measureBacklog measures a shard's backlog once the same file has stayed sealed from one poll to the
// next. It goes by the stored checkpoint, because another instance may be the one that finally writes
// the file.
func (a *Archive) measureBacklog(ctx context.Context, cp store.Entry[checkpoint]) error {
	switch b := a.backlogOf(cp.ID); {
	case cp.Value.File == "":
		a.backlogs.Delete(cp.ID)
	case b == nil || b.file != cp.Value.File:
		a.backlogs.Store(cp.ID, &backlog{file: cp.Value.File})
	case !b.measured:
		counted := b.bytes.Load()
		var staged int64
		for chunk, err := range a.chunks(ctx, cp.ID) {
			if err != nil {
				return err
			}
			staged += int64(len(chunk.Body))
			if staged >= a.maxBacklog {
				break
			}
		}
		b.bytes.Add(staged - counted)
		b.measured = true
	}
	return nil
}

// backlogIsFull reports whether a shard has no room to stage more clicks.
func (a *Archive) backlogIsFull(shard string) bool {
	b := a.backlogOf(shard)
	if b == nil || b.bytes.Load() < a.maxBacklog {
		return false
	}
	if !b.warned.Swap(true) {
		a.opts.Log.Error("staging is full; until the archive can be written, new clicks are counted but left out of it", "stripe", shard, "limit_bytes", a.maxBacklog)
	}
	return true
}
