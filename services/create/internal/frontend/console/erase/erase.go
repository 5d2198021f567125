// Package erase has the console's pages that erase a link, a workspace or an account for good. Each first says
// what goes and what stays.
package erase

import (
	"embed"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

// confirmField is the input in which the user types the name of what is to be erased.
const confirmField = "confirm"

// Templates defines "purge-consequences", which says what erasing links does.
//
//go:embed templates/*.html
var Templates embed.FS

// Register adds the pages to site.
func Register(site *web.Site) error {
	site.Handle("GET /link/purge", auth.WorkspaceAdmin, showLink)
	site.Handle("POST /link/purge", auth.WorkspaceAdmin, purgeLink)
	site.HandleAdmin("GET /admin/workspace/erase", showWorkspace)
	site.HandleAdmin("POST /admin/workspace/erase", eraseWorkspace)
	site.HandleAdmin("GET /admin/people/erase", showPerson)
	site.HandleAdmin("POST /admin/people/erase", erasePerson)
	site.HandlePersonal("GET /account/erase", showOwnAccount)
	site.HandleSessionEnding("POST /account/erase", web.AnyScope, eraseOwnAccount, isOwnAccountGone)
	return site.AddTemplates(Templates)
}
