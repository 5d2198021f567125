package cli

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// target is the argument of the commands that act on one link.
type target struct {
	Code   string `arg:"" help:"The link's code, or its whole short URL."`
	Domain string `env:"-" help:"The link's short domain, if not the default one."`
}

// linkOrWorkspace is the argument of the commands that report on a link or on the workspace.
type linkOrWorkspace struct {
	Code   string `arg:"" optional:"" help:"The link's code, or its whole short URL. Without it, the whole workspace."`
	Domain string `env:"-" help:"The link's short domain, if not the default one."`
}

// candidates lists the links that the argument can mean, the most likely first. It is ambiguous
// because a short URL may lack its scheme, as in `kurz list`, and an imported code may contain a
// slash. The other ways in which people paste a short URL come last.
func (t target) candidates() []target {
	all := t.literal()
	for _, pasted := range link.ParseShortURL(t.Code) {
		// A bare code is taken as typed, so that a slip can't choose another link.
		next := target{Code: pasted.Code, Domain: pasted.Host}
		if next.Domain != "" && next.Code != "" && t.Domain == "" && !slices.Contains(all, next) {
			all = append(all, next)
		}
	}
	return all
}

func (t target) literal() []target {
	if u, err := url.Parse(t.Code); err == nil && u.Host != "" {
		return []target{{Code: strings.Trim(u.Path, "/"), Domain: cmp.Or(t.Domain, u.Host)}}
	}
	host, code, _ := strings.Cut(t.Code, "/")
	if host == "" || code == "" || t.Domain != "" && !strings.EqualFold(host, t.Domain) {
		return []target{t}
	}
	return []target{{Code: strings.TrimSuffix(code, "/"), Domain: host}, t}
}

// find sets t to each candidate in turn, until f finds the link.
func (t *target) find(f func() error) error {
	var missing error
	for _, candidate := range t.candidates() {
		*t = candidate
		err := f()
		if status.Code(err) != codes.NotFound {
			return err
		}
		missing = cmp.Or(missing, err)
	}
	return missing
}

// callOn is like call, for a command that acts on a link. It calls f as find does.
func (c *connection) callOn(t *target, f func(*client.Client) error) error {
	return c.call(func(kurz *client.Client) error { return t.find(func() error { return f(kurz) }) })
}
