package reports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	defaultPageSize = 50
	// nameReaders is how many creators' names are looked up at once.
	nameReaders = 16
)

// errNoSuchReport does not quote the id, because a caller may have sent the URL by mistake.
var errNoSuchReport = status.Error(codes.NotFound, "no report has that id; list the workspace's reports to find it")

// A page token is the position of the page's last report.
var positionPattern = regexp.MustCompile(`^[0-9a-f]{16}` + idPrefix + `[a-z2-7]+$`)

// position sorts the newest report first.
func position(e *entry) string {
	return fmt.Sprintf("%016x%s", math.MaxInt64-e.Value.CreatedAt.UnixMicro(), e.ID)
}

// ListReports implements kurzv1.ReportServiceServer.
func (s *Service) ListReports(ctx context.Context, req *kurzv1.ListReportsRequest) (*kurzv1.ListReportsResponse, error) {
	after := req.GetPageToken()
	if after != "" && !positionPattern.MatchString(after) {
		return nil, rpc.Invalid("page_token", "is not the next_page_token of an earlier page; leave it out to start over")
	}
	entries, err := s.all(ctx, auth.CallerFromContext(ctx).Workspace)
	if err != nil {
		return nil, err
	}
	now := s.options.Now()
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Value.ended(now) || position(&e) <= after })
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(position(&a), position(&b)) })

	reply := new(kurzv1.ListReportsResponse)
	if size := cmp.Or(int(req.GetPageSize()), defaultPageSize); len(entries) > size {
		entries = entries[:size]
		reply.NextPageToken = position(&entries[size-1])
	}
	var reads errgroup.Group
	reads.SetLimit(nameReaders)
	for i := range entries {
		r := toMessage(&entries[i])
		reply.Reports = append(reply.Reports, r)
		reads.Go(func() error {
			creator, err := s.options.Links.People.Actor(ctx, r.GetCreatedBy())
			r.CreatedByName = creator.Name
			return err
		})
	}
	return reply, reads.Wait()
}

// RevokeReport implements kurzv1.ReportServiceServer.
func (s *Service) RevokeReport(ctx context.Context, req *kurzv1.RevokeReportRequest) (*kurzv1.Report, error) {
	if !idPattern.MatchString(req.GetId()) {
		return nil, errNoSuchReport
	}
	caller := auth.CallerFromContext(ctx)
	e, err := s.of(caller.Workspace).Get(ctx, req.GetId())
	switch {
	case errors.Is(err, store.ErrNotFound), e.Value.Revoked:
		return nil, errNoSuchReport
	case err != nil:
		return nil, fmt.Errorf("read a report: %w", err)
	case caller.OwnLinksOnly() && e.Value.CreatorUserID != caller.UserID:
		return nil, status.Error(codes.PermissionDenied, "the role member can revoke only its own reports; ask an editor or an admin")
	}
	// Deleting succeeds for each of several simultaneous calls, but only one of them can make this write.
	e.Value.Revoked = true
	if e, err = s.of(caller.Workspace).Save(store.UseDiskReserve(ctx), e); errors.Is(err, store.ErrConflict) {
		return nil, errNoSuchReport
	} else if err != nil {
		return nil, fmt.Errorf("revoke a report: %w", err)
	}
	s.options.Audit(ctx, &kurzv1.AuditEvent{Type: "report.revoked", Actor: caller.Actor(), WorkspaceId: caller.Workspace, Before: auditState(&e)})
	// The report has ended even if this fails, and countAndSweep then removes it.
	_ = s.remove(ctx, &e)
	return toMessage(&e), nil
}
