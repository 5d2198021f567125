package dynamo

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/cespare/xxhash/v2"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A link's counters are in the partition "link#<domain>/<code>". A workspace's counters are in the partitions
// "workspace#<id>#<n>", and each shard of the click stream writes to one of those. The same goes for
// a campaign or a domain, in "group#<workspace>/<group>#<n>"; see also groups.go. A partition holds these
// items, in the order of their sort keys:
//
//	d#<start>           a UTC day of compacted quarter-hours, for all shards
//	g                   the summary: the total of the days, and the move in progress (see summary.go)
//	h#<start>#<shard>   an hour of minutes, for one shard
//
// <start> is a zero-padded minute number. Each shard's progress is in a partition of its own.
const (
	dayPrefix  = "d#"
	summarySK  = "g"
	hourPrefix = "h#"

	// workspacePartitions spreads a workspace's writes, which every shard makes at every flush. It is small
	// because a read needs several requests for each partition.
	workspacePartitions = 4

	// endOfTime is a minute that is later than every click and still fits in a sort key.
	endOfTime clickstats.Minute = 1e11

	// attrSum holds the clickstats.Parts of a day or a summary.
	attrSum = "digest"
	// attrParts holds an hour's list of clickstats.Parts.
	attrParts = "parts"
	// attrPosition holds the position of the last batch that was added to an hour.
	attrPosition = "pos"
	// attrFrozen holds the parts that compaction is moving out of an hour: those up to the batch in
	// attrFrozenAt. Late clicks must be kept separate from them, because a visitor sketch can't be subtracted
	// from another.
	attrFrozen   = "frozen"
	attrFrozenAt = "frozenAt"
	// attrRevision holds the number of the last move that an item includes.
	attrRevision = "rev"

	// maxUnmergedBytes is the size above which an item's parts are merged into one. Up to this size, writing
	// the item costs one write unit.
	maxUnmergedBytes = 640
)

type counters struct {
	table  table
	now    func() time.Time
	busy   busyHours
	groups groupCache
}

func linkPK(ref link.Ref) string { return "link#" + joinRef(ref.Domain, ref.Code) }

// sharedPK returns partition n of a workspace or a group.
func sharedPK(s store.Subject, n uint64) string {
	if s.Group != "" {
		return fmt.Sprintf("group#%s#%d", joinRef(s.Workspace, string(s.Group)), n)
	}
	return fmt.Sprintf("workspace#%s#%d", s.Workspace, n)
}

func workspacePartition(shard string) uint64 {
	return xxhash.Sum64String(shard) % workspacePartitions
}

func partitionsOf(s store.Subject) []string {
	if s.Workspace == "" {
		return []string{linkPK(s.Link)}
	}
	pks := make([]string, workspacePartitions)
	for n := range pks {
		pks[n] = sharedPK(s, uint64(n))
	}
	return pks
}

func daySK(m clickstats.Minute) string {
	return fmt.Sprintf("%s%012d", dayPrefix, m.Floor(clickstats.Day))
}

func hourSK(m clickstats.Minute, shard string) string {
	return fmt.Sprintf("%s%012d#%s", hourPrefix, m.Floor(clickstats.Hour), shard)
}

// afterHour returns a sort key that is after every shard's item for the hour of m, and before the next hour.
func afterHour(m clickstats.Minute) string { return strings.TrimSuffix(hourSK(m, ""), "#") + "$" }

// hour is an hour item.
type hour struct {
	frozenHour

	position      string
	parts, frozen clickstats.Parts
}

// frozenHour identifies an hour's frozen parts. A move stores it as JSON.
type frozenHour struct {
	Start clickstats.Minute `json:"start"`
	Shard string            `json:"stripe"`
	// At is the position at which the parts were frozen. It is empty if none are frozen.
	At string `json:"at"`
}

func (h frozenHour) key(pk string) key { return key{pk, hourSK(h.Start, h.Shard)} }

func readHour(it item) (hour, error) {
	f := readItem(it)
	h := hour{position: f.text(attrPosition), parts: f.parts(attrParts)}
	h.Start, h.Shard = f.period(hourPrefix)
	if f.has(attrFrozenAt) {
		h.At, h.frozen = f.text(attrFrozenAt), f.blob(attrFrozen)
	}
	return h, f.err()
}

// hours reads the hour items that overlap [from, to), oldest first.
func (s counters) hours(ctx context.Context, pk string, from, to clickstats.Minute) ([]hour, error) {
	var hours []hour
	if from >= to {
		return nil, nil
	}
	for it, err := range s.table.between(ctx, pk, hourSK(from, ""), afterHour(to-1)) {
		if err != nil {
			return nil, err
		}
		h, err := readHour(it)
		if err != nil {
			return nil, err
		}
		hours = append(hours, h)
	}
	return hours, nil
}

// day is a day item.
type day struct {
	start    clickstats.Minute
	parts    clickstats.Parts
	revision int64
}

// days reads the day items that overlap [from, to).
func (s counters) days(ctx context.Context, pk string, from, to clickstats.Minute) ([]day, error) {
	var days []day
	if from >= to {
		return nil, nil
	}
	for it, err := range s.table.between(ctx, pk, daySK(from), daySK(to-1)) {
		if err != nil {
			return nil, err
		}
		f := readItem(it)
		d := day{parts: f.blob(attrSum), revision: f.number(attrRevision)}
		d.start, _ = f.period(dayPrefix)
		if err := f.err(); err != nil {
			return nil, err
		}
		days = append(days, d)
	}
	return days, nil
}

// period parses the sort key of a day or an hour.
func (f *itemReader) period(prefix string) (start clickstats.Minute, shard string) {
	digits, shard, _ := strings.Cut(strings.TrimPrefix(f.text(attrSK), prefix), "#")
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		f.damaged(attrSK)
	}
	return clickstats.Minute(n), shard
}

func partsList(list ...clickstats.Parts) types.AttributeValue {
	values := make([]types.AttributeValue, len(list))
	for i, parts := range list {
		values[i] = blob(parts)
	}
	return &types.AttributeValueMemberL{Value: values}
}

// parts reads an optional attribute that holds a list of parts, and concatenates them.
func (f *itemReader) parts(name string) (all clickstats.Parts) {
	if !f.has(name) {
		return nil
	}
	list, ok := f.item[name].(*types.AttributeValueMemberL)
	if !ok {
		f.damaged(name)
		return nil
	}
	for _, member := range list.Value {
		parts, ok := member.(*types.AttributeValueMemberB)
		if !ok {
			f.damaged(name)
			return nil
		}
		all = append(all, parts.Value...)
	}
	return all
}
