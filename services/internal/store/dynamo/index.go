package dynamo

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	// attrListing is "<workspace>#<partition number>". Tombstones do not have it.
	attrListing = "listing"
	// attrDestination is "<hash of workspace, domain and URL>#<partition number>". Only Reusable links have
	// it.
	attrDestination = "dest"
	// attrRank is the sort key of both indexes. A link's rank is its creation time followed by a hash of its
	// slot, in hex. The code itself could exceed the 1,024 bytes that a sort key may have. Ranks are
	// comparable across partitions, so a single rank is enough for a cursor.
	attrRank = "ranking"

	rankBytes = 8 + 16
)

// index is a keys-only global index of the links table. It omits the items that lack its attribute.
type index struct {
	name, attribute string
	// partitions is how many partitions each group of links, such as a workspace, is spread over. One
	// partition accepts only 1,000 writes a second.
	partitions int
}

var (
	byWorkspace   = index{name: "by-workspace", attribute: attrListing, partitions: 16}
	byDestination = index{name: "by-destination", attribute: attrDestination, partitions: 4}

	linkIndexes = []index{byWorkspace, byDestination}
)

func (x index) schema() keySchema { return keySchema{x.attribute, attrRank} }

func (x index) partition(group string, hash int) string {
	return fmt.Sprintf("%s#%x", group, hash%x.partitions)
}

// indexKeys returns the attributes that put l in the indexes that should have it.
func indexKeys(l *link.Link) item {
	if l.Deleted() {
		return item{}
	}
	rank, hash := rankAt(l.CreatedAt, l.Slot())
	it := item{attrRank: text(rank), attrListing: text(byWorkspace.partition(l.Workspace, hash))}
	if l.Reusable() {
		it[attrDestination] = text(byDestination.partition(destinationGroup(l.Workspace, l.Domain, l.URL), hash))
	}
	return it
}

// rankAt returns the rank of a link that is listed under the time t, and the hash that chooses its partitions.
func rankAt(t time.Time, slot link.Slot) (rank string, hash int) {
	sum := sha256.Sum256([]byte(slot.Key()))
	return timeRank(t.UnixMicro()) + hex.EncodeToString(sum[:rankBytes-8]), int(sum[len(sum)-1])
}

// timeRank returns the prefix of the ranks of links created at a time. It flips the sign bit, so that times
// before 1970 sort first.
func timeRank(micros int64) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(micros)^1<<63))
}

// rankRange is the ranks from low to high. Both are inclusive, as with DynamoDB's BETWEEN.
type rankRange struct{ low, high string }

var allRanks = rankRange{"0", "g"}

// createdBetween returns the ranks of the links created in [from, to). A zero time is no limit.
func createdBetween(from, to time.Time) rankRange {
	// border returns a string that sorts before the ranks of links created at t or later, and after all
	// others.
	border := func(t time.Time) string { return timeRank(t.Add(time.Microsecond - 1).UnixMicro()) }
	s := allRanks
	if !from.IsZero() {
		s.low = border(from)
	}
	if !to.IsZero() {
		s.high = border(to)
	}
	return s
}

// below returns the part of s that is lower than rank. All ranks have the same length, so decrementing the
// last byte gives an inclusive upper bound that skips no rank.
func (s rankRange) below(rank string) rankRange {
	under := []byte(rank)
	under[len(under)-1]--
	return rankRange{s.low, min(s.high, string(under))}
}
