package ratelimit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"

	"github.com/kurz-links/kurz/services/internal/api/clientip"
)

// reportLimits apply to the pages of shared reports, which need no key.
type reportLimits struct {
	// source counts every token that is looked up. The limit of a source for one report is the lowest, so that a
	// single reader can't shut the others out.
	source, pair, report, workspace *limit
}

func newReportLimits() reportLimits {
	return reportLimits{
		source:    newLimit("shared-report", "source", "requests for shared reports", 600),
		pair:      newLimit("shared-report", "source", "views of a shared report", 120),
		report:    newLimit("shared-report", "shared report", "views", 300),
		workspace: newLimit("shared-report", "workspace", "views of shared reports", 1200),
	}
}

// TakeReportLookUp counts a request for a shared report, which need not exist. Its errors are those of Take.
func (l *Limiter) TakeReportLookUp(ctx context.Context, source netip.Addr) error {
	return l.takeOrRefuse(ctx, charge{l.reports.source, bucketPrefix + "report-reader:" + hashNetwork(source), 1})
}

// TakeReportView counts a view of a workspace's shared report. Its errors are those of Take.
func (l *Limiter) TakeReportView(ctx context.Context, workspace, report string, source netip.Addr) error {
	prefix := bucketPrefix + "{" + workspace + "}:reports"
	return l.takeOrRefuse(ctx,
		charge{l.reports.pair, prefix + ":" + report + ":" + hashNetwork(source), 1},
		charge{l.reports.report, prefix + ":" + report, 1},
		charge{l.reports.workspace, prefix, 1},
	)
}

// hashNetwork keeps readers' addresses out of Redis.
func hashNetwork(source netip.Addr) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(clientip.Network(source, 64).AsSlice()))
}
