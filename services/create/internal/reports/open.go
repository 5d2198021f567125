package reports

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// maxStatsCalls is how many calls to analytics one instance makes at once for all reports together. Others wait.
const maxStatsCalls = 4

// ErrNotShared is the error for every token that does not work, so that a reader learns nothing about why.
var ErrNotShared = errors.New("no report is shared under this token")

// Page is a report that a reader has opened.
type Page struct {
	// Kind is "Campaign", "Tag" or "Link". Name is the campaign, the tag or the short URL.
	Kind, Name string

	service      *Service
	report       report
	variantNames map[string]string
}

// Window is all that a reader can choose. Its fields mean what they do in a request for stats.
type Window struct {
	From, To       *timestamppb.Timestamp
	AllTime        bool
	Interval, Zone string
}

// Open returns the report of a token, ErrNotShared or a *ratelimit.ExceededError. reader is the client's address.
func (s *Service) Open(ctx context.Context, token string, reader netip.Addr) (*Page, error) {
	workspaceHash, id, ok := parseToken(token)
	if !ok {
		return nil, ErrNotShared
	}
	if err := s.options.Rates.TakeReportLookUp(ctx, reader); err != nil {
		return nil, err
	}
	e, err := s.stored(workspaceHash).Get(ctx, id)
	if err != nil {
		return nil, notSharedIfMissing(err)
	}
	r := &e.Value
	if subtle.ConstantTimeCompare(r.TokenHash, hashToken(token)) != 1 || r.ended(s.options.Now()) {
		return nil, ErrNotShared
	}
	// Only the right token is charged to the report, so that a stranger can't use up its readers' allowance.
	if err := s.options.Rates.TakeReportView(ctx, r.Workspace, id, reader); err != nil {
		return nil, err
	}
	if w, err := s.options.Workspace(ctx, r.Workspace); err != nil {
		return nil, notSharedIfMissing(err)
	} else if w.Suspended {
		return nil, ErrNotShared
	}
	return s.pageOf(ctx, r)
}

func (s *Service) pageOf(ctx context.Context, r *report) (*Page, error) {
	p := &Page{service: s, report: *r}
	switch {
	case r.Campaign != "":
		p.Kind, p.Name = "Campaign", r.Campaign
	case r.Tag != "":
		p.Kind, p.Name = "Tag", r.Tag
	default:
		l, err := store.Find(ctx, s.options.Links.Links, r.ref(), store.Strong)
		if err != nil {
			return nil, notSharedIfMissing(err)
		}
		if l.Purged() || l.Workspace != r.Workspace {
			return nil, ErrNotShared
		}
		p.Kind, p.Name = "Link", s.options.ShortURL(l.Ref)
		if _, err := s.options.Links.Domains.All(ctx); err != nil {
			return nil, fmt.Errorf("read the domains: %w", err)
		}
		p.variantNames = variantNames(&l, s.options.Links.State(&l, 0) == link.Active)
	}
	return p, nil
}

func notSharedIfMissing(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return ErrNotShared
	}
	return fmt.Errorf("open a shared report: %w", err)
}

// variantNames names a variant by its destination only if anybody who follows the link now could be sent there.
// Any other is named by its place in the split.
func variantNames(l *link.Link, active bool) map[string]string {
	open := active && l.PasswordHash == "" && l.MaxClicks == 0
	names := map[string]string{}
	for i, v := range l.Variants {
		label := click.VariantLabel(v.URL)
		if open && v.Weight > 0 {
			names[label] = label
		} else if names[label] == "" {
			names[label] = fmt.Sprintf("Variant %d", i+1)
		}
	}
	return names
}

// Stats returns what the page may show of its subject's stats.
func (p *Page) Stats(ctx context.Context, w Window) (*kurzv1.Stats, error) {
	return askAnalytics(ctx, p, w, p.service.options.Stats.GetSharedStats)
}

// CSV returns the same as Stats, as a file.
func (p *Page) CSV(ctx context.Context, w Window) (*httpbody.HttpBody, error) {
	return askAnalytics(ctx, p, w, func(ctx context.Context, req *peerv1.GetSharedStatsRequest, _ ...grpc.CallOption) (*httpbody.HttpBody, error) {
		return p.service.options.Stats.ExportSharedStats(ctx, &peerv1.ExportSharedStatsRequest{Stats: req})
	})
}

// statsTimeout includes the wait for a turn.
const statsTimeout = 10 * time.Second

func askAnalytics[T any](ctx context.Context, p *Page, w Window, call func(context.Context, *peerv1.GetSharedStatsRequest, ...grpc.CallOption) (*T, error)) (*T, error) {
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	if err := p.service.statsCalls.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("wait for the other readers of shared reports: %w", err)
	}
	defer p.service.statsCalls.Release(1)
	r := &p.report
	return call(ctx, &peerv1.GetSharedStatsRequest{
		Query: &kurzv1.ExportStatsRequest{
			WorkspaceId: r.Workspace, Campaign: r.Campaign, Tag: r.Tag, Code: r.Code, Domain: r.Domain,
			From: w.From, To: w.To, AllTime: w.AllTime, Interval: w.Interval, TimeZone: w.Zone,
		},
		ShowRevenue: r.ShowRevenue, HideTopLinks: r.HideTopLinks, VariantNames: p.variantNames,
	})
}
