// Package misses has the console's list of the unknown paths that visitors ask for.
package misses

import (
	"embed"
	"net/http"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/analytics"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const listPath = "/analytics/misses"

//go:embed templates/*.html
var templates embed.FS

// Register adds the pages to site.
func Register(site *web.Site) error {
	site.Handle("GET "+listPath, auth.StatsRead, showMisses)
	site.Handle("GET "+listPath+"/csv", auth.StatsRead, downloadMisses)
	return site.AddTemplates(templates, analytics.Templates)
}

type missesPage struct {
	web.Layout
	List  *kurzv1.ListMissesResponse
	Since *web.FormattedTime
	Pager web.Pager
	// InDefault is set in the default workspace, where the server's admin also sees the default domain's paths.
	InDefault bool
}

func showMisses(r *web.Request) error {
	list, err := r.API.Stats.ListMisses(r.Ctx, &kurzv1.ListMissesRequest{PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return r.Render(http.StatusOK, "misses", &missesPage{
		Layout: web.Layout{Title: "Unknown paths", Section: "analytics"}, List: list, Since: r.Clock.At(list.GetFrom()),
		Pager: r.Pager(listPath, list.GetNextPageToken()), InDefault: r.Caller.GetWorkspaceId() == link.DefaultWorkspace,
	})
}

func downloadMisses(r *web.Request) error {
	file, err := r.API.Stats.ExportMisses(r.Ctx, &kurzv1.ExportMissesRequest{})
	if err != nil {
		return err
	}
	return r.SendFile("unknown-paths.csv", file)
}
