package importer

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

// send sends a batch to the server, in several calls if need be, and adds the results to the report.
func (r *importRun) send(ctx context.Context, batch []linkfile.Row) error {
	for len(batch) > 0 {
		part := batch[:min(len(batch), r.rowsPerCall)]
		results, err := r.importRows(ctx, part)
		if status.Code(err) == codes.ResourceExhausted && len(part) > 1 {
			// The call has more rows than the rate allows in a minute, so waiting would not help.
			r.rowsPerCall = len(part) / 2
			continue
		}
		if err != nil {
			return err
		}
		for _, row := range part {
			var result *kurzv1.ImportResult
			switch {
			case row.Err == nil:
				result, results = results[0], results[1:]
			case errors.Is(row.Err, errSameRow):
				result = &kurzv1.ImportResult{Outcome: kurzv1.ImportOutcome_IMPORT_OUTCOME_PRESENT}
			default:
				result = &kurzv1.ImportResult{Outcome: kurzv1.ImportOutcome_IMPORT_OUTCOME_REFUSED, Reason: row.Err.Error()}
			}
			r.report.add(row, result, &r.options)
			if result.GetOutcome() == kurzv1.ImportOutcome_IMPORT_OUTCOME_UPDATED {
				r.listUpdate(row, result)
			}
		}
		batch = batch[len(part):]
		r.reportProgress()
	}
	return nil
}

// importRows returns a result for each row that has no error.
func (r *importRun) importRows(ctx context.Context, rows []linkfile.Row) ([]*kurzv1.ImportResult, error) {
	req := r.newRequest()
	req.Update = r.options.File.Update
	for _, row := range rows {
		if row.Err != nil {
			continue
		}
		req.Links = append(req.Links, row.Link)
		if req.GetUpdate() {
			req.RowFields = append(req.RowFields, row.Fields)
		}
	}
	if len(req.GetLinks()) == 0 {
		return nil, nil
	}
	if !req.GetDryRun() {
		return r.call(ctx, req)
	}

	// The server remembers nothing of a dry run. The first call shows which earlier rows could
	// conflict with these. If there are any, a second call includes their receipts.
	req.EarlierLinks = int64(r.report.Imported)
	results, err := r.call(ctx, req)
	if err != nil {
		return nil, err
	}
	if req.Receipts, err = r.receipts.find(results); err != nil {
		return nil, err
	}
	if len(req.GetReceipts()) > 0 {
		if results, err = r.call(ctx, req); err != nil {
			return nil, err
		}
	}
	return results, r.receipts.add(results)
}

func (r *importRun) newRequest() *kurzv1.ImportLinksRequest {
	return &kurzv1.ImportLinksRequest{
		DryRun: r.options.DryRun, RequiredDomains: r.mapping.targets, WorkspaceId: r.options.Workspace, OwnerId: r.options.OwnerID,
	}
}

func (r *importRun) call(ctx context.Context, req *kurzv1.ImportLinksRequest) ([]*kurzv1.ImportResult, error) {
	reply, err := retryWhileBusy(ctx, r.options.Waiting, func() (*kurzv1.ImportLinksResponse, error) { return r.service.ImportLinks(ctx, req) })
	if err == nil && len(reply.GetResults()) != len(req.GetLinks()) {
		err = fmt.Errorf("the server gave %d results for %d rows", len(reply.GetResults()), len(req.GetLinks()))
	}
	return reply.GetResults(), err
}
