// Package console assembles the web console, which calls the gRPC API with the signed-in user's session or key.
//
// Package web has what all pages share. Each other package below this one is a group of pages.
// To add a page, write its handler and its template in such a package, and add its route to that
// package's Register function and to testdata/routes.txt.
package console

import (
	"context"
	"errors"
	"net/http"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/account"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/admin"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/analytics"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/auditlog"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/erase"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/keys"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/links"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/members"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/misses"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/reference"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/reports"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/settings"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/signin"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/transfer"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/create/internal/frontend/gateway"
)

const (
	// FirstRunLifetime is how long the first-run link works.
	FirstRunLifetime = signin.FirstRunLifetime
	// InvitationPath is the page that accepts an invitation, whose token is in the query.
	InvitationPath = signin.InvitationPath
	// SharedReportPath is followed by the token of a shared report.
	SharedReportPath = reports.SharedPath
)

// Options is what a console needs.
type Options = web.Options

// Console is the web console.
type Console struct {
	site       *web.Site
	firstRun   signin.FirstRun
	endStreams context.CancelFunc
}

// New returns a console with all its pages.
func New(o Options) (*Console, error) {
	site, err := web.NewSite(o)
	if err != nil {
		return nil, err
	}
	streams, endStreams := context.WithCancel(context.Background())
	c := &Console{site: site, endStreams: endStreams}
	return c, errors.Join(
		signin.Register(site, &c.firstRun),
		links.Register(site),
		analytics.Register(streams, site),
		misses.Register(site),
		reports.Register(site),
		transfer.Register(site),
		settings.Register(site),
		auditlog.Register(site),
		keys.Register(site),
		members.Register(site),
		account.Register(site),
		admin.Register(site),
		erase.Register(site),
		reference.Register(site),
	)
}

// Handler returns the console's HTTP handler, which counts forms against the memory budget of
// bodies. Call it once.
func (c *Console) Handler(bodies *gateway.Bodies) http.Handler { return c.site.Handler(bodies) }

// HasRoute reports whether the console has a route for r.
func (c *Console) HasRoute(r *http.Request) bool { return c.site.HasRoute(r) }

// FirstRunLink returns the path of a link that signs one browser in with key. It replaces any earlier link.
func (c *Console) FirstRunLink(key string) string { return c.firstRun.Issue(key, c.site.Now()) }

// EndStreams ends the live feeds, which a stopping HTTP server would otherwise wait for.
func (c *Console) EndStreams() { c.endStreams() }
