// Package importer imports a file of links through the transfer service, and exports a workspace's links to a file.
package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"iter"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

// Options configure an import. The zero value works.
type Options struct {
	// File says how to read the file, and with Update that its rows change the links that exist. Its
	// Progress is called just before Advanced, and gets the part of the file whose rows have an outcome.
	File   linkfile.Options
	DryRun bool
	// Domains maps a source domain to the short domain for its links. An empty value is the default domain.
	Domains map[string]string
	// Domain, unless empty, gets all links that Domains does not send elsewhere.
	Domain string
	// Workspace and OwnerID are the workspace_id and the owner_id of every call.
	Workspace, OwnerID string

	// The callbacks may be nil. They are called one at a time, but not on the caller's goroutine.

	// Refused is called for each refused row, in the order in which Import sends the rows.
	Refused func(Remark)
	// Warned is called for each way in which a link differs from its row.
	Warned func(Remark)
	// Updated is called for each link that a row changes.
	Updated func(Update)
	// Advanced gets the number of rows that have an outcome so far.
	Advanced func(rows int)
	// Waiting is called when the server's rate limit or its load delays the import.
	Waiting func(time.Duration)
}

// importRun is the state of one call of Import.
type importRun struct {
	service kurzv1.TransferServiceClient
	options Options
	mapping *domainMapping
	report  *Report

	// rowsPerCall is lowered when the server's rate limit can never admit that many rows at once.
	rowsPerCall int
	// receipts describe the links that a dry run would have stored so far.
	receipts receiptStore
	// firstRows has a salted hash and the line of an update's first row for each code.
	firstRows spillMap
	salt      string
	// listedBytes is the size of the report's Updates.
	listedBytes int
	// usableHosts caches whether the workspace can use a source domain.
	usableHosts map[string]bool
	postponed   rowSpool

	rowsRead             int
	bytesRead, fileBytes atomic.Int64
}

// Import imports the links that r holds. Refused rows are listed in the report, and are not an error.
// After an error the report, unless nil, covers what was done, and it is safe to repeat the import.
//
// Rows are sent in the file's order, except that the rows which move to another domain come last.
// So a moved link never takes a code from a row that belongs on that domain.
func Import(ctx context.Context, service kurzv1.TransferServiceClient, r io.Reader, o Options) (*Report, error) {
	mapping, err := newDomainMapping(o)
	if err != nil {
		return nil, err
	}
	run := &importRun{service: service, options: o, mapping: mapping, rowsPerCall: maxBatchRows, usableHosts: map[string]bool{}, salt: rand.Text()}
	defer run.receipts.close()
	defer run.firstRows.close()
	defer run.postponed.close()

	fileOptions := o.File
	fileOptions.Progress = func(done, total int64) {
		run.bytesRead.Store(done)
		run.fileBytes.Store(total)
	}
	file, err := linkfile.Open(r, fileOptions)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	run.report = newReport(file.Source(), &o)
	err = forEachBatch(ctx, file.Rows(), run.sendOrPostpone)
	if err == nil {
		err = forEachBatch(ctx, run.postponed.rows(), run.send)
	}
	run.report.finish(file.Notes())
	return run.report, err
}

// forEachBatch handles one batch at a time, so that an earlier row wins a conflict. It reads the next batch meanwhile.
func forEachBatch(ctx context.Context, rows iter.Seq2[linkfile.Row, error], handle func(context.Context, []linkfile.Row) error) error {
	batches := make(chan []linkfile.Row, 1)
	handling, ctx := errgroup.WithContext(ctx)
	handling.Go(func() (err error) {
		defer panics.Recover(&err)
		for batch := range batches {
			if err := handle(ctx, batch); err != nil {
				return err
			}
		}
		return nil
	})
	readErr := readBatches(ctx, rows, batches)
	close(batches)
	return cmp.Or(handling.Wait(), readErr)
}

// reportProgress calls the progress callbacks. Postponed rows have been read, but do not count as done.
func (r *importRun) reportProgress() {
	if progress := r.options.File.Progress; progress != nil {
		finished := float64(r.report.Rows) / float64(r.rowsRead)
		progress(int64(finished*float64(r.bytesRead.Load())), r.fileBytes.Load())
	}
	if r.options.Advanced != nil {
		r.options.Advanced(r.report.Rows)
	}
}
