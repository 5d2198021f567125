// Package links has the console's pages that list, create, show and edit links, singly or in bulk.
package links

import (
	"embed"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/analytics"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/auditlog"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/erase"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

//go:embed templates/*.html
var templates embed.FS

// Register adds the pages to site.
func Register(site *web.Site) error {
	site.Handle("GET /{$}", web.AnyScope, showLinks)
	site.Handle("POST /{$}", auth.LinksWrite, createLink)
	site.Handle("GET /link", web.AnyScope, showLink)
	site.Handle("GET /link/qr", auth.LinksRead, downloadQR)
	site.Handle("GET /link/edit", auth.LinksWrite, showEdit)
	site.Handle("POST /link/edit", auth.LinksWrite, editLink)
	site.Handle("POST /link/disable", auth.LinksWrite, setDisabled(true))
	site.Handle("POST /link/enable", auth.LinksWrite, setDisabled(false))
	site.Handle("POST /link/delete", auth.LinksWrite, deleteLink)
	site.Handle("POST /link/restore", auth.LinksWrite, restoreLink)
	site.Handle("GET "+binPath, auth.LinksRead, showBin)
	site.Handle("GET "+tagsPath, auth.LinksRead, showTags)
	site.Handle("GET "+bulkPath, web.AnyScope, showJob)
	site.Handle("POST "+bulkPath, web.AnyScope, runJob)
	return site.AddTemplates(templates, analytics.Templates, auditlog.Templates, erase.Templates)
}
