package audit

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// The edit of a large link is stored as a delta: a row of version 2, which holds only how the link differs from a
// snapshot. After the flags it has two length-prefixed fields and a difference:
//
//   - The event in protobuf, with only the link's code for its states, so that filters need no snapshot.
//   - The snapshot's collection, a zero byte and its id.
//   - The difference of the event's two states from that snapshot.
const (
	deltaRowVersion = 2

	// minDeltaEvent is the size above which a delta saves more than its extra read of the store costs.
	minDeltaEvent = 2 << 10
	// smallDifference is the most that an edit of one short field takes, however new its snapshot is.
	smallDifference = 256

	snapshotLocks = 64
)

var errTooLarge = errors.New("too large for one document")

// IsLargeEdit reports whether AppendEdit takes less space for e than Append or a Batch would.
func IsLargeEdit(e *kurzv1.AuditEvent) bool {
	return e.GetBefore().GetLink() != nil && e.GetAfter().GetLink() != nil && proto.Size(e) > minDeltaEvent
}

// AppendEdit is Append for an event of the link ref. Of a large edit, it stores only what changed.
func (l *Log) AppendEdit(ctx context.Context, ref link.Ref, e *kurzv1.AuditEvent, effects func(context.Context) error) error {
	if !IsLargeEdit(e) || !hasValidKey(e) || proto.Size(e) > maxEvent {
		return l.Append(ctx, e, effects)
	}
	data, err := l.encodeDelta(ctx, snapshotCollection(ref), e)
	if errors.Is(err, errTooLarge) || err == nil && len(data) > maxPart {
		return l.Append(ctx, e, effects)
	}
	if err != nil {
		return err
	}
	return l.put(ctx, rowKey(e.GetWorkspaceId(), e.GetTime().AsTime(), e.GetId()), row{delta: true, data: data}, effects)
}

func (l *Log) encodeDelta(ctx context.Context, collection string, e *kurzv1.AuditEvent) ([]byte, error) {
	// A link's edits can be recorded at the same time, and would each store a snapshot.
	lock := &l.snapshotting[crc32.ChecksumIEEE([]byte(collection))%snapshotLocks]
	lock.Lock()
	defer lock.Unlock()

	summary, badSummary := deterministic.Marshal(&kurzv1.AuditEvent{
		Type: e.GetType(), Actor: e.GetActor(), Reason: e.GetReason(),
		After: &kurzv1.AuditState{Resource: &kurzv1.AuditState_Link{Link: &kurzv1.Link{Code: e.GetAfter().GetLink().GetCode()}}},
	})
	before, badBefore := deterministic.Marshal(e.GetBefore().GetLink())
	after, badAfter := deterministic.Marshal(e.GetAfter().GetLink())
	if err := errors.Join(badSummary, badBefore, badAfter); err != nil {
		return nil, errors.Join(ErrUnstorable, err)
	}
	s, difference, err := l.diffWithSnapshot(ctx, collection, e.GetAfter().GetLink().GetVersion(), before, after)
	data := protowire.AppendString(protowire.AppendBytes(nil, summary), s.collection+"\x00"+s.id)
	return append(data, difference...), err
}

// diffWithSnapshot returns the difference from the link's newest snapshot, or else from a new one of after, which is
// that version.
func (l *Log) diffWithSnapshot(ctx context.Context, collection string, version int64, before, after []byte) (snapshot, []byte, error) {
	switch s, err := l.newestSnapshot(ctx, collection); {
	case err == nil && l.Retention > 0 && time.Since(s.time()) > l.Retention/2:
		// RemoveBefore may be about to remove this snapshot.
	case err == nil:
		// Each row repeats all that has changed since its snapshot. A new snapshot is worth its space once those
		// repeats may have taken as much.
		difference, err := l.differ.difference(s.state, before, after)
		if err != nil || version <= s.version || int64(len(difference)-smallDifference) <= int64(len(s.body))/(version-s.version) {
			return s, difference, err
		}
	case !errors.Is(err, store.ErrNotFound) && !errors.Is(err, envelope.ErrDamaged):
		return snapshot{}, nil, err
	}
	s, err := l.addSnapshot(ctx, collection, version, after)
	if err != nil {
		return snapshot{}, nil, err
	}
	difference, err := l.differ.difference(after, before, after)
	return s, difference, err
}

// delta is the decoded data of a row of version 2.
type delta struct {
	summary                []byte
	collection, snapshotID string
	difference             []byte
}

func decodeDelta(data []byte) (delta, error) {
	summary, n := protowire.ConsumeBytes(data)
	if n < 0 {
		return delta{}, envelope.ErrDamaged
	}
	key, m := protowire.ConsumeString(data[n:])
	collection, id, ok := strings.Cut(key, "\x00")
	if m < 0 || !ok {
		return delta{}, envelope.ErrDamaged
	}
	return delta{summary: summary, collection: collection, snapshotID: id, difference: data[n+m:]}, nil
}

// expand returns the whole event in protobuf. The states follow the summary, so that decoding merges them into it.
func (d delta) expand(s snapshot) ([]byte, error) {
	before, after, err := applyDifference(s.state, d.difference)
	wrap := func(number protowire.Number, message []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), message)
	}
	return slices.Concat(d.summary, wrap(beforeField, wrap(linkField, before)), wrap(afterField, wrap(linkField, after))), err
}
