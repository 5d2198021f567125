package erase

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/store"
)

const peoplePath = "/admin/people"

var errNoAccount = web.Errorf(http.StatusNotFound, "There is no such account. It may have been erased.")

type accountPage struct {
	web.Layout
	ID, Name, Email string
	// Own means that the account is the user's.
	Own, SingleSignOn bool
	Typed             string
	Error             web.FormError
}

// ToType is what the user must type. Not every identity provider gives an address.
func (p *accountPage) ToType() string { return cmp.Or(p.Email, p.Name) }

func newAccountPage(r *web.Request, id string) (*accountPage, error) {
	ctx, cancel := context.WithTimeout(r.Ctx, web.StoreTimeout)
	defer cancel()
	a, err := r.Site.Accounts.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, errNoAccount
	}
	return &accountPage{ID: id, Name: a.Name, Email: a.Email, SingleSignOn: a.External, Typed: r.Trimmed(confirmField)}, err
}

func (p *accountPage) render(r *web.Request) error {
	p.Layout = web.Layout{Title: "Erase an account", Section: "admin"}
	if p.Own {
		p.Layout = web.Layout{Title: "Erase your account", Section: "account"}
	}
	return r.Render(p.Error.HTTPStatus(), "erase-account", p)
}

// erase erases the account if the form confirms that, and otherwise sets Error.
func (p *accountPage) erase(r *web.Request) (erased bool) {
	if !strings.EqualFold(p.Typed, p.ToType()) {
		p.Error = web.Invalid(confirmField, "That does not match, so nothing was erased.")
		return false
	}
	// NotFound means that the first request of a double click came before.
	if _, err := r.API.Members.DeleteUser(r.Ctx, &kurzv1.DeleteUserRequest{UserId: p.ID}); err != nil && status.Code(err) != codes.NotFound {
		p.Error = web.FormErrorOf(err)
		return false
	}
	return true
}

func showPerson(r *web.Request) error {
	if r.RequirePerson() == nil && r.Query("id") == r.Caller.GetUserId() {
		return r.Redirect("/account/erase")
	}
	p, err := newAccountPage(r, r.Query("id"))
	if err != nil {
		return err
	}
	return p.render(r)
}

// erasePerson leaves the name out of its notice, which would otherwise carry it on in a cookie.
func erasePerson(r *web.Request) error {
	p, err := newAccountPage(r, r.Query("id"))
	switch {
	case errors.Is(err, errNoAccount):
		return r.RedirectWithNotice(peoplePath, web.Notice{Text: "That account no longer exists"})
	case err != nil:
		return err
	case !p.erase(r):
		return p.render(r)
	default:
		return r.RedirectWithNotice(peoplePath, web.Notice{Text: "Erased the account"})
	}
}

func ownAccountPage(r *web.Request) (*accountPage, error) {
	if err := r.RequirePerson(); err != nil {
		return nil, err
	}
	p, err := newAccountPage(r, r.Caller.GetUserId())
	if errors.Is(err, errNoAccount) {
		return nil, web.ErrSignedOut // An instance may accept a session for a few seconds after it has ended.
	}
	if err == nil {
		p.Own = true
	}
	return p, err
}

func showOwnAccount(r *web.Request) error {
	p, err := ownAccountPage(r)
	if err != nil {
		return err
	}
	return p.render(r)
}

func eraseOwnAccount(r *web.Request) error {
	p, err := ownAccountPage(r)
	if err != nil {
		return err
	}
	if !p.erase(r) {
		return p.render(r)
	}
	r.ClearSessionCookie()
	return r.Render(http.StatusOK, "erased-account", &web.Layout{Title: "Your account is erased", Bare: true})
}

// isOwnAccountGone reports whether the request repeats one that erased the account that its query names.
func isOwnAccountGone(r *web.Request) bool {
	if !r.HasSession() || !accounts.IsUserID(r.Query("id")) {
		return false
	}
	_, err := newAccountPage(r, r.Query("id"))
	return errors.Is(err, errNoAccount)
}
