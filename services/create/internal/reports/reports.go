// Package reports keeps shared reports: pages with the stats of one campaign, tag or link, which anybody who has
// their URL can read. It serves kurz.v1.ReportService, and gives the console what those pages show.
package reports

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/control"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/ratelimit"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// Options is what a Service needs.
type Options struct {
	Control store.Documents
	Links   *links.Service
	// Workspace must not answer from a cache, so that a suspension ends a report at once.
	Workspace func(ctx context.Context, id string) (control.Workspace, error)
	Stats     peerv1.SharedStatsServiceClient
	Rates     *ratelimit.Limiter
	Audit     func(context.Context, *kurzv1.AuditEvent)
	// URL returns the address of the page for a token.
	URL      func(token string) string
	ShortURL func(link.Ref) string
	Now      func() time.Time
}

// Service creates, lists, revokes and opens reports. Nothing is cached, so every instance sees a change at once.
type Service struct {
	kurzv1.UnimplementedReportServiceServer

	options Options
	// statsCalls limits the calls to analytics that are under way.
	statsCalls *semaphore.Weighted
}

// New returns a service for the reports in o.Control.
func New(o Options) *Service {
	return &Service{options: o, statsCalls: semaphore.NewWeighted(maxStatsCalls)}
}

// report is stored in the collection "reports/<hash of the workspace's id>", under its id.
type report struct {
	Workspace string `json:"workspace"`
	// TokenHash is the SHA-256 of the token.
	TokenHash []byte `json:"token_hash"`
	// Salt is random. With the id of the request, which is not stored, it gives the token.
	Salt string `json:"salt"`

	// Exactly one of Campaign, Tag and Code is set. Code and Domain are as the link stores them.
	Campaign string `json:"campaign,omitempty"`
	Tag      string `json:"tag,omitempty"`
	Code     string `json:"code,omitempty"`
	Domain   string `json:"domain,omitempty"`

	ShowRevenue  bool `json:"show_revenue,omitempty"`
	HideTopLinks bool `json:"hide_top_links,omitempty"`

	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is zero for never.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Revoked is set from a revocation until the report is deleted, which is usually a moment later.
	Revoked bool `json:"revoked,omitempty"`
	// CreatedBy is the id of a key or a person. CreatorUserID is the person behind it, if there is one.
	CreatedBy     string `json:"created_by"`
	CreatorUserID string `json:"creator_user_id,omitempty"`
}

type entry = store.Entry[report]

func (r *report) ref() link.Ref { return link.Ref{Domain: r.Domain, Code: r.Code} }

// ended reports whether r has been revoked or has expired.
func (r *report) ended(now time.Time) bool {
	return r.Revoked || !r.ExpiresAt.IsZero() && !now.Before(r.ExpiresAt)
}

func toMessage(e *entry) *kurzv1.Report {
	r := &e.Value
	return &kurzv1.Report{
		Id: e.ID, WorkspaceId: r.Workspace, Campaign: r.Campaign, Tag: r.Tag, Code: r.Code, Domain: r.Domain,
		ShowRevenue: r.ShowRevenue, HideTopLinks: r.HideTopLinks,
		CreatedAt: rpc.Timestamp(r.CreatedAt), ExpiresAt: rpc.Timestamp(r.ExpiresAt), CreatedBy: r.CreatedBy, CreatorUserId: r.CreatorUserID,
	}
}

func auditState(e *entry) *kurzv1.AuditState {
	return &kurzv1.AuditState{Resource: &kurzv1.AuditState_Report{Report: toMessage(e)}}
}

func (s *Service) stored(workspaceHash string) store.Collection[report] {
	return store.NewCollection[report](s.options.Control, "reports/"+workspaceHash)
}

func (s *Service) of(workspace string) store.Collection[report] {
	return s.stored(hashWorkspace(workspace))
}

// all returns a workspace's reports, ended ones included.
func (s *Service) all(ctx context.Context, workspace string) (entries []entry, err error) {
	for e, err := range s.of(workspace).All(ctx) {
		if err != nil {
			return nil, fmt.Errorf("read the reports: %w", err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// EraseLinks removes the reports of a workspace's purged links.
func (s *Service) EraseLinks(ctx context.Context, workspace string, purged []link.Link) error {
	return s.of(workspace).RemoveIf(ctx, func(e entry) (bool, error) {
		return slices.ContainsFunc(purged, func(l link.Link) bool { return l.Ref == e.Value.ref() }), nil
	})
}

// EraseWorkspace removes all of a workspace's reports.
func (s *Service) EraseWorkspace(ctx context.Context, workspace string) error {
	return s.of(workspace).Clear(ctx)
}

// remove deletes e. Only a revocation rewrites a report, so after a conflict e has ended too.
func (s *Service) remove(ctx context.Context, e *entry) error {
	if err := s.of(e.Value.Workspace).Delete(store.UseDiskReserve(ctx), *e); err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("remove a report: %w", err)
	}
	return nil
}
