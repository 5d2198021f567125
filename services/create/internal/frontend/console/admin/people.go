package admin

import (
	"net/http"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

type peoplePage struct {
	web.Layout
	People []*kurzv1.User
	Pager  web.Pager
}

func showPeople(r *web.Request) error {
	reply, err := r.API.Members.ListUsers(r.Ctx, &kurzv1.ListUsersRequest{PageSize: pageSize, PageToken: r.Query("page")})
	if err != nil {
		return err
	}
	return r.Render(http.StatusOK, "admin-people", &peoplePage{layout("People"), reply.GetUsers(), r.Pager("/admin/people", reply.GetNextPageToken())})
}

func setAdmin(admin bool) web.Handler {
	return func(r *web.Request) error {
		u, err := r.API.Members.UpdateUser(r.Ctx, &kurzv1.UpdateUserRequest{UserId: r.Query("id"), Admin: &admin})
		if err != nil {
			return err
		}
		text := u.GetName() + " is no longer a server admin."
		if u.GetAdmin() {
			text = u.GetName() + " is a server admin."
		}
		return r.RedirectWithNotice(r.Posted("back"), web.Notice{Text: text})
	}
}
