package archive

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
)

// Domains says which domain a host in a file stands for. Rows have the host that the default domain had when they
// were written, and --base-url may have changed since.
type Domains struct {
	defaultHost string
	// registered is set for a file that does not record its default host. Domains are never deleted, so a
	// host that is not registered can only have been the default one.
	registered map[string]bool
}

// Of returns the domain as a link.Ref has it.
func (d Domains) Of(host string) string {
	if host == d.defaultHost || d.registered != nil && !d.registered[host] {
		return ""
	}
	return host
}

// registeredFor is how long the list of registered domains is used, so that one query asks for it once.
const registeredFor = 5 * time.Second

type registeredDomains struct {
	sync.Mutex

	names  map[string]bool
	readAt time.Time
}

func (a *Archive) domainsOf(ctx context.Context, f *clickfile.File) (Domains, error) {
	if f.DefaultHost != "" {
		return Domains{defaultHost: f.DefaultHost}, nil
	}
	d := Domains{defaultHost: a.opts.DefaultHost}
	if !slices.ContainsFunc(f.Groups, func(g clickfile.Group) bool { return !g.IsAll(clickfile.Domain, d.defaultHost) }) {
		return d, nil
	}
	a.registered.Lock()
	defer a.registered.Unlock()
	if a.registered.names == nil || time.Since(a.registered.readAt) > registeredFor {
		names, err := a.opts.RegisteredDomains(ctx)
		if err != nil {
			return d, fmt.Errorf("ask create for the domains: %w", err)
		}
		a.registered.names, a.registered.readAt = map[string]bool{}, time.Now()
		for _, name := range names {
			a.registered.names[name] = true
		}
	}
	d.registered = a.registered.names
	return d, nil
}
