package dynamo

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/kurz-links/kurz/services/internal/base/clock"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	backfillCollection = termCollections + "backfill"
	backfillID         = "progress"

	// backfillDelay lets a rolling upgrade of this region finish. From then on, every relay in the region
	// repairs what an earlier release writes in other regions.
	backfillDelay = 15 * time.Minute
	backfillLease = time.Minute
	backfillPoll  = 10 * time.Second
	// backfillPage is how many links are read, and given their entries, between two saves of the progress.
	backfillPage     = 1000
	backfillInFlight = 16
)

// backfillProgress is a region's progress in giving older links their term entries. Each region scans its own
// replica, because a scan's position need not mean the same in another.
type backfillProgress struct {
	Done bool `json:"done,omitempty"`
	// PK and SK are the key of the last item that was scanned.
	PK string `json:"pk,omitempty"`
	SK string `json:"sk,omitempty"`
	// No other process goes on before NotBefore.
	NotBefore time.Time `json:"not_before"`
}

// backfill knows whether the term entries are complete.
type backfill struct {
	progress store.Collection[backfillProgress]
	done     atomic.Bool
}

func (b *backfill) isDone(ctx context.Context) (bool, error) {
	if b.done.Load() {
		return true, nil
	}
	e, err := b.progress.Get(ctx, backfillID)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if e.Value.Done {
		b.done.Store(true)
	}
	return e.Value.Done, err
}

// indexingError returns the error of a call that was too large to answer without an index.
func indexingError(err error) error {
	if err == nil || errors.Is(err, context.DeadlineExceeded) {
		return store.ErrIndexing
	}
	return err
}

// BuildIndexes scans the links table once. One process in the region does it, and another goes on if that stops.
func (s links) BuildIndexes(ctx context.Context, log *slog.Logger) {
	run := backfillRun{links: s, began: s.now(), log: log}
	for failing := false; ; {
		done, err := run.advance(ctx)
		if done {
			return
		}
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("older links can't be indexed, so searches may be slow; trying again", "error", err)
		}
		failing = err != nil
		if clock.Sleep(ctx, backfillPoll) != nil {
			return
		}
	}
}

type backfillRun struct {
	links
	began time.Time
	log   *slog.Logger
}

// advance scans until the table ends, or until it is another process's turn.
func (r backfillRun) advance(ctx context.Context) (done bool, err error) {
	e, err := r.backfill.progress.Get(ctx, backfillID)
	if errors.Is(err, store.ErrNotFound) {
		if e.Value, err = r.firstProgress(ctx); err == nil {
			e, err = r.backfill.progress.Save(ctx, e)
		}
	}
	if err != nil || e.Value.Done || r.now().Before(e.Value.NotBefore) {
		return err == nil && e.Value.Done, ignoreConflict(err)
	}
	r.log.Info("indexing the tags and owners of older links")
	for {
		e.Value.NotBefore = r.now().Add(backfillLease)
		if e, err = r.backfill.progress.Save(ctx, e); err != nil {
			return false, ignoreConflict(err)
		}
		if e.Value.Done {
			r.log.Info("all links are indexed")
			return true, nil
		}
		if e.Value, err = r.indexPage(ctx, e.Value); err != nil {
			return false, err
		}
	}
}

func ignoreConflict(err error) error {
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// firstProgress is done at once in a new deployment, where no link is older than this process.
func (r backfillRun) firstProgress(ctx context.Context) (backfillProgress, error) {
	found, next, err := r.readPage(ctx, backfillProgress{})
	for i := range found {
		next.Done = next.Done && !found[i].CreatedAt.Before(r.began)
	}
	return backfillProgress{Done: next.Done, NotBefore: r.now().Add(backfillDelay)}, err
}

func (r backfillRun) indexPage(ctx context.Context, at backfillProgress) (backfillProgress, error) {
	found, next, err := r.readPage(ctx, at)
	if err != nil {
		return at, err
	}
	return next, inParallel(ctx, len(found), backfillInFlight, func(ctx context.Context, i int) error {
		return r.reindex(ctx, &found[i], termEntries(&found[i]))
	})
}

// readPage returns the links that follow at, apart from damaged ones, and the position after them.
func (r backfillRun) readPage(ctx context.Context, at backfillProgress) (found []link.Link, next backfillProgress, err error) {
	in := &dynamodb.ScanInput{TableName: &r.table.name, ConsistentRead: aws.Bool(true), Limit: aws.Int32(backfillPage)}
	if at.PK != "" {
		in.ExclusiveStartKey = key{at.PK, at.SK}.attributes()
	}
	page, err := r.table.primary.Scan(ctx, in)
	if err != nil {
		return nil, at, r.table.explain(err)
	}
	for _, it := range page.Items {
		if l, err := decodeLink(it); err == nil {
			found = append(found, l)
		} else if !errors.Is(err, envelope.ErrDamaged) {
			return nil, at, err
		}
	}
	last := (&itemReader{item: page.LastEvaluatedKey}).key()
	return found, backfillProgress{Done: len(page.LastEvaluatedKey) == 0, PK: last.pk, SK: last.sk}, nil
}

// reindex adds entries of l, and then removes those that an edit has made stale since l was read.
func (s links) reindex(ctx context.Context, l *link.Link, entries []termEntry) error {
	if len(entries) == 0 {
		return nil
	}
	if err := s.addEntries(ctx, entries, l.Version); err != nil {
		return err
	}
	current, err := s.current(ctx, slotKey(l.Slot()))
	if err != nil {
		return err
	}
	return s.removeStale(ctx, entries, current)
}
