package web

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/clientip"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
)

const (
	// workspaceCookie holds the workspace that the browser last switched to. It grants nothing.
	workspaceCookie   = "kurz_workspace"
	workspaceLifetime = 365 * 24 * time.Hour
	maxWorkspaceBytes = 64
)

// Authenticate sets Caller and Ctx from the session, or from the proxy's header. It checks them on every
// request, so that revoking a key or removing a member ends their sessions.
func (r *Request) Authenticate() error {
	named := len(r.proxyNames()) > 0
	s, err := r.readSession()
	// The proxy decides who the person is. A key still works behind it, because the admin key is the way back in.
	if err == nil && (!named || !s.Person) {
		err = r.resume(s)
	} else if err == nil {
		err = ErrSignedOut
	}
	if named && errors.Is(err, ErrSignedOut) {
		return r.authenticateByProxy()
	}
	return err
}

// resume enters the workspace that the browser last used, or the user's own if they can't use that one.
func (r *Request) resume(s session) error {
	if last, err := r.HTTP.Cookie(workspaceCookie); err == nil {
		if err := r.enter(s, last.Value); status.Code(err) != codes.NotFound {
			return err
		}
		r.ClearCookie(workspaceCookie)
	}
	return r.enter(s, "")
}

func (r *Request) enter(s session, workspace string) error {
	if len(workspace) > maxWorkspaceBytes || workspace != ValidText(workspace) {
		return rpc.NoSuchWorkspace(ValidText(workspace))
	}
	ctx := rpc.InWorkspace(WithKey(r.HTTP.Context(), s.Key), workspace)
	caller, err := r.API.Control.GetCaller(ctx, &kurzv1.GetCallerRequest{})
	if status.Code(err) == codes.Unauthenticated {
		return ErrSignedOut
	}
	if err != nil {
		return err
	}
	if workspace == "" && s.Person {
		// A person's first workspace can change, and all calls for one page must act in the same.
		ctx = rpc.InWorkspace(ctx, caller.GetWorkspaceId())
	}
	r.Ctx, r.session, r.Caller = ctx, s, caller
	return nil
}

// switchTo makes this request and the browser's later ones act in a workspace. An empty id changes nothing.
func (r *Request) switchTo(workspace string) error {
	if workspace == "" || workspace == r.Caller.GetWorkspaceId() {
		return nil
	}
	err := r.enter(r.session, workspace)
	if status.Code(err) == codes.NotFound {
		return Errorf(http.StatusNotFound, "That workspace does not exist, or you are not a member of it.")
	}
	if err == nil {
		r.RememberWorkspace(workspace)
	}
	return err
}

// Visit makes only this request act in a workspace. An empty id changes nothing.
func (r *Request) Visit(workspace string) error {
	if workspace == "" || workspace == r.Caller.GetWorkspaceId() {
		return nil
	}
	return r.enter(r.session, workspace)
}

// RememberWorkspace makes the browser's later requests act in a workspace, if its user may.
func (r *Request) RememberWorkspace(id string) {
	r.setCookie(workspaceCookie, id, int(workspaceLifetime.Seconds()))
}

func (r *Request) peer() netip.Addr {
	peer, _ := netip.ParseAddrPort(r.HTTP.RemoteAddr)
	return peer.Addr()
}

// Client describes where the request comes from.
func (r *Request) Client() accounts.Client {
	c := accounts.Client{Address: clientip.Client(r.peer(), r.HTTP.Header.Values("X-Forwarded-For"), r.Site.Proxies)}
	if agent := r.Site.agents.Describe(r.HTTP.UserAgent()); agent.Browser != "" && agent.System != "" {
		c.Browser = agent.Browser + " on " + DisplayName(agent.System)
	}
	return c
}

// proxyNames returns the values of --auth-header, if the request came straight from a trusted proxy.
func (r *Request) proxyNames() []string {
	if r.Site.AuthHeader == "" || !clientip.Trusts(r.Site.Proxies, r.peer()) {
		return nil
	}
	if names := r.HTTP.Header.Values(r.Site.AuthHeader); len(names) != 1 || names[0] != "" {
		return names
	}
	return nil
}

func (r *Request) authenticateByProxy() error {
	names := r.proxyNames()
	email, err := accounts.NormalizeEmail(names[0])
	// A second value means that the proxy passed on one that the client sent.
	if err != nil || len(names) > 1 {
		return Errorf(http.StatusBadRequest, "The proxy must send exactly one e-mail address in the header %s.", r.Site.AuthHeader)
	}
	ctx, cancel := context.WithTimeout(r.HTTP.Context(), StoreTimeout)
	defer cancel()
	root, err := r.Site.root(ctx)
	if err != nil {
		return err
	}
	s := proxySession(root, email)
	if err := r.resume(s); !errors.Is(err, ErrSignedOut) {
		return err
	}
	err = r.Site.Accounts.SignInByProxy(ctx, root, email, r.Client())
	if errors.Is(err, accounts.ErrNoAccess) {
		return NoAccess(email)
	}
	if err != nil {
		return err
	}
	// The check may share another request's lookup that began before the session did. The next one can't.
	if err := r.resume(s); !errors.Is(err, ErrSignedOut) {
		return err
	}
	return r.resume(s)
}

func proxySession(root secrets.Root, email string) session {
	secret := accounts.ProxySecret(root, email)
	return session{
		ID: accounts.SessionID(auth.HashKey(secret)), Key: secret, CSRF: fmt.Sprintf("%.16x", sha256.Sum256([]byte("csrf "+secret))),
		Person: true, byProxy: true,
	}
}

// NoAccess returns the error for somebody who has been recognised under this name, but belongs nowhere.
func NoAccess(name string) error {
	return Errorf(http.StatusForbidden, "You signed in as %s, who is not a member of any workspace. Ask an admin for an invitation.", name)
}
