// Package reports has the console's page that shares, lists and revokes reports, and the page that their readers see.
package reports

import (
	"embed"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/analytics"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

const (
	// SharedPath is followed by a report's token.
	SharedPath = "/shared/"
	listPath   = "/reports"
)

//go:embed templates/*.html
var templates embed.FS

// Register adds the pages to site.
func Register(site *web.Site) error {
	site.Handle("GET "+listPath, auth.StatsRead, showList)
	site.Handle("POST "+listPath, auth.LinksWrite, create)
	site.Handle("POST "+listPath+"/revoke", auth.LinksWrite, revoke)
	// One route takes every method and every path below it. Otherwise a mangled request would reach the REST
	// gateway, which puts its path, and so the token, into a trace.
	site.HandlePublic(SharedPath, serveShared)
	return site.AddTemplates(templates, analytics.Templates)
}
