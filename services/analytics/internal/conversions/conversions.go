// Package conversions stores the sign-ups and sales that are reported for clicks, and adds them up.
//
// A workspace's conversions are in its log: numbered entries in the control store, which all regions share. An entry
// never moves, and only an erasure changes it, so even a backup that is no snapshot has all that came before it.
//
// To answer questions, an instance keeps the log in memory as a table, and reads the new entries before each answer.
// Each region also packs the log into segments in its state store, from which a table loads much faster. They are only
// a copy, and are made again after a restore.
package conversions

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/kurz-links/kurz/services/internal/model/clickid"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// MaxAmount is small enough that the sum of MaxRows amounts fits into an int64.
	MaxAmount = 1_000_000_000_000
	// MaxRows is how many of a workspace's conversions a table holds. They take about 100 bytes each.
	MaxRows = 5_000_000

	// idleTime is how long a workspace stays in memory without being used.
	idleTime = 6 * time.Hour
	pageSize = 1000
)

// Conversion is what stats know of a conversion.
type Conversion struct {
	// Link is a clickstats.LinkName. It and the next four fields come from the click's id.
	Link     string            `json:"link"`
	Minute   clickstats.Minute `json:"minute"`
	Serial   uint64            `json:"serial"`
	Campaign uint64            `json:"campaign"`
	Digests  clickid.Digests   `json:"digests"`

	Name     string `json:"name"`
	Amount   int64  `json:"amount,omitempty"`
	Currency string `json:"currency,omitempty"`
}

// Record is a conversion in the log.
type Record struct {
	Conversion

	// Key is a hash of the external id. No two records of a workspace have the same.
	Key        string    `json:"key"`
	ReportedAt time.Time `json:"reported_at"`
}

// entry is one write to the log.
type entry struct {
	Records []Record `json:"records,omitempty"`
	// Erased has the names of links, whose conversions each table must drop.
	Erased []string `json:"erased,omitempty"`
}

// Store has the conversions of all workspaces. It is safe for concurrent use.
type Store struct {
	control, state store.Documents
	log            *slog.Logger
	maxRows        int
	workspaces     *otter.Cache[string, *workspace]
	// unpacked takes the workspaces that may have enough new entries for a segment.
	unpacked chan *workspace
}

// New returns the conversions in stores. It does no I/O.
func New(stores store.Stores, log *slog.Logger) *Store {
	return &Store{
		control: stores.Control, state: stores.State, log: log, maxRows: MaxRows, unpacked: make(chan *workspace, 100),
		workspaces: otter.Must(&otter.Options[string, *workspace]{ExpiryCalculator: otter.ExpiryAccessing[string, *workspace](idleTime)}),
	}
}

// workspace is one workspace's stored conversions, and what this instance knows of them.
type workspace struct {
	entries   numbered[entry]
	segments  numbered[segment]
	bookmarks store.Collection[bookmark]

	// lastKnown is the number of a recent entry, from which the log's end is quick to find.
	lastKnown atomic.Uint64
	queue     queue
	table     *table
	// wantSegment asks for new entries to be packed. It never blocks.
	wantSegment func()
}

func (s *Store) workspace(id string) *workspace {
	w, _ := s.workspaces.ComputeIfAbsent(id, func() (*workspace, bool) {
		w := &workspace{
			entries:   newNumbered[entry](s.control, "conversions/"+id),
			segments:  newNumbered[segment](s.state, "conversion-segments/"+id),
			bookmarks: store.NewCollection[bookmark](s.control, "conversion-bookmarks/"+id),
			queue:     queue{turn: make(chan struct{}, 1)},
			table:     newTable(s.maxRows),
		}
		w.wantSegment = func() {
			select {
			case s.unpacked <- w:
			default:
			}
		}
		return w, false
	})
	return w
}
