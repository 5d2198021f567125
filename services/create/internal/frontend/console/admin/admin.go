// Package admin has the console's pages for the server's admin: all workspaces, people, links and domains, and
// the admin key.
package admin

import (
	"embed"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

//go:embed templates/*.html
var templates embed.FS

// Register adds the pages to site.
func Register(site *web.Site) error {
	site.HandleAdmin("GET /admin", showWorkspaces)
	site.HandleAdmin("POST /admin", createWorkspace)
	site.HandleAdmin("GET /admin/workspace", showWorkspace)
	site.HandleAdmin("POST /admin/workspace", editWorkspace)
	site.HandleAdmin("POST /admin/workspace/suspend", setSuspended(true))
	site.HandleAdmin("POST /admin/workspace/resume", setSuspended(false))
	site.HandleAdmin("GET /admin/people", showPeople)
	site.HandleAdmin("POST /admin/people/promote", setAdmin(true))
	site.HandleAdmin("POST /admin/people/demote", setAdmin(false))
	site.HandleAdmin("GET /admin/link", showLink)
	site.HandleAdmin("POST /admin/link/block", blockLink)
	site.HandleAdmin("POST /admin/link/unblock", unblockLink)
	site.HandleAdmin("GET /admin/domains", showDomains)
	site.HandleAdmin("POST /admin/domain/retire", retireDomain)
	site.HandleAdmin("POST /admin/domain/reactivate", reactivateDomain)
	site.HandleAdmin("GET /admin/key", showKey)
	site.HandleAdmin("POST /admin/key", rotateKey)
	return site.AddTemplates(templates)
}

func layout(title string) web.Layout { return web.Layout{Title: title, Section: "admin"} }
