// Package analytics has the console's analytics page, and the report that a link's page shows too.
package analytics

import (
	"context"
	"embed"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

// Templates defines "report", which renders a Report, and "figures", which renders only its Figures.
//
//go:embed templates/*.html
var Templates embed.FS

// Register adds the pages to site. The live feeds end when ctx does.
func Register(ctx context.Context, site *web.Site) error {
	site.Handle("GET /analytics", auth.StatsRead, showOverview)
	site.Handle("GET /analytics/csv", auth.StatsRead, downloadStats)
	site.Handle("GET "+clicksPath, auth.StatsRead, showClicks)
	site.Handle("GET "+clicksPath+"/csv", auth.StatsRead, downloadClicks)
	site.Handle("GET /analytics/live", auth.StatsRead, func(r *web.Request) error { return streamClicks(ctx, r) })
	return site.AddTemplates(Templates)
}
