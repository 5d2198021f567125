package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/admission"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

// These limits keep a batch within what the server accepts in one call.
const (
	maxBatchRows      = 1000
	maxBatchPasswords = 100
	maxBatchBytes     = 2 << 20
	maxBatchItems     = admission.MaxRequestItems / 5
	maxRowBytes       = 1 << 20
)

// readBatches groups rows into batches. If reading fails, it still delivers the rows before the failure.
func readBatches(ctx context.Context, rows iter.Seq2[linkfile.Row, error], batches chan<- []linkfile.Row) error {
	var (
		batch                  []linkfile.Row
		size, items, passwords int
	)
	flush := func() error {
		select {
		case batches <- batch:
			batch = make([]linkfile.Row, 0, maxBatchRows)
			size, items, passwords = 0, 0, 0
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for row, err := range rows {
		if err != nil {
			return cmp.Or(flush(), err)
		}
		if row.Err == nil {
			rowBytes, rowItems := proto.Size(row.Link), countItems(row.Link)
			size += rowBytes
			items += rowItems + len(row.Fields.GetUpdateMask().GetPaths()) + len(row.Fields.GetInexact().GetPaths())
			// The server would refuse the whole call because of such a row.
			if rowBytes > maxRowBytes {
				row.Err = errors.New("the row is over the limit of 1 MiB")
			} else if rowItems > admission.MaxListItems {
				row.Err = fmt.Errorf("the row has more than %d tags, rules, variants and metadata pairs", admission.MaxListItems)
			}
		}
		if row.Link.GetPassword() != "" {
			passwords++
		}
		batch = append(batch, row)
		if len(batch) == maxBatchRows || size >= maxBatchBytes || items >= maxBatchItems || passwords == maxBatchPasswords {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

// countItems returns the total length of l's lists.
func countItems(l *kurzv1.PortableLink) int {
	return len(l.GetTags()) + len(l.GetMetadata()) + len(l.GetRules()) + len(l.GetVariants())
}
