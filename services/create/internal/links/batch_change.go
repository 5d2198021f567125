package links

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// ErrNotTried is the result of a row that its batch did not reach in time.
var ErrNotTried = errors.New("the batch ran out of time before this row, so it changed nothing; send the row again")

// ChangeRow is one row of a ChangeBatch.
type ChangeRow struct {
	Name Name
	// Edit is not used by a delete.
	Edit Edit
	// Err, if set, is the row's result, and the row is not tried.
	Err error
}

// ChangeBatch changes many existing links. Rows for the same link are applied in order, and the others
// concurrently, so that their writes share the store's syncs.
type ChangeBatch struct {
	Rows []ChangeRow
	// StartBy is the time after which no further row is started.
	StartBy time.Time
	// Done gets each row's result, and is called concurrently. The batch keeps no links, as they can be large.
	Done func(row int, l *link.Link, err error)
}

// UpdateBatch calls Update for each row.
func (s *Service) UpdateBatch(ctx context.Context, caller auth.Caller, b ChangeBatch) error {
	passwords := 0
	for i := range b.Rows {
		if password := b.Rows[i].Edit.Password; password != nil && *password != "" {
			passwords++
		}
	}
	if passwords > maxBatchPasswords {
		return tooManyPasswords(passwords)
	}
	s = s.forBatch()
	return s.runBatch(ctx, b, func(row *ChangeRow) (link.Link, error) { return s.Update(ctx, caller, row.Name, row.Edit) })
}

// DeleteBatch calls Delete for each row.
func (s *Service) DeleteBatch(ctx context.Context, caller auth.Caller, b ChangeBatch) error {
	return s.runBatch(ctx, b, func(row *ChangeRow) (link.Link, error) { return s.Delete(ctx, caller, row.Name) })
}

func (s *Service) runBatch(ctx context.Context, b ChangeBatch, change func(*ChangeRow) (link.Link, error)) error {
	try := func(row *ChangeRow) (link.Link, error) {
		if row.Err != nil {
			return link.Link{}, row.Err
		}
		if ctx.Err() != nil || !s.Now().Before(b.StartBy) {
			return link.Link{}, ErrNotTried
		}
		return change(row)
	}
	return inOrderByCode(len(b.Rows), func(i int) string { return b.Rows[i].Name.Code }, func(i int) error {
		l, err := try(&b.Rows[i])
		b.Done(i, &l, err)
		return nil
	})
}

// inOrderByCode calls do for the rows 0 to n-1, concurrently, except that rows with the same folded code run
// in order. It ignores domains, because one domain can be named in several ways.
func inOrderByCode(n int, codeOf func(row int) string, do func(row int) error) error {
	var codes []string
	rowsOf := map[string][]int{}
	for i := range n {
		code := shortcode.Fold(codeOf(i))
		if rowsOf[code] == nil {
			codes = append(codes, code)
		}
		rowsOf[code] = append(rowsOf[code], i)
	}
	var work errgroup.Group
	work.SetLimit(batchWorkers)
	for _, code := range codes {
		work.Go(panics.Guard(func() error {
			for _, i := range rowsOf[code] {
				if err := do(i); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	return work.Wait()
}
