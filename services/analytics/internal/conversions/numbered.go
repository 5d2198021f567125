package conversions

import (
	"context"
	"fmt"
	"strconv"

	"github.com/kurz-links/kurz/services/internal/store"
)

// numbered is a collection whose ids are numbers from 1.
type numbered[T any] struct {
	store.Collection[T]

	docs store.Documents
	name string
}

func newNumbered[T any](docs store.Documents, name string) numbered[T] {
	return numbered[T]{Collection: store.NewCollection[T](docs, name), docs: docs, name: name}
}

func idOf(number uint64) string { return fmt.Sprintf("%016d", number) }

// each visits the documents after a number in order, until visit returns false or an error.
func (n numbered[T]) each(ctx context.Context, after uint64, perPage int, visit func(uint64, store.Entry[T]) (bool, error)) error {
	for e, err := range n.After(ctx, idOf(after), perPage) {
		if err != nil {
			return err
		}
		number, err := strconv.ParseUint(e.ID, 10, 64)
		if err != nil {
			return fmt.Errorf("%s: %w", n.name, err)
		}
		if more, err := visit(number, e); !more || err != nil {
			return err
		}
	}
	return nil
}

// last returns the highest number, which must be at least known. A collection can only be read forwards, so it
// doubles its steps until it has passed the end, and then halves them.
func (n numbered[T]) last(ctx context.Context, known uint64) (uint64, error) {
	for step := uint64(1); step > 0; {
		page, err := n.docs.Range(ctx, n.name, idOf(known+step-1), 1)
		if err != nil {
			return 0, err
		}
		if len(page.Documents) == 0 {
			step /= 2
			continue
		}
		if known, err = strconv.ParseUint(page.Documents[0].ID, 10, 64); err != nil {
			return 0, fmt.Errorf("%s: %w", n.name, err)
		}
		step *= 2
	}
	return known, nil
}
