package store

import (
	"context"
	"errors"
	"time"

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
	// Following Next yields each link exactly once, even if links have equal times. The cost of a call does
	// not grow with the number of links.
	List(ctx context.Context, q ListQuery) (Page, error)

	// ByDestination returns up to limit of a workspace's Reusable links on a domain whose URL
	// is url, newest first. It may lag behind writes, and its cost does not grow with the
	// number of links.
	ByDestination(ctx context.Context, workspace, domain, url string, limit int) ([]link.Link, error)
}

// ListQuery asks for one page of links.
type ListQuery struct {
	Workspace string
	// Limit is between 1 and 1,000.
	Limit int
	// Cursor is the Next of the previous page, or empty. It is untrusted input: List returns ErrBadCursor if
	// it is malformed, and no cursor gives access to another workspace.
	Cursor []byte

	// Bin asks for the tombstones that are not purged, instead of the live links. The last deleted comes first.
	Bin bool
	// CreatedFrom (inclusive) and CreatedTo (exclusive) limit CreatedAt. A zero time is no limit. Links
	// outside the range are not read.
	CreatedFrom, CreatedTo time.Time
	// Match, if it is not nil, selects the links to return. A page then ends early once the back end has
	// scanned as many links as it allows for one call.
	Match func(*link.Link) bool
}

// Page holds up to Limit links. A page that is short, or even empty, can still have a Next.
type Page struct {
	Links []link.Link
	// Next is the cursor of the next page, at most 4 KiB long. It is empty on the last page.
	Next []byte
}

// Find returns the link that ref leads to, or ErrNotFound.
func Find(ctx context.Context, links LinkReader, ref link.Ref, c Consistency) (link.Link, error) {
	head, err := links.Get(ctx, ref.HeadSlot(), c)
	if err != nil || head.Kind.Matches(head.Code, ref.Code) {
		return head, err
	}
	return links.Get(ctx, ref.SiblingSlot(), c)
}
