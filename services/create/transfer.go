package create

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/ratelimit"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	linksImported  = "links.imported"
	exportPageSize = 1000
	// exportClicksTimeout stops the wait for analytics before the call's deadline, so that the error can name
	// the cause.
	exportClicksTimeout = 30 * time.Second
)

type transferServer struct {
	kurzv1.UnimplementedTransferServiceServer

	api   *linkServer
	audit func(context.Context, *kurzv1.AuditEvent)
	rates *ratelimit.Limiter
}

func (s *transferServer) ImportLinks(ctx context.Context, req *kurzv1.ImportLinksRequest) (*kurzv1.ImportLinksResponse, error) {
	rows := make([]links.ImportRow, len(req.GetLinks()))
	now := s.api.links.Now()
	for i, p := range req.GetLinks() {
		rows[i].Err = toImportRow(&rows[i], p, now)
	}
	if err := setRowFields(rows, req); err != nil {
		return nil, err
	}
	caller := auth.CallerFromContext(ctx)
	chargeNewCodes := func(n int) error {
		if caller.Has(auth.WorkspaceAdmin) {
			return nil // As in an import without update, an admin is exempt from the alias rate.
		}
		return rpc.Charge(ctx, s.rates, ratelimit.Cost{Aliases: n, DryRun: req.GetDryRun()})
	}
	err := s.api.links.Import(ctx, caller, rows, links.ImportOptions{
		RequiredDomains: req.GetRequiredDomains(), DryRun: req.GetDryRun(), Receipts: req.GetReceipts(), EarlierLinks: req.GetEarlierLinks(),
		OwnerID: req.GetOwnerId(), UpdateExisting: req.GetUpdate(), AdmitNewCodes: chargeNewCodes,
	})
	if !req.GetDryRun() {
		s.auditImport(ctx, rows)
	}
	if err != nil {
		return nil, s.api.toStatus(links.Name{}, err)
	}
	reply := &kurzv1.ImportLinksResponse{Results: make([]*kurzv1.ImportResult, len(rows))}
	room := changeTextBytes
	for i := range rows {
		reply.Results[i] = toImportResult(&rows[i], s.api.origin, req.GetDryRun())
		if rows[i].Outcome == links.Updated {
			reply.Results[i].Changes = toFieldChanges(rows[i].Existing, &rows[i].Link, &room)
		}
	}
	return reply, nil
}

// auditImport adds one event to the audit log for all the links that a call stored.
func (s *transferServer) auditImport(ctx context.Context, rows []links.ImportRow) {
	var (
		first, last string
		n           int
	)
	for i := range rows {
		if rows[i].Outcome == links.Imported {
			last = rows[i].Link.Code
			n++
			if n == 1 {
				first = last
			}
		}
	}
	reason := fmt.Sprintf("%d links, from %q to %q", n, first, last)
	switch n {
	case 0:
		return
	case 1:
		reason = fmt.Sprintf("1 link, %q", first)
	}
	caller := auth.CallerFromContext(ctx)
	s.audit(ctx, &kurzv1.AuditEvent{Type: linksImported, Actor: caller.Actor(), WorkspaceId: caller.Workspace, Reason: reason})
}

func (s *transferServer) ExportLinks(ctx context.Context, req *kurzv1.ExportLinksRequest) (*kurzv1.ExportLinksResponse, error) {
	caller := auth.CallerFromContext(ctx)
	size := cmp.Or(int(req.GetPageSize()), exportPageSize)
	page, next, err := s.api.links.List(ctx, caller, links.Filter{}, size, req.GetPageToken())
	if err != nil {
		return nil, s.api.toStatus(links.Name{}, err)
	}
	reply := &kurzv1.ExportLinksResponse{Links: make([]*kurzv1.PortableLink, len(page)), NextPageToken: next}
	var reads errgroup.Group
	reads.SetLimit(counterReaders)
	for i := range page {
		out := toPortable(&page[i], caller.Has(auth.WorkspaceAdmin))
		reply.Links[i] = out
		if page[i].MaxClicks > 0 {
			reads.Go(func() (err error) {
				defer panics.Recover(&err)
				out.ClicksUsed, err = s.api.links.ClicksUsed(ctx, &page[i])
				return err
			})
		}
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	if req.GetWithoutClicks() {
		return reply, nil
	}
	if !caller.Has(auth.StatsRead) {
		reply.ClicksWithheld = true
		return reply, nil
	}
	return reply, s.addClicks(ctx, page, reply.GetLinks())
}

func (s *transferServer) addClicks(ctx context.Context, page []link.Link, out []*kurzv1.PortableLink) error {
	ctx, cancel := context.WithTimeout(ctx, exportClicksTimeout)
	defer cancel()
	clicks, err := s.api.totals(ctx, page)
	if err != nil {
		s.api.log.WarnContext(ctx, "an export failed to get click totals from analytics", "error", err)
		cause := "analytics did not give the click totals"
		if missing, ok := errors.AsType[missingRegionsError](err); ok {
			cause = missing.Error() + ", so the click totals would be too low"
		}
		return status.Error(codes.Unavailable, cause+"; try again, or export without them (--no-clicks)")
	}
	for i := range clicks {
		out[i].Clicks = clicks[i]
	}
	return nil
}
