package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A workspace's rows are spread over the collections audit/WORKSPACE/SHARD. A row's id is the event's time, as
// 16 hex digits that sort newest first, followed by the event's id. Its body is an envelope that holds one
// byte of flags and the event in protobuf, without the workspace, time and id.
//
// An event over maxInline is cut into parts, and its row holds their SHA-256 hashes instead. A part is an
// envelope in audit-parts/XX. Its id is its hash in hex, and XX is the start of that. The hash covers the part's
// content, so that two writers that encode an event differently can't mix their parts. It also covers the row's
// collection and id, so that erasing one event removes no part of another. Readers only use it as a name.
const (
	rowVersion = 1
	// Never lower shards: readers would miss stored rows.
	shards     = 16
	timeDigits = 16

	flagUnfinished = 1
	flagParts      = 2

	maxInline = 32 << 10
	maxPart   = 256 << 10
	// maxEvent lets any event fit in a page.
	maxEvent = 2 << 20
	maxName  = 128
)

var deterministic = proto.MarshalOptions{Deterministic: true}

type row struct {
	// unfinished is set until the event's effects are durable.
	unfinished bool
	inParts    bool
	// delta is set for a row of deltaRowVersion.
	delta bool
	data  []byte
}

func (r row) encode() []byte {
	var flags byte
	if r.unfinished {
		flags |= flagUnfinished
	}
	if r.inParts {
		flags |= flagParts
	}
	version := byte(rowVersion)
	if r.delta {
		version = deltaRowVersion
	}
	return envelope.Seal(version, slices.Concat([]byte{flags}, r.data))
}

func decodeRow(body []byte) (row, error) {
	payload, err := envelope.Open(deltaRowVersion, body)
	if err != nil {
		return row{}, err
	}
	if len(payload) == 0 {
		return row{}, envelope.ErrDamaged
	}
	return row{
		unfinished: payload[0]&flagUnfinished != 0, inParts: payload[0]&flagParts != 0,
		delta: envelope.Version(body) == deltaRowVersion, data: payload[1:],
	}, nil
}

func collection(workspace string, shard int) string {
	return "audit/" + workspace + "/" + strconv.Itoa(shard)
}

func rowID(t time.Time, eventID string) string {
	return fmt.Sprintf("%016x%s", math.MaxInt64-uint64(t.UnixMicro()), eventID)
}

// rowKey returns a document with the collection and id of an event's own row.
func rowKey(workspace string, t time.Time, eventID string) store.Document {
	return store.Document{Collection: collection(workspace, int(crc32.ChecksumIEEE([]byte(eventID))%shards)), ID: rowID(t, eventID)}
}

func parseRowID(id string) (t time.Time, eventID string, ok bool) {
	if len(id) <= timeDigits || !ValidName(id[timeDigits:]) {
		return time.Time{}, "", false
	}
	inverse, err := strconv.ParseUint(id[:timeDigits], 16, 64)
	return time.UnixMicro(int64(math.MaxInt64 - inverse)), id[timeDigits:], err == nil
}

// ValidName reports whether name can be the id of a workspace or an event.
func ValidName(name string) bool {
	return name != "" && len(name) <= maxName && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}

func hasValidKey(e *kurzv1.AuditEvent) bool {
	return ValidName(e.GetWorkspaceId()) && ValidName(e.GetId()) && e.GetTime().IsValid()
}

func partKey(hash []byte) (collection, id string) {
	id = hex.EncodeToString(hash)
	return "audit-parts/" + id[:2], id
}

// prepare returns a document with e's collection and id, and e's row. It first stores any parts that the row
// refers to.
func (l *Log) prepare(ctx context.Context, e *kurzv1.AuditEvent) (store.Document, row, error) {
	data, err := deterministic.Marshal(&kurzv1.AuditEvent{
		Type: e.GetType(), Actor: e.GetActor(), Before: e.GetBefore(), After: e.GetAfter(), Reason: e.GetReason(),
	})
	if err != nil || len(data) > maxEvent || !hasValidKey(e) {
		return store.Document{}, row{}, errors.Join(ErrUnstorable, err)
	}
	d := rowKey(e.GetWorkspaceId(), e.GetTime().AsTime(), e.GetId())
	if len(data) <= maxInline {
		return d, row{data: data}, nil
	}
	r := row{inParts: true}
	for part := range slices.Chunk(data, maxPart) {
		hash := sha256.Sum256(slices.Concat([]byte(d.Collection+"\x00"+d.ID+"\x00"), part))
		p := store.Document{Token: link.NewToken(), Body: envelope.Seal(rowVersion, part)}
		p.Collection, p.ID = partKey(hash[:])
		if err := l.docs.CompareAndSwap(ctx, link.Token{}, p); err != nil && !errors.Is(err, store.ErrConflict) {
			return d, r, fmt.Errorf("store a part of an audit event: %w", err)
		}
		r.data = append(r.data, hash[:]...)
	}
	return d, r, nil
}

func (l *Log) join(ctx context.Context, hashes []byte) (data []byte, err error) {
	for hash := range slices.Chunk(hashes, sha256.Size) {
		collection, id := partKey(hash)
		d, err := l.docs.Get(ctx, collection, id)
		if errors.Is(err, store.ErrNotFound) && len(data) > 0 {
			// Earlier releases hashed only the content. So two of their events can end in the same part, which the
			// erasure of one removes. The parts before it still have the event's type and its actor.
			return wholeFields(data), nil
		}
		if errors.Is(err, store.ErrNotFound) {
			return nil, fmt.Errorf("%w: part %s is missing", envelope.ErrDamaged, id)
		}
		if err != nil {
			return nil, err
		}
		part, err := envelope.Open(rowVersion, d.Body)
		if err != nil {
			return nil, err
		}
		data = append(data, part...)
	}
	return data, nil
}

// wholeFields returns a truncated message in protobuf without the field that was cut.
func wholeFields(message []byte) (whole []byte) {
	for _, record := range records(message) {
		whole = append(whole, record...)
	}
	return whole
}
