// Package limitcounter keeps exact counters with a limit, shared by all instances: the clicks that a link has
// used, and the links in a workspace's quota.
package limitcounter

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/singleflight"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxRecent is how many operations later a retry is still recognised. A retry that is not recognised counts
// twice, so the limit is never exceeded.
const maxRecent = 128

// Counters keeps named counters in the control store.
type Counters struct {
	control  store.Documents
	queues   queues
	counting singleflight.Group
}

// record is one counter as it is stored.
type record struct {
	Count int64 `json:"count"`
	// Recent has the ids of the last operations.
	Recent []uint64 `json:"recent"`

	// The remaining fields are for the methods in recount.go.
	Basis string   `json:"basis,omitempty"`
	Stale bool     `json:"stale,omitempty"`
	Epoch int64    `json:"epoch,omitempty"`
	Holds []uint64 `json:"holds,omitempty"`
}

// New returns the counters that are stored in control.
func New(control store.Documents) *Counters { return &Counters{control: control} }

// Take adds one unless the count has reached limit. A retry with the same token is granted again without
// adding.
func (t *Counters) Take(ctx context.Context, name string, limit int64, token link.Token) (granted bool, err error) {
	return t.apply(ctx, name, func(r *record) bool { return r.take(1, limit, token) })
}

// Count returns the count, which starts at zero.
func (t *Counters) Count(ctx context.Context, name string) (int64, error) {
	_, e, err := t.read(ctx, name)
	return e.Value.Count, err
}

// Remove deletes a counter, if it exists.
func (t *Counters) Remove(ctx context.Context, name string) error {
	counters, id := t.locate(name)
	return counters.Remove(ctx, id)
}

func operationID(token link.Token) uint64 { return binary.BigEndian.Uint64(token[:]) }

// take adds all of n or nothing.
func (r *record) take(n, limit int64, token link.Token) bool {
	id := operationID(token)
	if slices.Contains(r.Recent, id) {
		return true
	}
	if r.Count+n > limit {
		return false
	}
	r.add(n, id)
	return true
}

func (r *record) add(by int64, id uint64) {
	r.Count += by
	r.Recent = append(r.Recent[max(len(r.Recent)+1-maxRecent, 0):], id)
}

func (t *Counters) locate(name string) (counters store.Collection[record], id string) {
	sum := sha256.Sum256([]byte(name))
	return store.NewCollection[record](t.control, fmt.Sprintf("tallies/%02x", sum[0])), hex.EncodeToString(sum[:])
}

func (t *Counters) read(ctx context.Context, name string) (store.Collection[record], store.Entry[record], error) {
	counters, id := t.locate(name)
	e, err := counters.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return counters, e, err
}
