package reports

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/ratelimit"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

// newService returns a service whose URLs are bare tokens, the context of a caller, and the service's clock.
func newService(t *testing.T) (*Service, context.Context, *time.Time) {
	t.Parallel()
	quiet, now := slog.New(slog.DiscardHandler), time.Now()
	db, err := embedded.Open(t.TempDir(), quiet)
	standintest.Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	docs := db.Stores().Control
	return New(Options{
		Control: docs, Links: &links.Service{People: control.NewDirectory(docs)}, Rates: ratelimit.New(ratelimit.Rates{}, nil, quiet),
		Workspace: func(context.Context, string) (control.Workspace, error) { return control.Workspace{}, nil },
		Audit:     func(context.Context, *kurzv1.AuditEvent) {},
		URL:       func(token string) string { return token }, Now: func() time.Time { return now },
	}), auth.WithCaller(t.Context(), auth.Caller{KeyID: auth.AdminKeyID, Workspace: "w"}), &now
}

func TestExpiredReportIsClosedUnlistedAndMakesRoom(t *testing.T) {
	s, ctx, now := newService(t)
	for i := range MaxPerWorkspace - 1 {
		_, err := s.of("w").Save(ctx, entry{ID: fmt.Sprint(idPrefix, i), Value: report{Workspace: "w", Tag: "old"}})
		standintest.Check(t, err)
	}
	last, err := s.CreateReport(ctx, &kurzv1.CreateReportRequest{Tag: "a", ExpiresAt: timestamppb.New(now.Add(time.Hour))})
	standintest.Check(t, err)
	if _, err := s.CreateReport(ctx, &kurzv1.CreateReportRequest{Tag: "b"}); !errors.Is(err, errTooMany) {
		t.Errorf("a report past the limit: %v", err)
	}
	_, err = s.Open(ctx, last.GetUrl(), netip.IPv6Loopback())
	standintest.Check(t, err)

	*now = now.Add(time.Hour)
	if _, err := s.Open(ctx, last.GetUrl(), netip.IPv6Loopback()); !errors.Is(err, ErrNotShared) {
		t.Errorf("an expired report: %v", err)
	}
	listed, err := s.ListReports(ctx, &kurzv1.ListReportsRequest{PageSize: MaxPerWorkspace})
	if n := len(listed.GetReports()); err != nil || n != MaxPerWorkspace-1 {
		t.Errorf("the list has %d reports, and the error %v", n, err)
	}
	_, err = s.CreateReport(ctx, &kurzv1.CreateReportRequest{Tag: "b"})
	standintest.Check(t, err)
	if stored, err := s.all(ctx, "w"); err != nil || len(stored) != MaxPerWorkspace {
		t.Errorf("%d reports are stored, and the error is %v", len(stored), err)
	}
}

func TestPagesListEachReportOnceNewestFirst(t *testing.T) {
	s, ctx, now := newService(t)
	for _, tag := range []string{"a", "b", "c", "d", "e"} {
		*now = now.Add(time.Second)
		_, err := s.CreateReport(ctx, &kurzv1.CreateReportRequest{Tag: tag})
		standintest.Check(t, err)
	}
	var tags []string
	for req := (&kurzv1.ListReportsRequest{PageSize: 2}); len(tags) < 10; {
		page, err := s.ListReports(ctx, req)
		standintest.Check(t, err)
		for _, r := range page.GetReports() {
			tags = append(tags, r.GetTag())
		}
		if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
			break
		}
	}
	if !slices.Equal(tags, []string{"e", "d", "c", "b", "a"}) {
		t.Errorf("the pages have %q", tags)
	}
}

// interrupted is a store that can run a function after its next read, and fail its deletes.
type interrupted struct {
	store.Documents

	afterGet   func()
	failDelete bool
}

func (d *interrupted) Get(ctx context.Context, collection, id string) (store.Document, error) {
	doc, err := d.Documents.Get(ctx, collection, id)
	if run := d.afterGet; run != nil {
		d.afterGet = nil
		run()
	}
	return doc, err
}

func (d *interrupted) Delete(ctx context.Context, collection, id string, old link.Token) error {
	if d.failDelete {
		return errors.New("the store is down")
	}
	return d.Documents.Delete(ctx, collection, id, old)
}

func TestSimultaneousRevokesWriteOneAuditEvent(t *testing.T) {
	s, ctx, _ := newService(t)
	shared, err := s.CreateReport(ctx, &kurzv1.CreateReportRequest{Tag: "a"})
	standintest.Check(t, err)
	req, events := &kurzv1.RevokeReportRequest{Id: shared.GetId()}, 0
	s.options.Audit = func(context.Context, *kurzv1.AuditEvent) { events++ }
	s.options.Control = &interrupted{Documents: s.options.Control, afterGet: func() {
		_, err := s.RevokeReport(ctx, req)
		standintest.Check(t, err)
	}}
	if _, err := s.RevokeReport(ctx, req); status.Code(err) != codes.NotFound || events != 1 {
		t.Errorf("the slower call got the error %v, and there are %d audit events", err, events)
	}
	if stored, err := s.all(ctx, "w"); err != nil || len(stored) != 0 {
		t.Errorf("%d reports are stored, and the error is %v", len(stored), err)
	}
}

func TestRevokedReportThatCouldNotBeDeletedStaysEnded(t *testing.T) {
	s, ctx, _ := newService(t)
	s.options.Control = &interrupted{Documents: s.options.Control, failDelete: true}
	create := &kurzv1.CreateReportRequest{Tag: "a", RequestId: "sixteen-or-more-bytes"}
	shared, err := s.CreateReport(ctx, create)
	standintest.Check(t, err)
	revoke := &kurzv1.RevokeReportRequest{Id: shared.GetId()}
	_, err = s.RevokeReport(ctx, revoke)
	standintest.Check(t, err)

	if _, err := s.Open(ctx, shared.GetUrl(), netip.IPv6Loopback()); !errors.Is(err, ErrNotShared) {
		t.Errorf("opening it: %v", err)
	}
	if _, err := s.RevokeReport(ctx, revoke); status.Code(err) != codes.NotFound {
		t.Errorf("revoking it again: %v", err)
	}
	if listed, err := s.ListReports(ctx, &kurzv1.ListReportsRequest{}); err != nil || len(listed.GetReports()) != 0 {
		t.Errorf("the list has %d reports, and the error %v", len(listed.GetReports()), err)
	}
	if again, err := s.CreateReport(ctx, create); err != nil || again.GetUrl() == shared.GetUrl() {
		t.Errorf("repeating its request gave the revoked URL, or the error %v", err)
	}
}
