package analytics

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/analytics/internal/misses"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const defaultMissesPage, maxMissesPage = 100, 1000

func (s *statsServer) ListMisses(ctx context.Context, req *kurzv1.ListMissesRequest) (*kurzv1.ListMissesResponse, error) {
	after, err := parseMissToken(req.GetPageToken())
	if err != nil {
		return nil, err
	}
	domains, err := s.domainsForMisses(ctx, req.GetDomain())
	if err != nil {
		return nil, err
	}
	owned := make([]*peerv1.OwnedDomain, len(domains))
	for i, d := range domains {
		owned[i] = d.GetOwned()
	}
	reader := s.regions.NewReader()
	tallies, err := reader.Misses(ctx, owned)
	if err != nil {
		return nil, err
	}
	var rows []missRow
	for i, d := range domains {
		for path, visits := range tallies[i].All() {
			row := missRow{visits: visits, host: d.GetHost(), path: path, storedDomain: d.GetOwned().GetDomain()}
			if after == nil || after.compare(row) < 0 {
				rows = append(rows, row)
			}
		}
	}
	slices.SortFunc(rows, missRow.compare)

	page := &kurzv1.ListMissesResponse{From: timestamppb.New(misses.Since(s.now())), MissingRegions: reader.Missing()}
	page.Misses, page.NextPageToken, err = s.unlinked(ctx, rows, min(cmp.Or(int(req.GetPageSize()), defaultMissesPage), maxMissesPage))
	return page, err
}

// domainsForMisses returns the domains whose paths the caller is shown, or the one that it asked for.
func (s *statsServer) domainsForMisses(ctx context.Context, only string) ([]*peerv1.ListOwnDomainsResponse_Domain, error) {
	caller := auth.CallerFromContext(ctx)
	reply, err := s.paths.ListOwnDomains(ctx, &peerv1.ListOwnDomainsRequest{Workspace: caller.Workspace, Only: only})
	if err != nil {
		return nil, fmt.Errorf("ask create for the domains: %w", err)
	}
	// The default domain's paths may be mistyped codes of any workspace.
	seesDefault := caller.Admin && (caller.Workspace == link.DefaultWorkspace || only != "")
	domains := slices.DeleteFunc(reply.GetDomains(), func(d *peerv1.ListOwnDomainsResponse_Domain) bool {
		return d.GetOwned().GetDomain() == link.DefaultDomain && !seesDefault
	})
	if only != "" && len(domains) == 0 {
		return nil, status.Errorf(codes.NotFound,
			"this workspace owns no domain %q; only a domain's owner sees its unknown paths, and only the server's admin the default domain's", only)
	}
	return domains, nil
}

// unlinked returns the first rows that have not become links, and a token for the next page if there is one.
func (s *statsServer) unlinked(ctx context.Context, rows []missRow, size int) (page []*kurzv1.Miss, next string, err error) {
	var last missRow
	for batch := range slices.Chunk(rows, min(max(size+1, defaultMissesPage), maxMissesPage)) {
		req := &peerv1.CheckPathsRequest{}
		for _, row := range batch {
			req.Paths = append(req.Paths, &peerv1.CheckPathsRequest_Path{Domain: row.storedDomain, Path: row.path})
		}
		reply, err := s.paths.CheckPaths(ctx, req)
		if err != nil {
			return nil, "", fmt.Errorf("ask create which paths are links: %w", err)
		}
		for i, result := range reply.GetResults() {
			if result.GetLinked() {
				continue
			}
			if len(page) == size {
				return page, last.token(), nil
			}
			last = batch[i]
			page = append(page, &kurzv1.Miss{Domain: last.host, Path: last.path, Visits: last.visits, Alias: result.GetAlias()})
		}
	}
	return page, "", nil
}

func (s *statsServer) ExportMisses(ctx context.Context, req *kurzv1.ExportMissesRequest) (*httpbody.HttpBody, error) {
	list, err := s.ListMisses(ctx, &kurzv1.ListMissesRequest{Domain: req.GetDomain(), PageSize: maxMissesPage})
	if err != nil {
		return nil, err
	}
	missing := asText(strings.Join(list.GetMissingRegions(), " "))
	rows := [][]string{{"domain", "path", "visits", "alias", "missing_regions"}}
	for _, m := range list.GetMisses() {
		rows = append(rows, []string{m.GetDomain(), asText(m.GetPath()), strconv.FormatInt(m.GetVisits(), 10), asText(m.GetAlias()), missing})
	}
	var out bytes.Buffer
	err = csv.NewWriter(&out).WriteAll(rows)
	return &httpbody.HttpBody{ContentType: "text/csv; charset=utf-8", Data: out.Bytes()}, err
}
