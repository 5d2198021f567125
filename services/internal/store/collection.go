package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	collectionVersion = 1
	maxPageSize       = 1000
)

// Collection keeps values of one type in Documents, as JSON in an envelope.
type Collection[T any] struct {
	docs Documents
	name string
}

// Entry is a value together with the token that is needed to change it.
type Entry[T any] struct {
	ID    string
	Value T
	// Token is zero for an entry that is not stored yet.
	Token link.Token
}

// NewCollection returns the collection of docs with that name.
func NewCollection[T any](docs Documents, name string) Collection[T] {
	return Collection[T]{docs: docs, name: name}
}

// Get returns the entry with that id. If there is none, it returns ErrNotFound and an empty entry that can be
// passed to Save.
func (c Collection[T]) Get(ctx context.Context, id string) (Entry[T], error) {
	d, err := c.docs.Get(ctx, c.name, id)
	if err != nil {
		return Entry[T]{ID: id}, err
	}
	return c.decode(d)
}

// Save stores e and returns it with its new token. It returns ErrConflict if the stored entry has changed
// since e was read.
func (c Collection[T]) Save(ctx context.Context, e Entry[T]) (Entry[T], error) {
	payload, err := json.Marshal(e.Value)
	if err != nil {
		return e, fmt.Errorf("encode %s: %w", c.name, err)
	}
	d := Document{Collection: c.name, ID: e.ID, Token: link.NewToken(), Body: envelope.Seal(collectionVersion, payload)}
	if len(d.Body) > MaxDocumentBody || len(d.ID) > MaxDocumentName {
		return e, fmt.Errorf("%s: the document is too large: its id has %d bytes and its body %d, and the limits are %d and %d",
			c.name, len(d.ID), len(d.Body), MaxDocumentName, MaxDocumentBody)
	}
	if err := c.docs.CompareAndSwap(ctx, e.Token, d); err != nil {
		return e, err
	}
	e.Token = d.Token
	return e, nil
}

// Delete removes e. It returns ErrConflict if the stored entry has changed since e was read.
func (c Collection[T]) Delete(ctx context.Context, e Entry[T]) error {
	return c.docs.Delete(ctx, c.name, e.ID, e.Token)
}

// SaveIfAbsent stores value under id unless the id has a value, and returns the one that it then has.
func (c Collection[T]) SaveIfAbsent(ctx context.Context, id string, value T) (T, error) {
	e, err := c.Save(ctx, Entry[T]{ID: id, Value: value})
	if errors.Is(err, ErrConflict) {
		e, err = c.Get(ctx, id)
	}
	return e.Value, err
}

// Remove deletes the entry with that id, whatever its value. It is not an error if there is none.
func (c Collection[T]) Remove(ctx context.Context, id string) error {
	for {
		d, err := c.docs.Get(ctx, c.name, id)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err == nil {
			err = c.docs.Delete(ctx, c.name, id, d.Token)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// Clear removes all entries, even those that can't be decoded.
func (c Collection[T]) Clear(ctx context.Context) error {
	for {
		page, err := c.docs.Range(ctx, c.name, "", maxPageSize)
		if err != nil || len(page.Documents) == 0 {
			return err
		}
		for _, d := range page.Documents {
			if err := c.docs.Delete(ctx, c.name, d.ID, d.Token); err != nil && !errors.Is(err, ErrConflict) {
				return err
			}
		}
	}
}

// RemoveIf removes the entries for which unwanted returns true, unless they are rewritten meanwhile.
func (c Collection[T]) RemoveIf(ctx context.Context, unwanted func(Entry[T]) (bool, error)) error {
	for e, err := range c.All(ctx) {
		remove := false
		if err == nil {
			remove, err = unwanted(e)
		}
		if err == nil && remove {
			err = c.Delete(ctx, e)
		}
		if err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return nil
}

// All yields the entries in the order of their ids, and stops after an error.
// The caller may write to the collection meanwhile.
func (c Collection[T]) All(ctx context.Context) iter.Seq2[Entry[T], error] {
	return c.After(ctx, "", maxPageSize)
}

// After is like All, but yields only the entries whose ids sort after id. It reads pageSize of them at a
// time.
func (c Collection[T]) After(ctx context.Context, id string, pageSize int) iter.Seq2[Entry[T], error] {
	return func(yield func(Entry[T], error) bool) {
		for after, more := id, true; more; {
			page, err := c.docs.Range(ctx, c.name, after, min(pageSize, maxPageSize))
			if err != nil {
				yield(Entry[T]{}, err)
				return
			}
			for _, d := range page.Documents {
				e, err := c.decode(d)
				if !yield(e, err) || err != nil {
					return
				}
				after = d.ID
			}
			more = page.More
		}
	}
}

func (c Collection[T]) decode(d Document) (Entry[T], error) {
	e := Entry[T]{ID: d.ID, Token: d.Token}
	payload, err := envelope.Open(collectionVersion, d.Body)
	if err == nil {
		err = json.Unmarshal(payload, &e.Value)
	}
	if err != nil {
		return e, fmt.Errorf("%s %q: %w", c.name, d.ID, err)
	}
	return e, nil
}
