// Package web has what the console's pages share: routing, sessions, rendering, forms, errors and times.
package web

import (
	"context"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/create/internal/frontend/basepath"
	"github.com/kurz-links/kurz/services/create/internal/frontend/gateway"
	"github.com/kurz-links/kurz/services/create/internal/reports"
	"github.com/kurz-links/kurz/services/create/internal/sso"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/ratelimit"
	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/gen/peerv1"
	"github.com/kurz-links/kurz/services/internal/model/useragent"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// changeTimeout is longer than the deadlines that the services set for the calls that forms make.
	changeTimeout = time.Minute
	// StoreTimeout limits a call that goes to the store directly instead of through a service.
	StoreTimeout = 8 * time.Second
	// PageSize is how many rows a list shows at once.
	PageSize = 25
	// WorkspaceParameter can be in the query of any page, and switches to the workspace with that id.
	WorkspaceParameter = "workspace"
	// AnyScope marks a route that every key may use.
	AnyScope auth.Scope = ""
)

// Options is what a site needs.
type Options struct {
	// API answers every public gRPC call.
	API grpc.ClientConnInterface
	// Control stores the cookie secret and the signed-out sessions. It is not read until a request needs it.
	Control store.Documents
	// ChooseLinks finds the links of a tag, a domain or a list of codes, as the stats do. It authorizes nothing.
	ChooseLinks func(context.Context, *peerv1.ChooseLinksRequest) (*peerv1.ChooseLinksResponse, error)
	// SumImportedClicks adds up the imported clicks of a workspace, a campaign or a domain. It authorizes nothing either.
	SumImportedClicks func(context.Context, *peerv1.SumImportedClicksRequest) (*peerv1.SumImportedClicksResponse, error)
	// Accounts signs people in. That has no API, because its callers have no key yet.
	Accounts *accounts.Service
	// Reports opens shared reports, whose readers have no key either.
	Reports *reports.Service
	// Passwords, Provider and AuthHeader are the ways in which people can sign in. Each is zero if it is off.
	Passwords  bool
	Provider   *sso.Provider
	AuthHeader string
	// Limiter keeps strangers from flooding Provider, which might then shut kurz out.
	Limiter *ratelimit.Limiter
	// URL is --console-url, and zero if that is not set. Pages leave its path out of their URLs; see package basepath.
	URL flags.SiteURL
	// Others answers requests that match no route, except for a browser's, which get a 404 page.
	Others http.Handler
	// Proxies are the addresses whose X-Forwarded-For header and AuthHeader are trusted.
	Proxies []netip.Prefix
	Log     *slog.Logger
	Now     func() time.Time
}

// Clients has a client for each public service.
type Clients struct {
	Links    kurzv1.LinkServiceClient
	Stats    kurzv1.AnalyticsServiceClient
	Clicks   kurzv1.ClickServiceClient
	Reports  kurzv1.ReportServiceClient
	Control  kurzv1.ControlServiceClient
	Members  kurzv1.MemberServiceClient
	Events   kurzv1.EventServiceClient
	Transfer kurzv1.TransferServiceClient
}

// A Handler answers a request. If it returns an error it must have written nothing, and the site
// shows an error page.
type Handler func(*Request) error

// Site routes requests to pages. Add all routes and templates before it serves.
type Site struct {
	Options
	// AskToSignIn answers a request that needs a session and has none.
	AskToSignIn Handler

	clients     Clients
	mux         *http.ServeMux
	routes      []string
	origins     http.CrossOriginProtection
	bodies      *gateway.Bodies
	cachedRoot  atomic.Pointer[secrets.Root]
	hasAccounts atomic.Bool
	agents      *useragent.Classifier
	signOuts    store.Collection[struct{}]
	assets      assets
	pages       map[string]*template.Template
	// addBasePath puts the path of URL before the root-relative URLs of a page.
	addBasePath *strings.Replacer
}

// NewSite returns a site that has only its static files and its error page.
func NewSite(o Options) (*Site, error) {
	assets, err := loadAssets()
	if err != nil {
		return nil, err
	}
	s := &Site{
		Options: o,
		clients: Clients{
			Links: kurzv1.NewLinkServiceClient(o.API), Stats: kurzv1.NewAnalyticsServiceClient(o.API),
			Clicks: kurzv1.NewClickServiceClient(o.API), Control: kurzv1.NewControlServiceClient(o.API),
			Events: kurzv1.NewEventServiceClient(o.API), Transfer: kurzv1.NewTransferServiceClient(o.API),
			Members: kurzv1.NewMemberServiceClient(o.API), Reports: kurzv1.NewReportServiceClient(o.API),
		},
		mux:      http.NewServeMux(),
		agents:   useragent.New(),
		signOuts: store.NewCollection[struct{}](o.Control, "console-sign-outs"),
		assets:   assets,
		pages:    map[string]*template.Template{},

		addBasePath: basepath.Path(o.URL.Path).HTML(),
	}
	// A browser that does not send Sec-Fetch-Site is judged by Origin and Host, and a proxy may change Host.
	if origin := o.URL.Origin.URL; origin != "" {
		if err := s.origins.AddTrustedOrigin(origin); err != nil {
			return nil, err
		}
	}
	s.route("GET /assets/{name}", assets.serve)
	s.HandleRedirect("GET /favicon.ico", assets.url("icon.svg"))
	return s, s.AddTemplates(sharedTemplates)
}

func (s *Site) route(pattern string, handle http.HandlerFunc) {
	s.routes = append(s.routes, pattern)
	s.mux.Handle(pattern, handle)
}

// Routes returns the patterns of all routes, sorted.
func (s *Site) Routes() []string { return slices.Sorted(slices.Values(s.routes)) }

// HasRoute reports whether the site has a route for req.
func (s *Site) HasRoute(req *http.Request) bool {
	_, pattern := s.mux.Handler(req)
	return pattern != ""
}

// HandleRedirect adds a route that redirects to target.
func (s *Site) HandleRedirect(pattern, target string) {
	s.route(pattern, http.RedirectHandler(target, http.StatusFound).ServeHTTP)
}

// HandlePublic adds a route that needs no session.
func (s *Site) HandlePublic(pattern string, handle Handler) {
	s.route(pattern, func(w http.ResponseWriter, req *http.Request) {
		r := s.newRequest(w, req)
		defer func() { r.releaseForm() }()
		if s.origins.Check(req) != nil {
			r.showError(errForged)
		} else if err := handle(r); err != nil {
			r.showError(err)
		}
	})
}

// Handle adds a route that needs a session. For a POST it reads the form and checks its CSRF token.
// Checking scope here only gives a clearer error: the services authorize every call themselves.
func (s *Site) Handle(pattern string, scope auth.Scope, handle Handler) {
	s.HandlePublic(pattern, signedIn(scope, (*Request).readFormToken, handle))
}

// HandlePersonal is Handle for a page about the signed-in person's own account, which no key may use.
func (s *Site) HandlePersonal(pattern string, handle Handler) {
	s.Handle(pattern, AnyScope, func(r *Request) error {
		if err := r.RequirePerson(); err != nil {
			return err
		}
		return handle(r)
	})
}

// HandleAdmin is Handle for a page of the server's admin.
func (s *Site) HandleAdmin(pattern string, handle Handler) {
	s.Handle(pattern, AnyScope, func(r *Request) error {
		if !r.Caller.GetAdmin() {
			return Errorf(http.StatusForbidden, "This page is for the server's admin.")
		}
		return handle(r)
	})
}

// HandleUpload is Handle for a multipart form, which the handler reads from Request.BeginUpload.
func (s *Site) HandleUpload(pattern string, scope auth.Scope, handle Handler) {
	s.HandlePublic(pattern, signedIn(scope, (*Request).readUploadToken, handle))
}

// HandleSessionEnding is Handle for a form that can end its own session, so that the second request
// of a double click arrives signed out. If isDone reports that the change has been made, that
// request succeeds too. Its body is not read.
func (s *Site) HandleSessionEnding(pattern string, scope auth.Scope, handle Handler, isDone func(*Request) bool) {
	handle = signedIn(scope, (*Request).readFormToken, handle)
	s.HandlePublic(pattern, func(r *Request) error {
		err := handle(r)
		if errors.Is(err, ErrSignedOut) && isDone(r) {
			r.ClearCookie(sessionCookie)
			return r.Redirect("/")
		}
		return err
	})
}

func signedIn(scope auth.Scope, readToken func(*Request) (string, error), handle Handler) Handler {
	return func(r *Request) error {
		if err := r.Authenticate(); err != nil {
			return err
		}
		isPost, workspace := r.HTTP.Method == http.MethodPost, r.Query(WorkspaceParameter)
		if isPost {
			token, err := readToken(r)
			if err != nil {
				return err
			}
			if workspace, err = r.checkFormToken(token); err != nil {
				return err
			}
		}
		if err := r.switchTo(workspace); err != nil {
			return err
		}
		if scope != AnyScope && !r.May(scope) {
			return r.MissingScope(scope)
		}
		if isPost && r.upload == nil {
			// A double click cancels its first request, whose change must not stop halfway.
			var cancel context.CancelFunc
			r.Ctx, cancel = context.WithTimeout(context.WithoutCancel(r.Ctx), changeTimeout)
			defer cancel()
		}
		return handle(r)
	}
}

// Handler returns the site's HTTP handler, which reads forms through bodies. Call it once.
func (s *Site) Handler(bodies *gateway.Bodies) http.Handler {
	s.bodies = bodies
	return http.HandlerFunc(s.serve)
}

func (s *Site) serve(w http.ResponseWriter, req *http.Request) {
	_, pattern := s.mux.Handler(req)
	if pattern == "" && !strings.Contains(req.Header.Get("Accept"), "text/html") {
		s.Others.ServeHTTP(w, req)
		return
	}
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	h.Set("X-Robots-Tag", "noindex")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	if pattern != "" {
		s.mux.ServeHTTP(w, req)
		return
	}
	r := s.newRequest(w, req)
	_ = r.Authenticate() // A session only adds the menu to this page.
	r.showError(Errorf(http.StatusNotFound, "There is no such page."))
}
