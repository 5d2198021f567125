package create

import (
	"context"
	"net/http"
	"time"

	"github.com/kurz-links/kurz/services/create/internal/frontend/basepath"
	"github.com/kurz-links/kurz/services/create/internal/frontend/compat"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console"
	"github.com/kurz-links/kurz/services/create/internal/frontend/gateway"
	"github.com/kurz-links/kurz/services/create/internal/sso"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/process"
)

// SignInLifetime is how long the first-run link works.
const SignInLifetime = console.FirstRunLifetime

// ConsoleURL returns --console-url, or else the address on which the console listens.
func (s *Service) ConsoleURL() string {
	if given := s.config.ConsoleURL.String(); given != "" {
		return given
	}
	if listening := s.listening.Load(); listening != nil {
		return *listening
	}
	return "http://" + string(s.config.APIAddr)
}

// API is the running HTTP server of the APIs and the console.
type API struct {
	Port *process.HTTPPort
	// FirstRunPath follows ConsoleURL in a link that signs one browser in with ServeAPI's firstKey. It is
	// empty if that key was.
	FirstRunPath string
}

// ServeAPI serves the REST API, the APIs compatible with other shorteners, and the console on --api-addr. All
// three are clients of the gRPC server, which must answer every public call. Unless calls is nil, it
// answers gRPC on the connections that the port adopts from the edge.
func (s *Service) ServeAPI(firstKey string, calls *rpc.Public) (api API, err error) {
	p, config, self := s.process, s.config, s.self
	bodies := gateway.NewBodies(self, self.Budget)
	rest, err := gateway.New(self, bodies, config.TrustedProxies, p.Log)
	if err != nil {
		return API{}, err
	}
	options := console.Options{
		API: self, Control: s.control, Others: rest, URL: config.ConsoleURL, Proxies: config.TrustedProxies, Log: p.Log, Now: time.Now,
		Accounts: s.accounts, Reports: s.reports, Passwords: config.SignIn.Passwords, AuthHeader: config.SignIn.AuthHeader, Limiter: s.self.Rates,
		ChooseLinks: s.peer.ChooseLinks, SumImportedClicks: s.imported.SumImportedClicks,
	}
	if config.SignIn.Provider.Issuer != "" {
		options.Provider = sso.New(config.SignIn.Provider)
	}
	pages, err := console.New(options)
	if err != nil {
		return API{}, err
	}
	if firstKey != "" {
		api.FirstRunPath = pages.FirstRunLink(firstKey)
	}
	others := http.NewServeMux()
	compat.Register(others, self, bodies)
	base := config.ConsoleURL.Path
	routes := router{rest: rest, description: describeUnder(base, rest), compatible: others, console: pages.Handler(bodies), isPage: pages.HasRoute}
	handler := basepath.Path(base).Handler(routes, routes.isRoute)
	if calls != nil {
		handler = behindEdge(config.ConsoleURL.Origin, handler, calls)
	}
	if api.Port, err = p.OpenHTTPPort("api-addr", config.APIAddr, handler); err != nil {
		return API{}, err
	}
	if calls != nil {
		calls.Start()
	}
	s.listening.Store(new("http://" + process.Dialable(p.Address("api-addr"))))
	p.OnStop(func(context.Context) error {
		pages.EndStreams()
		return nil
	})
	return api, nil
}
