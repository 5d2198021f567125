package teams

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/e2e/internal/rig"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
	"github.com/kurz-links/kurz/services/internal/testenv/standintest"
)

const (
	ownHost = "sho.example"
	baseURL = "https://" + ownHost

	// promptly is the limit for what must reach every instance within seconds. It leaves room for
	// a busy machine, yet ends before an edge's revalidation (20 s) would hide a fault.
	promptly = 12 * time.Second
)

// shape is a kind of deployment. The first test to need its shared one starts it.
type shape struct {
	name  string
	start func(ctx context.Context, o rig.SplitOptions) (*rig.Deployment, error)

	once   sync.Once
	shared *kurz
	err    error
}

var shapes = []*shape{
	{name: "single", start: func(ctx context.Context, o rig.SplitOptions) (*rig.Deployment, error) {
		return rig.StartSingle(ctx, rig.SingleOptions{BaseURL: o.BaseURL, Args: o.Args, Env: o.Env})
	}},
	{name: "split", start: rig.StartSplit},
}

// kurz is a deployment, with clients that spread their calls over its instances.
type kurz struct {
	*rig.Deployment
	admin api
	edge  *rigtest.Edge
	// surroundings is nil for a test's own deployment.
	*dependencies
}

func clientsOf(d *rig.Deployment) *kurz {
	return &kurz{Deployment: d, admin: newAPI(d.AdminKey, d.REST()...), edge: rigtest.NewEdge(d.Edges()...)}
}

func (k *kurz) split() bool { return k.Dynamo != nil }

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them can run than there are cores. The command line still wins.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	code := m.Run()
	for _, s := range shapes {
		if k := s.shared; k != nil {
			if err := errors.Join(k.Stop(context.Background()), k.secretsInLogs(), k.Close(), k.dismantle()); err != nil {
				fmt.Fprintf(os.Stderr, "FAIL: the %s deployment: %v\n", s.name, err)
				code = 1
			}
		}
	}
	os.Exit(code)
}

func (s *shape) startShared(ctx context.Context) (*kurz, error) {
	around, err := newDependencies()
	if err != nil {
		return nil, err
	}
	d, err := s.start(ctx, rig.SplitOptions{BaseURL: baseURL, Args: around.args(), Analytics: rig.Service{Args: []string{"--archive", around.archive()}}})
	if err != nil {
		return nil, errors.Join(err, around.dismantle())
	}
	k := clientsOf(d)
	k.dependencies = around
	return k, nil
}

func onEachShape(t *testing.T, test func(*testing.T, *shape)) {
	t.Parallel()
	for _, s := range shapes {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// onBoth runs test against each shared deployment, beside other tests.
func onBoth(t *testing.T, test func(*testing.T, *kurz)) {
	onEachShape(t, func(t *testing.T, s *shape) { test(t, s.sharedBy(t)) })
}

// sharedBy returns the shape's shared deployment.
func (s *shape) sharedBy(t *testing.T) *kurz {
	s.once.Do(func() { s.shared, s.err = s.startShared(t.Context()) })
	standintest.Check(t, s.err)
	rigtest.LogOnFailure(t, s.shared.Processes()...)
	return s.shared
}

// onOwn gives test a deployment of each shape to itself, with no separate analytics, and one edge unless o says otherwise.
func onOwn(t *testing.T, o rig.SplitOptions, test func(*testing.T, *kurz)) {
	o.BaseURL, o.Analytics = baseURL, rig.Service{Instances: 1, Stopped: true}
	o.Redirect.Instances = max(o.Redirect.Instances, 1)
	onEachShape(t, func(t *testing.T, s *shape) {
		d, err := s.start(t.Context(), o)
		standintest.Check(t, err)
		t.Cleanup(func() { rigtest.Check(t, d.Close()) })
		rigtest.LogOnFailure(t, d.Processes()...)
		test(t, clientsOf(d))
	})
}

// unique keeps tests that share a deployment out of each other's way.
// It counts, because random letters could spell a word that an alias may not hold.
func unique(prefix string) string { return fmt.Sprintf("%s-%06d", prefix, serial.Add(1)) }

var serial atomic.Int64

func newURL() string { return "https://example.com/" + unique("page") }

func newHost() string { return unique("go") + ".example" }
