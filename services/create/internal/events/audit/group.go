package audit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Events that are close in time share one row, called a group, in audit/WORKSPACE/gSHARD. Its id is the time
// of its newest event, encoded as in any row's id, then groupMark and a hash of the events' ids. Its body is
// an envelope that holds the microseconds between the oldest and the newest event, as a uvarint, and a
// Zstandard frame of the length-prefixed events in protobuf.
//
// A retry may group events differently, so an event can be in several rows. List returns it once.
const (
	// Never lower groupShards or groupSpan: readers would miss stored events.
	groupShards = 4
	groupSpan   = 250 * time.Millisecond
	// groupMark sorts a group before each of its events.
	groupMark = "!"

	// A group ends with the event that brings it to groupBytes, before compression.
	groupBytes = 32 << 10
	maxGrouped = 160 << 10

	groupWriters = 32
)

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(2*groupBytes))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxEvent))
	})
)

func groupCollection(workspace string, shard int) string {
	return "audit/" + workspace + "/g" + strconv.Itoa(shard)
}

// canBeGrouped lets a search for any other type leave out the groups, which hold most events.
func canBeGrouped(eventType string) bool { return strings.HasPrefix(eventType, "link.") }

// Batch collects events to store without effects. To run an event's effects, pass it to Append as well. The
// zero value is an empty batch.
type Batch struct {
	members []member
	data    []byte
}

// member is an event whose encoding is data[from:to] of its batch.
type member struct {
	workspace, id string
	micros        int64
	from, to      int
}

// Add copies e into the batch. It returns false if e is too large, is not a link's or can't be stored; pass
// such an event to Append.
func (b *Batch) Add(e *kurzv1.AuditEvent) bool {
	size := proto.Size(e)
	if size > maxGrouped || !canBeGrouped(e.GetType()) || !hasValidKey(e) || e.GetId() <= groupMark+"\xff" {
		return false
	}
	data, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(binary.AppendUvarint(b.data, uint64(size)), e)
	if err != nil {
		return false
	}
	b.members = append(b.members, member{e.GetWorkspaceId(), e.GetId(), e.GetTime().AsTime().UnixMicro(), len(b.data), len(data)})
	b.data = data
	return true
}

// Len returns how many events b holds.
func (b *Batch) Len() int { return len(b.members) }

// Reset empties b, and keeps its memory.
func (b *Batch) Reset() { b.members, b.data = b.members[:0], b.data[:0] }

// AppendBatch is Append for each event of b, in far fewer writes and bytes.
func (l *Log) AppendBatch(ctx context.Context, b *Batch) error {
	slices.SortFunc(b.members, func(x, y member) int {
		return cmp.Or(cmp.Compare(x.workspace, y.workspace), cmp.Compare(x.micros, y.micros), x.from-y.from)
	})
	var (
		writes errgroup.Group
		events = make([]byte, 0, min(len(b.data), groupBytes+maxGrouped))
	)
	writes.SetLimit(groupWriters)
	for rest := b.members; len(rest) > 0; {
		n, first := 0, rest[0]
		for events = events[:0]; n < len(rest) && len(events) < groupBytes; n++ {
			if rest[n].workspace != first.workspace || rest[n].micros-first.micros > groupSpan.Microseconds() {
				break
			}
			events = append(events, b.data[rest[n].from:rest[n].to]...)
		}
		d, err := encodeGroup(rest[:n], events)
		if err != nil {
			return errors.Join(err, writes.Wait())
		}
		rest = rest[n:]
		writes.Go(func() error {
			if err := l.docs.CompareAndSwap(ctx, link.Token{}, d); err != nil && !errors.Is(err, store.ErrConflict) {
				return fmt.Errorf("append to the audit log: %w", err)
			}
			return nil
		})
	}
	return writes.Wait()
}

// encodeGroup returns the row for members, which are sorted by time. events is their encoding.
func encodeGroup(members []member, events []byte) (store.Document, error) {
	ids := make([]byte, 0, len(members)*(len(members[0].id)+1))
	for _, m := range members {
		ids = append(append(ids, m.id...), 0)
	}
	hash, newest := sha256.Sum256(ids), members[len(members)-1]
	body, err := groupBody(newest.micros-members[0].micros, events)
	return store.Document{
		Collection: groupCollection(newest.workspace, int(hash[len(hash)-1])%groupShards),
		ID:         rowID(time.UnixMicro(newest.micros), groupMark+hex.EncodeToString(hash[:12])),
		Token:      link.NewToken(),
		Body:       body,
	}, err
}

// groupBody returns the body of a group whose oldest event is span microseconds before the time in its id.
func groupBody(span int64, events []byte) ([]byte, error) {
	z, err := compressor()
	if err != nil {
		return nil, err
	}
	payload := binary.AppendUvarint(make([]byte, 0, len(events)/2), uint64(span))
	return envelope.Seal(rowVersion, z.EncodeAll(events, payload)), nil
}

// decodeGroup returns the events of a group that keep passes, or none if all are newer than since.
func decodeGroup(d store.Document, since time.Time, keep sieve) (events []*kurzv1.AuditEvent, err error) {
	payload, err := envelope.Open(rowVersion, d.Body)
	if err != nil {
		return nil, err
	}
	newest, _, ok := parseRowID(d.ID)
	span, n := binary.Uvarint(payload)
	if !ok || n <= 0 {
		return nil, envelope.ErrDamaged
	}
	if !since.IsZero() && newest.Add(-time.Duration(span)*time.Microsecond).After(since) {
		return nil, nil
	}
	z, err := decompressor()
	if err != nil {
		return nil, err
	}
	data, err := z.DecodeAll(payload[n:], nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
	}
	for len(data) > 0 {
		encoded, n := protowire.ConsumeBytes(data)
		if n < 0 {
			return nil, envelope.ErrDamaged
		}
		data = data[n:]
		if kept, err := keep.passes(encoded); err != nil {
			return nil, err
		} else if !kept {
			continue
		}
		e := new(kurzv1.AuditEvent)
		if err := proto.Unmarshal(encoded, e); err != nil {
			return nil, fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
		}
		events = append(events, e)
	}
	return events, nil
}
