// Package backup writes a deployment's contents to one file, and loads them from it, whatever the back end.
//
// A backup file has this layout, in which numbers are big-endian:
//
//	header   "kurz backup\n", and an empty envelope that carries the format version
//	blocks   each a length in four bytes, and an envelope around zstd-compressed entries
//	end      a length of zero, and the SHA-256 of all the bytes before it
//
// An entry is a varint length followed by a storedv1.BackupEntry. The last entry is a BackupEnd.
package backup

import (
	"errors"
	"time"

	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	magic = "kurz backup\n"
	// formatVersion 2 has the counts of campaigns and domains, which version 1 would take for their workspace's.
	formatVersion = 2

	// The writer ends a block with the entry that brings it to blockBytes. maxBlockBytes limits a reader's
	// memory. No stored item is nearly large enough to fill the difference between the two.
	blockBytes    = 1 << 20
	maxBlockBytes = 8 << 20

	// maxDamageListed is how many damaged records a summary lists.
	maxDamageListed = 100
)

// The reasons for which a file is refused.
var (
	errNotBackup = errors.New("this is not a kurz backup")
	errTruncated = errors.New("the backup is truncated: it ends before its end marker")
	ErrDamaged   = errors.New("the backup is damaged")
	ErrNewer     = errors.New("the backup is in a newer format; upgrade kurz")
)

// Summary describes a whole backup.
type Summary struct {
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	// Release is the version of the server that wrote it.
	Release string `json:"release"`
	// Region is the region whose clicks are in the backup. The clicks of OtherRegions are not.
	Region       string   `json:"region"`
	OtherRegions []string `json:"other_regions"`

	Contents

	// Clicks is the total of all links, without bots.
	Clicks int64 `json:"clicks"`
	// Damage describes the first maxDamageListed damaged records.
	Damage []string `json:"damage"`
	Bytes  int64    `json:"bytes"`
	// Checksum is the SHA-256 at the end of the file, in hex.
	Checksum string `json:"checksum"`
}

// Contents counts the records of a backup by kind.
type Contents struct {
	Links     int64 `json:"links"`
	Documents int64 `json:"documents"`
	Periods   int64 `json:"periods"`
	// Damaged is the number of records that the server could not read.
	Damaged int64 `json:"damaged"`
}

func (c *Contents) count(r store.Record) {
	switch {
	case r.Link != nil:
		c.Links++
	case r.Document != nil:
		c.Documents++
	case r.Clicks != nil:
		c.Periods++
	default:
		c.Damaged++
	}
}
