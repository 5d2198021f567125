package create

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// maxReplyLinkBytes limits the whole links in one reply. A small request can name 1,000 links of 300 KB each.
const maxReplyLinkBytes = 2 * rpc.MaxRequestBytes

func (s *linkServer) BatchUpdateLinks(ctx context.Context, req *kurzv1.BatchUpdateLinksRequest) (*kurzv1.BatchUpdateLinksResponse, error) {
	rows := make([]links.ChangeRow, len(req.GetLinks()))
	for i, update := range req.GetLinks() {
		rows[i] = toChangeRow(update)
		rows[i].Edit.Tags = links.TagChange{Add: req.GetAddTags(), Remove: req.GetRemoveTags()}
	}
	results, err := s.changeBatch(ctx, rows, s.links.UpdateBatch)
	if err != nil {
		return nil, err
	}
	return &kurzv1.BatchUpdateLinksResponse{Results: results}, nil
}

func (s *linkServer) BatchDeleteLinks(ctx context.Context, req *kurzv1.BatchDeleteLinksRequest) (*kurzv1.BatchDeleteLinksResponse, error) {
	rows := make([]links.ChangeRow, len(req.GetLinks()))
	for i, name := range req.GetLinks() {
		rows[i] = links.ChangeRow{Name: nameOf(name), Err: rpc.Validate(name)}
	}
	results, err := s.changeBatch(ctx, rows, s.links.DeleteBatch)
	if err != nil {
		return nil, err
	}
	return &kurzv1.BatchDeleteLinksResponse{Results: results}, nil
}

// toChangeRow checks a row under the rules of LinkName and LinkChanges, so that LinkUpdate need not repeat them.
func toChangeRow(update *kurzv1.LinkUpdate) links.ChangeRow {
	row := links.ChangeRow{Name: nameOf(update)}
	changes := protofields.Copy(&kurzv1.LinkChanges{}, update)
	row.Err = cmp.Or(rpc.Validate(protofields.Copy(&kurzv1.LinkName{}, update)), rpc.Validate(changes))
	if row.Err == nil {
		row.Edit, row.Err = toEdit(&kurzv1.UpdateLinkRequest{Link: changes, UpdateMask: update.GetUpdateMask()})
	}
	row.Edit.SkipUnchanged = true
	return row
}

func (s *linkServer) changeBatch(
	ctx context.Context, rows []links.ChangeRow, run func(context.Context, auth.Caller, links.ChangeBatch) error,
) ([]*kurzv1.BatchResult, error) {
	results := make([]*kurzv1.BatchResult, len(rows))
	var replyBytes atomic.Int64
	done := func(i int, l *link.Link, err error) {
		if errors.Is(err, links.ErrNotTried) {
			err = status.Error(codes.Unavailable, err.Error())
		}
		if err != nil {
			results[i] = &kurzv1.BatchResult{Result: &kurzv1.BatchResult_Error{Error: rpc.Status(ctx, s.toStatus(rows[i].Name, err)).Proto()}}
			return
		}
		out, err := s.toListItem(ctx, l)
		if err != nil {
			// The change is stored, so the row must not look refused.
			s.log.WarnContext(ctx, "a changed link is returned with only what its record holds", "error", err)
			out = fromLink(l, s.origin, s.links.Now())
		}
		if replyBytes.Add(int64(proto.Size(out))) > maxReplyLinkBytes {
			out = &kurzv1.Link{Code: out.GetCode(), Domain: out.GetDomain(), ShortUrl: out.GetShortUrl(), State: out.GetState(), Version: out.GetVersion()}
		}
		results[i] = &kurzv1.BatchResult{Result: &kurzv1.BatchResult_Link{Link: out}}
	}
	batch := links.ChangeBatch{Rows: rows, StartBy: s.links.Now().Add(timeForRows(ctx)), Done: done}
	if err := run(ctx, auth.CallerFromContext(ctx), batch); err != nil {
		return nil, s.toStatus(links.Name{}, err)
	}
	var changed []*kurzv1.Link
	for _, result := range results {
		if l := result.GetLink(); l != nil {
			changed = append(changed, l)
		}
	}
	s.addOwnerNames(ctx, changed...)
	return results, nil
}

// timeForRows returns for how long a batch may start rows. It leaves a quarter of the call's time, so that a
// caller with a short deadline also learns which rows were applied.
func timeForRows(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(batchTimeout, time.Until(deadline)*3/4)
	}
	return batchTimeout
}
