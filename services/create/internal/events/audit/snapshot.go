package audit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// A snapshot is one version of a large link, which the rows of its edits share. A link's snapshots are the
// collection audit-snapshots/HASH, with a hash of its domain and code. A snapshot's id is the version, as 16 hex
// digits that sort newest first, followed by a hash of the content, so that two regions can't overwrite each
// other's. Its body is an envelope that holds a Zstandard frame of the Link in protobuf.
//
// A row needs only the snapshot that it names, and never another row. A new row names the link's newest snapshot.
const (
	snapshotVersion = 1
	versionDigits   = 16
)

type snapshot struct {
	collection, id string
	// version is the link's.
	version int64
	state   []byte
	// body is the stored form of state.
	body []byte
}

// time returns when s's version of the link was written.
func (s snapshot) time() time.Time {
	var l kurzv1.Link
	_ = proto.Unmarshal(s.state, &l) // The state has passed its checksum.
	return l.GetUpdatedAt().AsTime()
}

func snapshotCollection(ref link.Ref) string {
	return fmt.Sprintf("audit-snapshots/%.16x", sha256.Sum256([]byte(ref.Domain+"\x00"+ref.Code)))
}

// addSnapshot stores state, which is that version of a link. It returns errTooLarge if no document can hold it.
func (l *Log) addSnapshot(ctx context.Context, collection string, version int64, state []byte) (snapshot, error) {
	z, err := compressor()
	if err != nil {
		return snapshot{}, err
	}
	s := snapshot{
		collection: collection, id: fmt.Sprintf("%016x%.8x", math.MaxInt64-uint64(version), sha256.Sum256(state)),
		version: version, state: state, body: envelope.Seal(snapshotVersion, z.EncodeAll(state, nil)),
	}
	if len(s.body) > store.MaxDocumentBody {
		return snapshot{}, errTooLarge
	}
	d := store.Document{Collection: s.collection, ID: s.id, Token: link.NewToken(), Body: s.body}
	if err := l.docs.CompareAndSwap(ctx, link.Token{}, d); err != nil && !errors.Is(err, store.ErrConflict) {
		return snapshot{}, fmt.Errorf("store a snapshot for the audit log: %w", err)
	}
	return s, nil
}

// newestSnapshot returns store.ErrNotFound if the link has none.
func (l *Log) newestSnapshot(ctx context.Context, collection string) (snapshot, error) {
	page, err := l.docs.Range(ctx, collection, "", 1)
	if err != nil {
		return snapshot{}, fmt.Errorf("read a snapshot of the audit log: %w", err)
	}
	if len(page.Documents) == 0 {
		return snapshot{}, store.ErrNotFound
	}
	return decodeSnapshot(page.Documents[0])
}

func (l *Log) getSnapshot(ctx context.Context, collection, id string) (snapshot, error) {
	d, err := l.docs.Get(ctx, collection, id)
	if errors.Is(err, store.ErrNotFound) {
		return snapshot{}, fmt.Errorf("%w: snapshot %s of %s is missing", envelope.ErrDamaged, id, collection)
	}
	if err != nil {
		return snapshot{}, fmt.Errorf("read a snapshot of the audit log: %w", err)
	}
	return decodeSnapshot(d)
}

func decodeSnapshot(d store.Document) (snapshot, error) {
	payload, err := envelope.Open(snapshotVersion, d.Body)
	if err != nil {
		return snapshot{}, err
	}
	z, err := decompressor()
	if err != nil {
		return snapshot{}, err
	}
	inverse, badID := strconv.ParseUint(d.ID[:min(len(d.ID), versionDigits)], 16, 64)
	state, err := z.DecodeAll(payload, nil)
	if err = errors.Join(badID, err); err != nil {
		return snapshot{}, fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
	}
	return snapshot{collection: d.Collection, id: d.ID, version: int64(math.MaxInt64 - inverse), state: state, body: d.Body}, nil
}
