package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/e2e/cmd/bench/internal/load"
	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

const (
	connections = 64
	// trustLoopback makes kurz take each visitor's address and country from the request's headers.
	trustLoopback = "KURZ_TRUSTED_PROXIES=127.0.0.0/8"
)

// server is a running kurz edge or nginx.
type server struct {
	ports []int
	pid   int
	// edge is nil for nginx.
	edge *rig.Process
	// clickMetric names the metric that counts the clicks that the process has finished handling.
	clickMetric string

	// received counts the redirects that were clicks.
	received int64
	// last is the latest run. charged is how much of the process's CPU time has been charged to
	// runs.
	last    *measurement
	charged time.Duration
}

func portOf(address string) int { return int(netip.MustParseAddrPort(address).Port()) }

func edgeServer(p *rig.Process, clickMetric string) *server {
	return &server{ports: []int{portOf(p.Addrs.Edge)}, pid: p.PID(), edge: p, clickMetric: clickMetric}
}

// warm requests each link once with HEAD, which does not count as a click.
func (s *server) warm(ctx context.Context, links load.Links) error {
	_, err := load.Run(ctx, load.Job{Ports: s.ports, Links: links, Order: load.Once, Head: true, Connections: 16})
	return err
}

// settle waits until the server has done the work that its redirects left behind.
func (s *server) settle(ctx context.Context) error {
	if s.clickMetric == "" {
		return nil
	}
	var handled float64
	err := await(ctx, time.Minute, func() (ok bool, err error) {
		if err := awaitQuiet(ctx, s.pid, 100*time.Millisecond); err != nil {
			return false, err
		}
		handled, err = s.edge.Metric(ctx, s.clickMetric)
		return int64(handled) >= s.received, err
	})
	if err != nil || int64(handled) != s.received {
		return errors.Join(fmt.Errorf("%s is %.0f after %d redirects", s.clickMetric, handled, s.received), err)
	}
	return nil
}

// charge adds the CPU time used since it was last called to the latest run.
func (s *server) charge() error {
	now, err := cpuTime(s.pid)
	if s.last != nil {
		s.last.cpu += now - s.charged
	}
	s.charged = now
	return err
}

// hits returns how many look-ups a tier has answered.
func (s *server) hits(ctx context.Context, tier string) (float64, error) {
	if s.edge == nil {
		return 0, nil
	}
	return s.edge.Metric(ctx, "kurz_cache_lookups_total", rig.Label{Name: "tier", Value: tier}, rig.Label{Name: "result", Value: "hit"})
}

// single is a running `kurz serve`.
type single struct {
	*server
	api     *client.Client
	dataDir string
	// ready is how long its start took.
	ready time.Duration
}

// startSingle runs `program serve` on the cores that this process has.
func (b *bench) startSingle(ctx context.Context, program, dataDir string) (*single, error) {
	start := time.Now()
	p, err := rig.StartProcess(ctx, rig.Spec{
		Name: "kurz", Program: program, Args: []string{"serve"}, Dir: b.dir,
		Env: []string{"KURZ_DATA_DIR=" + dataDir, "KURZ_ARCHIVE=on", trustLoopback, fmt.Sprintf("KURZ_CACHE_SIZE=%dMiB", cacheMiB)},
	})
	if err != nil {
		return nil, err
	}
	b.atEnd(p.Close)
	s := &single{server: edgeServer(p, "kurz_clicks_counted_total"), dataDir: dataDir, ready: time.Since(start)}
	key, err := auth.ReadKeyFile(dataDir)
	if err != nil {
		return nil, err
	}
	if s.api, err = client.New(p.Addrs.GRPC, client.Options{Key: key}); err != nil {
		return nil, err
	}
	b.atEnd(s.api.Close)
	return s, nil
}

// stop ends the server as an operator would.
func (s *single) stop(ctx context.Context) error {
	code, err := s.edge.Stop(ctx)
	if err == nil && code != 0 {
		err = fmt.Errorf("kurz ended with exit code %d\n%s", code, s.edge.Log())
	}
	return err
}

func (s *single) checkClicks(ctx context.Context) error { return checkClicks(ctx, s.api, s.received) }
