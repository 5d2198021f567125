// Package store says what services may rely on from a storage back end.
//
// Every back end passes the suites in storetest. All methods are safe for concurrent
// use, and a write that returns nil is durable.
package store

import (
	"context"
	"errors"
)

var (
	// ErrNotFound means nothing is stored there.
	ErrNotFound = errors.New("not found")
	// ErrTaken means another request holds the code.
	ErrTaken = errors.New("code is taken")
	// ErrConflict means another write came first. The caller should read again before it retries.
	ErrConflict = errors.New("changed by another write")
	// ErrDiskFull means the disk has too little free space for a write. As with a timeout, a write that was
	// already in progress when the disk filled up may still take effect.
	ErrDiskFull = errors.New("the server's disk is nearly full")
	// ErrBadCursor means a cursor did not come from this back end's List.
	ErrBadCursor = errors.New("malformed cursor")
)

// Stores is one back end's set of stores.
type Stores struct {
	Links   Links
	Indexer Indexer
	Changes Changes
	// Control is shared by all regions. It holds secrets, idempotency claims and code ranges, for example.
	Control Documents
	// State belongs to this region. It holds leases, checkpoints and the cache generation, for example.
	State    Documents
	Counters Counters
	Backups  Backups
	// Scrubber is nil if the back end has no files of its own. Call it through RequestScrub.
	Scrubber Scrubber
}

// Scrubber removes overwritten and deleted values from a back end's files, where they can remain long after
// reads have stopped returning them.
type Scrubber interface {
	// RequestScrub durably asks for that to be done for all earlier writes. It returns at once, and the work
	// is done in the background, once for many requests.
	RequestScrub(ctx context.Context) error
}

// RequestScrub is for callers that have erased something. It calls the Scrubber, if there is one.
func (s Stores) RequestScrub(ctx context.Context) error {
	if s.Scrubber == nil {
		return nil
	}
	return s.Scrubber.RequestScrub(ctx)
}

// Replica is one region's copy of the stores that all regions share.
type Replica struct {
	Region  string
	Links   LinkReader
	Control Documents
	// EventualControl is Control with eventually consistent reads.
	EventualControl Documents
}
