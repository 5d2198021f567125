package links

import (
	"net/http"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

const (
	tagsPath     = "/tags"
	tagsPageSize = 100
)

type tagsPage struct {
	web.Layout
	Tags  []*kurzv1.Tag
	Pager web.Pager
}

func showTags(r *web.Request) error {
	p := &tagsPage{Layout: web.Layout{Title: "Tags", Section: "links"}}
	req := &kurzv1.ListTagsRequest{PageSize: tagsPageSize, PageToken: r.Query("page")}
	for began := r.Site.Now(); ; {
		reply, err := r.API.Links.ListTags(r.Ctx, req)
		if err != nil {
			return err
		}
		p.Tags, req.PageToken = reply.GetTags(), reply.GetNextPageToken()
		if len(p.Tags) > 0 || req.GetPageToken() == "" || r.Site.Now().Sub(began) >= searchTime {
			break
		}
	}
	p.Pager = r.Pager(tagsPath, req.GetPageToken())
	return r.Render(http.StatusOK, "tags", p)
}
