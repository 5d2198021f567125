package outbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Editor returns the payload that a waiting job is to have, or false to drop the job.
type Editor func(Job) (payload []byte, keep bool, err error)

// Rewrite passes all of an owner's waiting jobs to edit, whichever region runs them. An attempt that has already
// begun uses the old payload, and its job may then run once more.
func (o *Outbox) Rewrite(ctx context.Context, owner string, edit Editor) error {
	for shard := range directoryShards {
		var owned []subqueue
		// A damaged marker leads no worker to its jobs either, until the next job replaces it.
		err := o.readDirectory(ctx, shard, func(m *marker) {
			if m.Subqueue.group().owner == owner {
				owned = append(owned, m.Subqueue)
			}
		})
		if err != nil && !errors.Is(err, envelope.ErrDamaged) {
			return fmt.Errorf("find the waiting jobs: %w", err)
		}
		for _, l := range owned {
			// A job that has moved to the time of its retry may be behind the rows that were read.
			for moved := true; moved; {
				if moved, err = o.rewriteSubqueue(ctx, l, edit); err != nil {
					return fmt.Errorf("rewrite the waiting jobs: %w", err)
				}
			}
		}
	}
	return nil
}

// rewriteSubqueue reports whether a row was changed or removed before it could be rewritten.
func (o *Outbox) rewriteSubqueue(ctx context.Context, l subqueue, edit Editor) (moved bool, err error) {
	for after, more := "", true; more; {
		page, err := o.opts.Docs.Range(ctx, l.name(), after, maxPage)
		if err != nil {
			return false, err
		}
		for _, d := range page.Documents {
			if err := o.rewriteRow(ctx, l, d, edit); errors.Is(err, store.ErrConflict) {
				moved = true
			} else if err != nil {
				return false, err
			}
			after = d.ID
		}
		more = page.More
	}
	return moved, nil
}

func (o *Outbox) rewriteRow(ctx context.Context, l subqueue, d store.Document, edit Editor) error {
	r, err := decodeRow(l, d)
	if errors.Is(err, envelope.ErrDamaged) {
		return o.remove(ctx, d) // Its worker would give it up too.
	}
	if err != nil {
		return err
	}
	switch payload, keep, err := edit(r.Job); {
	case err != nil:
		return err
	case !keep:
		return o.opts.Docs.Delete(ctx, d.Collection, d.ID, d.Token)
	case bytes.Equal(payload, r.Payload):
		return nil
	default:
		r.Payload = payload
		return o.opts.Docs.CompareAndSwap(ctx, d.Token, r.document(l))
	}
}

// replaceWithRetry stores the retry of r and removes r. If Rewrite has changed r meanwhile, r stays instead, because
// the retry has the old payload.
func (o *Outbox) replaceWithRetry(ctx context.Context, l subqueue, r row) error {
	next := r.document(l)
	if err := o.put(ctx, next); err != nil {
		return err
	}
	// An instance that leased the subqueue meanwhile may have found it empty and removed the marker.
	if err := o.mark(ctx, l); err != nil {
		return err
	}
	err := o.opts.Docs.Delete(ctx, r.stored.Collection, r.stored.ID, r.stored.Token)
	if errors.Is(err, store.ErrConflict) {
		return o.remove(ctx, next)
	}
	return err
}
