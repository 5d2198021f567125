package outbox

import (
	"fmt"
	"hash/crc32"
	"strings"
	"unicode/utf8"

	"github.com/kurz-links/kurz/services/internal/store"
)

// Stored names depend on both counts: lowering directoryShards would strand markers.
// Each shard takes 1,000 writes of markers a second, and costs every instance a read a round.
const (
	lanesPerQueue   = 8
	directoryShards = 4
)

// lane is one share of a queue. Its rows are the collection outbox/KIND/TARGET/REGION/SHARD,
// and that name is also the id of its marker in outbox-lanes/N.
type lane struct {
	Kind   string `json:"kind"`
	Target string `json:"target"`
	Region string `json:"region"`
	Shard  int    `json:"shard"`
}

func laneOf(j Job) lane {
	return lane{Kind: j.Kind, Target: j.Target, Region: j.Region, Shard: int(j.Key % lanesPerQueue)}
}

// group is the queues of one kind that have one owner. Groups share an instance equally.
type group struct{ kind, owner string }

func (l lane) group() group {
	owner, _, _ := strings.Cut(l.Target, "/")
	return group{l.Kind, owner}
}

func (l lane) name() string {
	return fmt.Sprintf("outbox/%s/%s/%s/%d", l.Kind, l.Target, l.Region, l.Shard)
}

func (l lane) directory() string {
	return directoryName(int(crc32.ChecksumIEEE([]byte(l.name())) % directoryShards))
}

func directoryName(shard int) string { return fmt.Sprintf("outbox-lanes/%d", shard) }

func storable(name string) bool {
	return len(name) <= store.MaxDocumentName && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}
