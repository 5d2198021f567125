package balancer

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestPickPrefersHealthyRegionsAndThenReadyOnes(t *testing.T) {
	targets := []Target{{Region: "a", Addr: "a1"}, {Region: "a", Addr: "a2"}, {Region: "b", Addr: "b1"}, {Region: "c", Addr: "c1"}}
	for name, c := range map[string]struct {
		states            []state
		picked, unhealthy string
	}{
		"all is well":                   {[]state{healthy, healthy, healthy, healthy}, "a1 a2", ""},
		"an instance is down":           {[]state{down, healthy, healthy, healthy}, "a2", ""},
		"one instance alone says so":    {[]state{ready, healthy, healthy, healthy}, "a1 a2", ""},
		"the region is cut off":         {[]state{ready, ready, healthy, healthy}, "b1 c1", "a"},
		"all regions are unhealthy":     {[]state{ready, ready, ready, ready}, "a1 a2", "a b c"},
		"all are, and this one is lost": {[]state{down, down, ready, ready}, "b1 c1", "b c"},
		"nothing is ready":              {[]state{down, down, down, down}, "a1 a2 b1 c1", ""},
	} {
		b, seen := &Balancer{targets: targets, states: c.states}, map[string]bool{}
		for range targets {
			seen[b.Pick("a").Addr] = true
		}
		picked, unhealthy := strings.Join(slices.Sorted(maps.Keys(seen)), " "), strings.Join(b.Unhealthy(), " ")
		if picked != c.picked || unhealthy != c.unhealthy {
			t.Errorf("%s: picked %q with %q unhealthy, want %q with %q", name, picked, unhealthy, c.picked, c.unhealthy)
		}
	}
}
