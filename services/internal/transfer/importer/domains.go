package importer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/store/domains"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

// maxCachedHosts bounds the memory for a file with very many source domains.
const maxCachedHosts = 10_000

// domainMapping holds the short domains that the user chose for the source domains.
type domainMapping struct {
	byHost map[string]string
	others string
	// targets lists every chosen domain once.
	targets []string
	// The last normalised host is cached, because files have long runs of one domain.
	lastGiven, lastHost string
}

func newDomainMapping(o Options) (*domainMapping, error) {
	m := &domainMapping{byHost: map[string]string{}, others: o.Domain}
	for from, to := range o.Domains {
		host, err := domains.NormalizeHost(from)
		if err != nil {
			return nil, fmt.Errorf("the source domain %q %w", from, err)
		}
		m.byHost[host] = strings.TrimSpace(to)
	}
	targets := append(slices.Collect(maps.Values(m.byHost)), m.others)
	slices.Sort(targets)
	m.targets = slices.DeleteFunc(slices.Compact(targets), func(host string) bool { return host == "" })
	return m, nil
}

// apply returns the domain to ask for in place of given. It also returns given as a normalised
// host name, which is empty if given is not a valid one.
func (m *domainMapping) apply(given string) (target, sourceHost string) {
	if given != m.lastGiven {
		m.lastGiven = given
		m.lastHost, _ = domains.NormalizeHost(given)
	}
	if to, ok := m.byHost[m.lastHost]; ok {
		return to, m.lastHost
	}
	return cmp.Or(m.others, given), m.lastHost
}

// sendOrPostpone sends the rows that stay on their domain, and postpones those that move to another.
func (r *importRun) sendOrPostpone(ctx context.Context, batch []linkfile.Row) error {
	r.rowsRead += len(batch)
	staying := batch[:0]
	for _, row := range batch {
		if row.Err == nil && r.options.File.Update {
			if err := r.checkRepeat(&row); err != nil {
				return err
			}
		}
		if row.Err != nil {
			staying = append(staying, row)
			continue
		}
		moves, err := r.assignDomain(ctx, row)
		if err != nil {
			return err
		}
		if !moves {
			staying = append(staying, row)
		} else if err := r.postponed.add(row); err != nil {
			return fmt.Errorf("keep the rows that move to another domain in a temporary file: %w", err)
		}
	}
	return r.send(ctx, staying)
}

// assignDomain applies the user's mapping to row, and reports whether its link will end up on
// another domain than the one that the file names.
func (r *importRun) assignDomain(ctx context.Context, row linkfile.Row) (moves bool, err error) {
	given := row.Link.GetDomain()
	target, sourceHost := r.mapping.apply(given)
	row.Link.Domain = target
	if given == "" {
		return false, nil
	}
	// The default domain, which is empty, differs from every host.
	if targetHost, _ := domains.NormalizeHost(target); sourceHost == "" || targetHost != sourceHost {
		return true, nil
	}
	usable, err := r.isUsable(ctx, sourceHost)
	return !usable, err
}

// isUsable reports whether host is the default domain or one that the workspace has registered.
// It asks the server with a row that has no destination. The server refuses that row, but still
// says whether it would have been moved.
func (r *importRun) isUsable(ctx context.Context, host string) (bool, error) {
	if usable, known := r.usableHosts[host]; known {
		return usable, nil
	}
	req := r.newRequest()
	req.Links = []*kurzv1.PortableLink{{Domain: host}}
	results, err := r.call(ctx, req)
	if err != nil {
		return false, err
	}
	if len(r.usableHosts) == maxCachedHosts {
		clear(r.usableHosts)
	}
	r.usableHosts[host] = !results[0].GetMoved()
	return r.usableHosts[host], nil
}
