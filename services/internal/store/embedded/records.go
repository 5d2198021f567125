package embedded

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// These are the keys of the links database. No name in a key contains a zero byte.
//
//	l slot                                   the link's record
//	i length workspace 0 time slot           nothing; time is eight bytes that sort newest first
//	d hash 0 time slot                       nothing; the hash is of a Reusable link's workspace, domain and URL
//	t length workspace 0 term 1 time slot    a store.Posting; its value is the spelling of a tag
//	f length workspace 0 part time slot      one part of a block's text filter (see text_filter.go)
//	u length workspace 0 time slot version   nothing; marks a write that the text filters may lack
//	x                                        the state of those three indexes, in an envelope (see indexes.go)
//	o number                                 a row of the outbox, for one commit; numbers and versions are eight bytes
//	p                                        the number of the first row not delivered, in an envelope
//	r slot version                           a record that an undelivered edit replaced
//	c collection 0 id                        a control document: token and body, in an envelope
//	s collection 0 id                        a state document, likewise
const (
	linksFormat = 1

	linkPrefix        = 'l'
	indexPrefix       = 'i'
	destinationPrefix = 'd'
	termPrefix        = 't'
	filterPrefix      = 'f'
	unfilteredPrefix  = 'u'
	indexStatePrefix  = 'x'
	outboxPrefix      = 'o'
	outboxStartPrefix = 'p'
	replacedPrefix    = 'r'
	controlPrefix     = 'c'
	statePrefix       = 's'
)

// recordStore adds conditional writes and durable reads to the links database.
//
// Pebble makes a batch visible to readers before its log is synced. So a writer keeps its key locked until
// the sync is done, and a reader waits for that lock after it has read the key. What it read is then on disk.
// Writers of different keys commit concurrently and share syncs.
type recordStore struct {
	db      *database
	gate    *gate
	indexes *indexes

	mu sync.Mutex
	// locks has a channel for each key that is being written. The channel is closed when the key is unlocked.
	locks map[string]chan struct{}
}

func newRecordStore(db *database, g *gate) *recordStore {
	return &recordStore{db: db, gate: g, indexes: openIndexes(db), locks: map[string]chan struct{}{}}
}

// write locks key and runs change. Whatever change reads from key is durable. As with gate.write, change may
// continue after write has returned.
func (t *recordStore) write(ctx context.Context, key []byte, change func() error) error {
	return t.gate.write(ctx, t.db, func() error { return t.writeMany(ctx, []string{string(key)}, change) })
}

// writeMany locks keys and runs change. The caller must have entered the gate. The keys must be sorted, so
// that two callers can't deadlock, and writeMany may overwrite the slice.
func (t *recordStore) writeMany(ctx context.Context, keys []string, change func() error) error {
	keys = slices.Compact(keys)
	locked, released := 0, make(chan struct{})
	defer func() {
		t.mu.Lock()
		for _, key := range keys[:locked] {
			delete(t.locks, key)
		}
		t.mu.Unlock()
		close(released)
	}()
	for {
		var lock chan struct{}
		t.mu.Lock()
		for ; locked < len(keys); locked++ {
			if lock = t.locks[keys[locked]]; lock != nil {
				break
			}
			t.locks[keys[locked]] = released
		}
		t.mu.Unlock()
		if lock == nil {
			return change()
		}
		if err := t.gate.awaitWrite(ctx, lock); err != nil {
			return err
		}
	}
}

// read runs get, which reads key, and returns once what get saw is durable.
func (t *recordStore) read(ctx context.Context, key []byte, get func() error) error {
	if err := t.gate.enter(ctx); err != nil {
		return err
	}
	defer t.gate.leave()

	getErr := get()
	t.mu.Lock()
	lock := t.locks[string(key)]
	t.mu.Unlock()
	if lock != nil {
		if err := t.gate.awaitWrite(ctx, lock); err != nil {
			return err
		}
	}
	return getErr
}

// readMany runs get on a snapshot, and returns once the snapshot's keys that start with prefix are durable.
func (t *recordStore) readMany(ctx context.Context, prefix []byte, get func(pebble.Reader) error) error {
	if err := t.gate.enter(ctx); err != nil {
		return err
	}
	defer t.gate.leave()

	snapshot := t.db.NewSnapshot()
	defer snapshot.Close()
	writers := t.writers(prefix)
	if err := get(snapshot); err != nil {
		return err
	}
	return t.awaitAll(ctx, writers)
}

// writers returns the channels of the locks on keys that start with prefix.
func (t *recordStore) writers(prefix []byte) (released []chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, lock := range t.locks {
		if strings.HasPrefix(key, string(prefix)) {
			released = append(released, lock)
		}
	}
	return released
}

func (t *recordStore) awaitAll(ctx context.Context, writers []chan struct{}) error {
	for _, released := range writers {
		if err := t.gate.awaitWrite(ctx, released); err != nil {
			return err
		}
	}
	return nil
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
