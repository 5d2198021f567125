package cli

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

// selection holds the arguments of the commands that act on one link or on many.
type selection struct {
	Links  []string   `arg:"" optional:"" name:"link" help:"Codes or whole short URLs. - reads them from standard input, one a line."`
	Domain string     `env:"-" help:"The links' short domain, if not the default one."`
	Where  linkFilter `embed:"" prefix:"where-" group:"Instead of naming links"`
}

// chosen is one link of a selection.
type chosen struct {
	// name is the argument, or the short URL of a link that a filter found.
	name string
	// candidates are the links that name can still mean. The first is tried next.
	candidates []target
}

// check refuses a selection that is missing or unclear.
func (s *selection) check() error {
	isBlank := func(text string) bool { return strings.TrimSpace(text) == "" }
	switch filtered := s.Where.given(); {
	case filtered && len(s.Links) > 0:
		return usagef("name the links, or choose them with the --where flags, but not both")
	case !filtered && len(s.Links) == 0:
		return usagef("name a link by its code or short URL, or choose links with a flag such as --where-tag")
	case filtered && s.Domain != "":
		return usagef("--domain applies to the links that you name; use --where-domain to narrow a filter")
	case slices.ContainsFunc(s.Where.texts(), isBlank):
		// A script's unset variable must not choose every link.
		return usagef("a --where flag is empty")
	default:
		return nil
	}
}

// single returns the link if the selection is one argument.
func (s *selection) single() (*target, bool) {
	if len(s.Links) != 1 || s.readsInput() {
		return nil, false
	}
	return &target{Code: s.Links[0], Domain: s.Domain}, true
}

func (s *selection) readsInput() bool { return slices.Contains(s.Links, "-") }

// resolve returns all the links before any is changed, because a change can move a link within a list.
func (s *selection) resolve(ctx context.Context, kurz *client.Client, in inWorkspace) ([]chosen, error) {
	if s.Where.given() {
		return s.Where.matches(ctx, kurz, in)
	}
	var links []chosen
	for _, argument := range s.Links {
		names := []string{argument}
		if argument == "-" {
			var err error
			if names, err = readNames(); err != nil {
				return nil, err
			}
		}
		for _, name := range names {
			if !utf8.ValidString(name) {
				return nil, usagef("%.80q is not UTF-8", name)
			}
			links = append(links, chosen{name: name, candidates: target{Code: name, Domain: s.Domain}.candidates()})
		}
	}
	return links, nil
}

func readNames() (names []string, err error) {
	content, err := readInput("-")
	for line := range strings.Lines(content) {
		if name := strings.TrimSpace(line); name != "" {
			names = append(names, name)
		}
	}
	return names, err
}

func (f *linkFilter) matches(ctx context.Context, kurz *client.Client, in inWorkspace) (links []chosen, err error) {
	request, err := f.request(ctx, kurz, in)
	if err != nil {
		return nil, err
	}
	bar := newProgress("links found")
	defer bar.clear()
	for l, err := range pages(func(token string) ([]*kurzv1.Link, string, error) {
		request.PageToken = token
		page, err := withinRate(func() (*kurzv1.ListLinksResponse, error) { return kurz.ListLinks(ctx, request) })
		return page.GetLinks(), page.GetNextPageToken(), err
	}) {
		if err != nil {
			return nil, err
		}
		links = append(links, chosen{name: l.GetShortUrl(), candidates: []target{{Code: l.GetCode(), Domain: l.GetDomain()}}})
		bar.count(len(links))
	}
	return links, nil
}

// stillMatching returns those of the earlier matches that match now.
func (f *linkFilter) stillMatching(ctx context.Context, kurz *client.Client, in inWorkspace, earlier []chosen) ([]chosen, error) {
	agreed := map[string]bool{}
	for _, l := range earlier {
		agreed[l.name] = true
	}
	now, err := f.matches(ctx, kurz, in)
	return slices.DeleteFunc(now, func(l chosen) bool { return !agreed[l.name] }), err
}
