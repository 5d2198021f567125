package reports

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// MaxPerWorkspace is how many reports a workspace can have, not counting those that have expired.
const MaxPerWorkspace = 1000

// errTooMany has a long retry delay, because waiting makes no room.
var errTooMany = rpc.Exhausted("a workspace can have 1,000 shared reports; revoke one first", time.Hour)

// CreateReport implements kurzv1.ReportServiceServer.
func (s *Service) CreateReport(ctx context.Context, req *kurzv1.CreateReportRequest) (*kurzv1.Report, error) {
	r, err := s.newReport(ctx, req)
	if err != nil {
		return nil, err
	}
	requestID := cmp.Or(req.GetRequestId(), rand.Text())
	e := entry{ID: deriveID(requestID, &r), Value: r}
	e.Value.TokenHash = hashToken(deriveToken(requestID, &e))
	if e, err = s.add(ctx, e); err != nil {
		return nil, err
	}
	if isNew := e.Value.Salt == r.Salt; isNew {
		s.options.Audit(ctx, &kurzv1.AuditEvent{Type: "report.created", Actor: r.CreatedBy, WorkspaceId: r.Workspace, After: auditState(&e)})
	}
	reply := toMessage(&e)
	reply.Url = s.options.URL(deriveToken(requestID, &e))
	return reply, nil
}

func (s *Service) newReport(ctx context.Context, req *kurzv1.CreateReportRequest) (r report, err error) {
	caller, now := auth.CallerFromContext(ctx), link.TruncateTime(s.options.Now())
	if err := checkSubject(req); err != nil {
		return r, err
	}
	r = report{
		Workspace: caller.Workspace, Salt: rand.Text(), Campaign: strings.TrimSpace(req.GetCampaign()), Tag: req.GetTag(),
		ShowRevenue: req.GetShowRevenue(), HideTopLinks: req.GetHideTopLinks(),
		CreatedAt: now, CreatedBy: caller.Actor(), CreatorUserID: caller.UserID,
	}
	if r.ExpiresAt, err = rpc.Time("expires_at", req.GetExpiresAt()); err != nil {
		return r, err
	}
	if r.ended(now) {
		return r, rpc.Invalid("expires_at", "must be in the future")
	}
	// The admin can act in a workspace that is suspended, but its reports would not open.
	if w, err := s.options.Workspace(ctx, r.Workspace); errors.Is(err, store.ErrNotFound) {
		return r, rpc.NoSuchWorkspace(r.Workspace)
	} else if err != nil {
		return r, err
	} else if w.Suspended {
		return r, status.Error(codes.FailedPrecondition, "this workspace is suspended, so it can't share a report")
	}
	if req.GetCode() == "" {
		return r, nil
	}
	l, err := s.options.Links.Get(ctx, caller, links.Name{Domain: req.GetDomain(), Code: req.GetCode()})
	switch {
	case errors.Is(err, store.ErrNotFound):
		return r, rpc.NoSuchLink(req.GetCode())
	case err == nil && l.Purged():
		return r, status.Errorf(codes.FailedPrecondition, "link %q is purged, so it has no stats to share", req.GetCode())
	}
	r.Code, r.Domain = l.Code, l.Domain
	return r, err
}

func checkSubject(req *kurzv1.CreateReportRequest) error {
	var given []string
	for _, f := range []struct{ name, value string }{{"campaign", req.GetCampaign()}, {"tag", req.GetTag()}, {"code", req.GetCode()}} {
		if f.value != "" {
			given = append(given, f.name)
		}
	}
	switch campaign := strings.TrimSpace(req.GetCampaign()); {
	case len(given) == 0:
		return status.Error(codes.InvalidArgument, "give one of campaign, tag and code, to say what the report is about")
	case len(given) > 1:
		return rpc.Invalid(given[1], "can't be combined with "+given[0]+"; a report is about one campaign, tag or link")
	case req.GetDomain() != "" && given[0] != "code":
		return rpc.Invalid("domain", "can only be given with code")
	case given[0] == "campaign" && campaign == "":
		return rpc.Invalid("campaign", "must not be blank")
	case strings.ContainsFunc(campaign, unicode.IsControl):
		return rpc.Invalid("campaign", "must be one line of text, without control characters")
	default:
		return nil
	}
}

// add stores e and returns it. If an earlier try of the same request has stored a report, it returns that one.
func (s *Service) add(ctx context.Context, e entry) (entry, error) {
	stored := s.of(e.Value.Workspace)
	e, err := stored.Save(ctx, e)
	if errors.Is(err, store.ErrConflict) {
		switch earlier, err := stored.Get(ctx, e.ID); {
		case errors.Is(err, store.ErrNotFound):
			return e, status.Error(codes.Aborted, "this request's report was revoked meanwhile; try again")
		case err != nil || !earlier.Value.Revoked:
			return earlier, err
		default:
			e.Token = earlier.Token
		}
		// The new report takes the place of the revoked one.
		e, err = stored.Save(ctx, e)
	}
	if err != nil {
		return e, fmt.Errorf("store a report: %w", err)
	}
	// Counting after the write keeps concurrent calls from passing the limit together.
	n, err := s.countAndSweep(ctx, e.Value.Workspace)
	if err == nil && n > MaxPerWorkspace {
		err = errTooMany
	}
	if err != nil {
		// If this fails, the list has a report whose URL nobody knows.
		_ = s.remove(context.WithoutCancel(ctx), &e)
	}
	return e, err
}

// maxSwept limits how many ended reports one call removes, so that it stays quick.
const maxSwept = 20

// countAndSweep counts a workspace's reports that have not ended, and removes some that have.
func (s *Service) countAndSweep(ctx context.Context, workspace string) (n int, err error) {
	entries, err := s.all(ctx, workspace)
	now, swept := s.options.Now(), 0
	for i := range entries {
		if !entries[i].Value.ended(now) {
			n++
		} else if swept++; swept <= maxSwept {
			err = cmp.Or(err, s.remove(ctx, &entries[i]))
		}
	}
	return n, err
}
