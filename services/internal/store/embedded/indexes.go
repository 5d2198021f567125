package embedded

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// indexesVersion covers the entries of terms and the text filters. Indexes of any other version are built again.
const indexesVersion = 1

var indexStateKey = []byte{indexStatePrefix}

// indexState says how far the entries of terms and the text filters can be relied on. It is stored as JSON.
type indexState struct {
	// Start identifies the last process that is known to have kept the indexes up to date, by the number of its
	// options file. If another process has opened the database since, it may have been an earlier release, which
	// writes links without them.
	Start uint64 `json:"start"`
	// TermsBuilt means that every link has its entries. Until then, TermsNext is the key of the next link
	// to be given them.
	TermsBuilt bool   `json:"terms_built,omitempty"`
	TermsNext  []byte `json:"terms_next,omitempty"`
	// FilteredBefore is later than the creation of every link in a block.
	FilteredBefore time.Time `json:"filtered_before,omitzero"`
}

// indexes is what the writers, the searches and the indexer share.
type indexes struct {
	// building allows the indexer one change at a time.
	building sync.Mutex

	mu    sync.Mutex
	state indexState
	// trusted is false while the stored indexes may be out of date.
	trusted bool
	// written has the workspaces that the indexer has yet to look at.
	written map[string]bool
}

// openIndexes reads the state. It can be rebuilt, so a state that can't be read is not an error.
func openIndexes(d *database) *indexes {
	x := &indexes{written: map[string]bool{}}
	found, err := lookup(d, indexStateKey, func(value []byte) error {
		payload, err := envelope.Open(indexesVersion, value)
		if err != nil {
			return err
		}
		return json.Unmarshal(payload, &x.state)
	})
	if x.trusted = found && err == nil && x.state.Start == d.previousStart; !x.trusted {
		x.state = indexState{}
	}
	return x
}

type usableIndexes struct{ terms, text bool }

func (x *indexes) usable() usableIndexes {
	x.mu.Lock()
	defer x.mu.Unlock()
	return usableIndexes{terms: x.state.TermsBuilt, text: x.trusted}
}

func (x *indexes) current() indexState {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.state
}

// commit stores state together with b. It need not sync: after a crash, the work is done again.
func (x *indexes) commit(b *pebble.Batch, state indexState) error {
	payload, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if err := b.Set(indexStateKey, envelope.Seal(indexesVersion, payload), nil); err != nil {
		return err
	}
	if err := b.Commit(pebble.NoSync); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	// On a full disk a commit can finish late, and must not take back a time that writers have relied on.
	if state.FilteredBefore.Before(x.state.FilteredBefore) {
		state.FilteredBefore = x.state.FilteredBefore
	}
	x.state, x.trusted = state, true
	return nil
}

// noteWrite tells the indexer of a write to l, whose key the caller has locked. If l may belong to a block, it
// adds a mark to b, so that searches read the link whatever that block's filter says. A new link is normally
// newer than every block, and needs no mark.
func (x *indexes) noteWrite(b *pebble.Batch, key []byte, l *link.Link) error {
	x.mu.Lock()
	x.written[l.Workspace] = true
	mayBeInBlock := l.CreatedAt.Before(x.state.FilteredBefore)
	x.mu.Unlock()
	if !mayBeInBlock {
		return nil
	}
	return b.Set(markKey(l.Workspace, positionOf(l.CreatedAt, key), l.Version), nil, nil)
}

// markKey includes the version, so that the indexer can remove a mark without removing that of a later write.
func markKey(workspace string, position []byte, version int64) []byte {
	return binary.BigEndian.AppendUint64(append(workspacePrefix(unfilteredPrefix, workspace), position...), uint64(version))
}

// markedPosition returns the position in what follows the prefix of a mark's key.
func markedPosition(mark []byte) []byte { return mark[:max(len(mark)-8, 0)] }

// markWritesBefore makes writers mark the links created before t, and returns the time that then applies.
func (x *indexes) markWritesBefore(t time.Time) time.Time {
	x.mu.Lock()
	defer x.mu.Unlock()
	if t = link.TruncateTime(t); t.After(x.state.FilteredBefore) {
		x.state.FilteredBefore = t
	}
	return x.state.FilteredBefore
}

func (x *indexes) noteWorkspace(workspace string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.written[workspace] = true
}

// takeWritten returns the workspaces that have been written to since the last call.
func (x *indexes) takeWritten() []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	defer clear(x.written)
	return slices.Collect(maps.Keys(x.written))
}
