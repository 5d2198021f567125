// Package store says what services may rely on from a storage back end.
//
// Every back end passes the suites in storetest. All methods are safe for concurrent
// use, and a write that returns nil is durable.
package store

import "errors"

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
}

// Replica is one region's copy of the stores that all regions share.
type Replica struct {
	Region  string
	Links   LinkReader
	Control Documents
	// EventualControl is Control with eventually consistent reads.
	EventualControl Documents
}
