package embedded

import (
	"context"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// The keys of the links database. No name in a key holds a zero byte.
//
//	l slot                           the link's record
//	i length workspace 0 time slot   nothing; time is eight bytes that sort newest first
//	d hash 0 time slot               nothing; the hash is of a Reusable link's workspace, domain and URL
//	o number                         a row of the outbox, for one commit; numbers and versions are eight bytes
//	p                                the number of the first row not delivered, in an envelope
//	r slot version                   a record that an undelivered edit replaced
//	c collection 0 id                a control document: token and body, in an envelope
//	s collection 0 id                a state document, likewise
const (
	tableFormat = 1

	linkPrefix        = 'l'
	indexPrefix       = 'i'
	destinationPrefix = 'd'
	outboxPrefix      = 'o'
	outboxStartPrefix = 'p'
	replacedPrefix    = 'r'
	controlPrefix     = 'c'
	statePrefix       = 's'
)

// table adds conditional writes and durable reads to pebble.
//
// Pebble shows a batch to readers before its log is synced. So a writer holds its key
// until the sync is done, and a reader, having read, waits for that key's holder: what it
// saw is then on disk. Writers of different keys commit side by side and share syncs.
type table struct {
	db   *database
	gate *gate

	mu sync.Mutex
	// held has a channel for each key being written, closed at its release.
	held map[string]chan struct{}
}

func newTable(db *database, g *gate) *table {
	return &table{db: db, gate: g, held: map[string]chan struct{}{}}
}

// write runs change as the only writer of key. All that change reads of key is durable.
// As with gate.write, change may outlive the call.
func (t *table) write(ctx context.Context, key []byte, change func() error) error {
	return t.gate.write(ctx, t.db, func() error { return t.writeMany(ctx, []string{string(key)}, change) })
}

// read runs look, which reads key, and returns once what it saw is durable.
func (t *table) read(ctx context.Context, key []byte, look func() error) error {
	if err := t.gate.enter(ctx); err != nil {
		return err
	}
	defer t.gate.leave()

	lookErr := look()
	t.mu.Lock()
	holder := t.held[string(key)]
	t.mu.Unlock()
	if holder != nil {
		if err := t.gate.awaitWrite(ctx, holder); err != nil {
			return err
		}
	}
	return lookErr
}

// readMany runs look on a snapshot, and returns once its keys that start with prefix are durable.
func (t *table) readMany(ctx context.Context, prefix []byte, look func(pebble.Reader) error) error {
	if err := t.gate.enter(ctx); err != nil {
		return err
	}
	defer t.gate.leave()

	snapshot := t.db.NewSnapshot()
	defer snapshot.Close()
	writers := t.writers(prefix)
	if err := look(snapshot); err != nil {
		return err
	}
	return t.awaitAll(ctx, writers)
}

// writers returns the channels of those who hold a key that starts with prefix.
func (t *table) writers(prefix []byte) (released []chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, holder := range t.held {
		if strings.HasPrefix(key, string(prefix)) {
			released = append(released, holder)
		}
	}
	return released
}

func (t *table) awaitAll(ctx context.Context, writers []chan struct{}) error {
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
