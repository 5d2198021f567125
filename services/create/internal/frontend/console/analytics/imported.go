package analytics

import (
	"context"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
)

// importedTimeout is short, because only a hint depends on the answer.
const importedTimeout = 250 * time.Millisecond

// mentionImported lets the page say that all time has imported clicks. For a workspace, a campaign or a domain, the API
// gives them only with the stats of all time, and somebody who has just migrated starts on the last 30 days.
func mentionImported(r *web.Request, v View, stats *kurzv1.Stats) {
	l := v.Links
	if v.Period.IsAllTime() || v.Filters.Any() || l.Code != "" || l.Tag != "" || len(l.Codes) > 0 {
		return
	}
	ctx, cancel := context.WithTimeout(r.Ctx, importedTimeout)
	defer cancel()
	req := &peerv1.SumImportedClicksRequest{Workspace: r.Caller.GetWorkspaceId()}
	switch {
	case l.Campaign != "":
		req.Group = &peerv1.SumImportedClicksRequest_Campaign{Campaign: l.Campaign}
	case l.Domain != "":
		found, err := r.Site.ChooseLinks(ctx, &peerv1.ChooseLinksRequest{Workspace: req.GetWorkspace(), Domain: l.Domain})
		if err != nil {
			return
		}
		req.Group = &peerv1.SumImportedClicksRequest_Domain{Domain: found.GetDomain()}
	}
	if sum, err := r.Site.SumImportedClicks(ctx, req); err == nil {
		stats.ImportedClicks = sum.GetClicks()
	}
}
