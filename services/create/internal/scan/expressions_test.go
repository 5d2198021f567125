package scan

import (
	"slices"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/pkg/destination"
)

func expressionsOf(t *testing.T, input string) []string {
	t.Helper()
	url, err := destination.Normalize(input)
	if err != nil {
		t.Fatalf("%s: %v", input, err)
	}
	return expressions(url)
}

func TestExpressionsJoinParentHostsAndDirectories(t *testing.T) {
	for input, want := range map[string]struct{ hosts, paths string }{
		"http://a.b.com/1/2.html?param=1": {"a.b.com b.com", "/ /1/ /1/2.html /1/2.html?param=1"},
		"http://a.b.c.d.e.f.com/1.html":   {"a.b.c.d.e.f.com f.com e.f.com d.e.f.com c.d.e.f.com", "/ /1.html"},
		"http://1.2.3.4/1/":               {"1.2.3.4", "/ /1/"},
		"http://example.co.uk/1":          {"example.co.uk", "/ /1"},
		"https://x.duckdns.org/":          {"x.duckdns.org duckdns.org", "/"},
		"https://b.example/1/2/3/4/5/":    {"b.example", "/ /1/ /1/2/ /1/2/3/ /1/2/3/4/5/"},
		"http://localhost:8080/?":         {"localhost", "/ /?"},
	} {
		var all []string
		for host := range strings.FieldsSeq(want.hosts) {
			for path := range strings.FieldsSeq(want.paths) {
				all = append(all, host+path)
			}
		}
		if got := expressionsOf(t, input); !slices.Equal(got, all) {
			t.Errorf("%s has %q, want %q", input, got, all)
		}
	}
}

func TestNoSpellingHidesAURL(t *testing.T) {
	for input, want := range map[string]string{
		"http://host.example/%25%32%35":            "host.example/%25",
		"http://host.example/%2525252525252525":    "host.example/%25",
		"http://host.example/%%%25%32%35asd%%":     "host.example/%25%25%25asd%25%25",
		"http://host.example/%257Ea%2521b":         "host.example/~a!b",
		"http://host.example/a%23b#c":              "host.example/a%23b",
		"http://host.example/Ü b%0a":               "host.example/%C3%9C%20b%0A",
		"http://host.example//a/%252e%252e/b//?//": "host.example/b/?//",
		"http://host.example/a/b/%252e%252e":       "host.example/a/",
		"http://host.example/q?r?s":                "host.example/q?r?s",
		"http://WWW..Host.example...:81/":          "www.host.example/",
		"http://bücher.example/":                   "xn--bcher-kva.example/",
		"http://3279880203/blah":                   "195.127.0.11/blah",
		"http://[2001:0db8:0000::1]:8080/":         "[2001:db8::1]/",
		"http://[::ffff:1.2.3.4]/":                 "1.2.3.4/",
		"http://[64:ff9b::1.2.3.4]/":               "1.2.3.4/",
	} {
		if got := expressionsOf(t, input); !slices.Contains(got, want) {
			t.Errorf("%s has %q, without %s", input, got, want)
		}
	}
}
