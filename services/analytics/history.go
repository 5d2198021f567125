package analytics

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"math"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/rawclicks"
	"github.com/kurz-links/kurz/services/analytics/internal/regions"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

const (
	defaultClicksPerPage = 100
	maxClicksPerPage     = 1000
	// clicksPerExportPart makes about 2 MB of CSV. With the longest values it still fits one message.
	clicksPerExportPart = 16_000

	pageTokenVersion = 1
)

// historyRequest is a request for single clicks.
type historyRequest interface {
	groupRequest
	filterRequest
	GetCode() string
	GetFrom() *timestamppb.Timestamp
	GetTo() *timestamppb.Timestamp
	GetAllTime() bool
	GetPageToken() string
}

func (s *statsServer) ListClicks(ctx context.Context, req *kurzv1.ListClicksRequest) (*kurzv1.ListClicksResponse, error) {
	return s.listClicks(ctx, req, min(cmp.Or(int(req.GetPageSize()), defaultClicksPerPage), maxClicksPerPage))
}

func (s *statsServer) ExportClicks(ctx context.Context, req *kurzv1.ExportClicksRequest) (*httpbody.HttpBody, error) {
	page, err := s.listClicks(ctx, req, clicksPerExportPart)
	if err != nil {
		return nil, err
	}
	// A file that lacked a region for some of its length could not say so.
	if missing := page.GetMissingRegions(); len(missing) > 0 {
		return nil, rpc.Unavailable(ctx, "the export would lack the clicks of a region that does not answer: "+strings.Join(missing, ", "))
	}
	data, err := clicksCSV(page.GetClicks(), req.GetPageToken() == "")
	if err != nil {
		return nil, err
	}
	page.Clicks = nil
	rest, err := anypb.New(page)
	return &httpbody.HttpBody{ContentType: "text/csv; charset=utf-8", Data: data, Extensions: []*anypb.Any{rest}}, err
}

func (s *statsServer) listClicks(ctx context.Context, req historyRequest, size int) (*kurzv1.ListClicksResponse, error) {
	q, err := s.historyQuery(ctx, req)
	if err != nil {
		return nil, err
	}
	start := rawclicks.Before(q.To)
	if req.GetPageToken() != "" {
		if start, err = parsePageToken(req.GetPageToken()); err != nil {
			return nil, rpc.Invalid("page_token", "is not one that this call returned")
		}
	}
	reader := s.regions.NewReader()
	entries, next, coverage, err := reader.List(ctx, q, start, size)
	if err != nil {
		return nil, err
	}
	page := &kurzv1.ListClicksResponse{RawClicksFrom: rpc.Timestamp(coverage.From), Notes: coverage.Gaps, MissingRegions: reader.Missing()}
	for _, region := range page.GetMissingRegions() {
		page.Notes = append(page.Notes, fmt.Sprintf("The clicks of the region %s are missing here, because it did not answer.", region))
	}
	page.Partial = len(page.GetNotes()) > 0
	for _, e := range entries {
		page.Clicks = append(page.Clicks, e.Click)
	}
	if next != nil {
		page.NextPageToken, err = pageToken(*next)
	}
	return page, err
}

func (s *statsServer) historyQuery(ctx context.Context, req historyRequest) (q rawclicks.Query, err error) {
	if req.GetAllTime() && (req.GetFrom() != nil || req.GetTo() != nil) {
		return q, errAllTimeWithWindow
	}
	if q.From, err = millisecondOf("from", req.GetFrom(), 0); err != nil {
		return q, err
	}
	if q.To, err = millisecondOf("to", req.GetTo(), math.MaxInt64); err != nil {
		return q, err
	}
	if req.GetFrom() != nil && req.GetTo() != nil && !req.GetFrom().AsTime().Before(req.GetTo().AsTime()) {
		return q, rpc.Invalid("from", "must be before to")
	}
	if q.Filter, err = filterOf(req); err != nil {
		return q, err
	}
	chosen, err := s.chooseLinks(ctx, req.GetCode(), req)
	q.Links = chosen.Links
	return q, err
}

// millisecondOf returns the first whole Unix millisecond that is not before t.
func millisecondOf(field string, t *timestamppb.Timestamp, ifAbsent int64) (int64, error) {
	if t == nil {
		return ifAbsent, nil
	}
	at, err := rpc.Time(field, t)
	return max(at.Add(time.Millisecond-1).UnixMilli(), 0), err
}

func pageToken(p rawclicks.Position) (string, error) {
	payload, err := proto.Marshal(regions.FromPosition(p))
	return base64.RawURLEncoding.EncodeToString(envelope.Seal(pageTokenVersion, payload)), err
}

func parsePageToken(token string) (rawclicks.Position, error) {
	var p peerv1.RawClickPosition
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		data, err = envelope.Open(pageTokenVersion, data)
	}
	if err == nil {
		err = proto.Unmarshal(data, &p)
	}
	return regions.ToPosition(&p), err
}
