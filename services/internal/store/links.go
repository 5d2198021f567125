package store

import (
	"context"
	"errors"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// ErrNotTried marks a failure of InsertMany after which the link is certainly not stored.
var ErrNotTried = errors.New("not tried")

// Consistency says how fresh a read must be.
type Consistency uint8

const (
	// Eventual may miss recent writes.
	Eventual Consistency = iota
	// Strong sees every write acknowledged before the read began.
	Strong
)

// LinkReader reads links one slot at a time.
type LinkReader interface {
	// Get returns the link in slot, tombstones included, or ErrNotFound.
	// A record that fails its checksum is an error that wraps envelope.ErrDamaged.
	Get(ctx context.Context, slot link.Slot, c Consistency) (link.Link, error)
}

// Links keeps links. Nothing is ever removed from it.
type Links interface {
	LinkReader

	// Insert atomically stores l in l.Slot() if that slot is free, and returns it. If the link in the slot
	// has l.CreateToken, this request has already succeeded, and Insert returns that link as it is now. If
	// the slot holds any other link, Insert returns ErrTaken.
	Insert(ctx context.Context, l link.Link) (link.Link, error)

	// InsertMany does the same as Insert for each link, at a lower cost. It returns one error for each link,
	// and overwrites each link whose error is nil with what Insert would have returned. The links succeed or
	// fail independently. If several ask for the same slot, the first is tried first.
	InsertMany(ctx context.Context, links []link.Link) []error

	// GetMany does a Strong Get of each slot, at a lower cost. Free slots are left out of the result.
	GetMany(ctx context.Context, slots []link.Slot) (map[link.Slot]*link.Link, error)

	// Replace atomically stores l if the link in its slot has the version l.Version-1. Otherwise it returns
	// ErrConflict, unless the stored link has l.LastWrite.Token: repeating a write that succeeded is not an
	// error. If the write may have succeeded, but a later write makes it impossible to tell, Replace returns
	// an error other than ErrConflict.
	Replace(ctx context.Context, l link.Link) error

	// List returns a workspace's links without tombstones, newest CreatedAt first. It may lag behind writes.
	// Following Next yields each link exactly once, even if links have equal times. A call reads a bounded
	// number of links. The exception is a call for the bin before the indexes are built, which reads all
	// links or returns ErrIndexing.
	List(ctx context.Context, q ListQuery) (Page, error)

	// Tags returns the tags of a workspace's links, without tombstones. It may lag behind writes. Before the
	// indexes are built, it reads all links or returns ErrIndexing.
	Tags(ctx context.Context, q TagQuery) (TagPage, error)

	// ByDestination returns up to limit of a workspace's Reusable links on a domain whose URL
	// is url, newest first. It may lag behind writes, and its cost does not grow with the
	// number of links.
	ByDestination(ctx context.Context, workspace, domain, url string, limit int) ([]link.Link, error)
}

// Find returns the link that ref leads to, or ErrNotFound.
func Find(ctx context.Context, links LinkReader, ref link.Ref, c Consistency) (link.Link, error) {
	head, err := links.Get(ctx, ref.HeadSlot(), c)
	if err != nil || head.Kind.Matches(head.Code, ref.Code) {
		return head, err
	}
	return links.Get(ctx, ref.SiblingSlot(), c)
}
