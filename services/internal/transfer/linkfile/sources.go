package linkfile

import (
	"slices"
	"strings"
)

// source is the program that wrote a file. Headers are matched by their meaning for every source, so
// a source describes only what its headers do not say.
type source struct {
	name string
	// signs are sets of folded headers. A file that has all headers of one set comes from this source.
	signs []string
	// headers has the folded headers that mean something else here than in other files. "" ignores a column.
	headers map[string]Field
	// note goes into the report.
	note string
	// tagSeparator, if set, is the only character that separates tags.
	tagSeparator string
	// rootCode is the code that the source gives to the redirect of a bare domain.
	rootCode string
	// defaultStatus, if set, is the redirect status of rows that have none.
	defaultStatus int32

	// own marks kurz's own export, whose values are taken exactly as they are.
	own bool
	// golink ignores the case of a code, forwards queries, and has templates for destinations.
	golink bool
	// rules means that a code may also be written as a URL without a scheme, or as a pattern. In a
	// shortener's export, "node.js/docs" is simply a code.
	rules bool
	// archivedLinksWork means that archiving or hiding a link only takes it out of the source's lists.
	archivedLinksWork bool
	// handWritten files often lack the empty cells at the end of a row. With optionalCells, the format allows that.
	handWritten, optionalCells bool
}

var ownSource = source{name: "kurz", own: true, signs: []string{"code url customalias"}}

var sources = []source{
	ownSource,
	{name: "Kutt", signs: []string{"address target"}, headers: map[string]Field{"address": fieldCode}},
	{
		name: "golink", golink: true, signs: []string{"short long lastedit", "short long owner", "short long created"},
		note: "golink ignores hyphens in a name and appends further path segments to the destination; kurz does neither.",
	},
	{name: "Rebrandly", signs: []string{"slashtag"}},
	{
		name: "Bitly", archivedLinksWork: true, headers: map[string]Field{"archived": "", "hidden": "", "isarchived": ""},
		signs: []string{"bitlink", "custombitlink", "custombitlinks", "link customlink", "link engagements", "link longurl archived"},
		note:  "Links that are hidden or archived in Bitly still redirect there, so they are imported enabled.",
	},
	{name: "Shlink", tagSeparator: "|", signs: []string{"createdat domain shortcode shorturl longurl visits"}},
	{name: "Shlink", signs: []string{"shorturl longurl visits", "shortcode longurl tags domain", "shortcode longurl datecreated", "shortcode originalurl datecreated"}},
	{name: "Dub", tagSeparator: ",", rootCode: "_root", signs: []string{"shortlink destinationurl clicks", "shortlink destinationurl createdat", "shortlink key url"}},
	// A secret key protects one of Polr's links as a password does.
	{name: "Polr", signs: []string{"shorturl longurl secretkey"}, headers: map[string]Field{"shorturl": fieldCode, "secretkey": fieldHash}},
	{name: "YOURLS", signs: []string{"keyword url timestamp", "shorturl url timestamp ip"}},
	{
		name: "WordPress Redirection", rules: true, defaultStatus: 301, signs: []string{"source target regex"},
		headers: map[string]Field{"source": fieldCode, "code": fieldRedirectStatus, "type": fieldCondition, "match": fieldCondition},
	},
	{
		name: "WordPress Redirection", rules: true, defaultStatus: 301, signs: []string{"url actioncode actiontype"},
		headers: map[string]Field{"url": fieldCode, "actioncode": fieldRedirectStatus, "actiontype": fieldCondition, "matchtype": fieldCondition},
	},
	{
		name: "Cloudflare Bulk Redirects", rules: true, optionalCells: true, defaultStatus: 301,
		signs:   []string{"sourceurl targeturl statuscode", "sourceurl targeturl preservequerystring", "source target preservequerystring"},
		headers: map[string]Field{"sourceurl": fieldShortURL, "source": fieldShortURL},
		note:    "Each link redirects only its exact source URL. Cloudflare's options for subdomains and subpaths are not imported.",
	},
	{
		name: "Netlify", rules: true, defaultStatus: 301, signs: []string{"from to status conditions"},
		headers: map[string]Field{"from": fieldShortURL, "conditions": fieldCondition},
	},
	{
		name: "Vercel", rules: true, signs: []string{"source destination permanent", "source destination has", "source destination missing"},
		headers: map[string]Field{"permanent": fieldPermanent, "has": fieldCondition, "missing": fieldCondition},
	},
	{name: "YOURLS", rules: true, signs: []string{"source target hits"}, headers: map[string]Field{"source": fieldCode}},
	{name: "a list of redirects", rules: true, handWritten: true, signs: []string{"source target"}, headers: map[string]Field{"source": fieldCode}},
	{name: "Short.io", signs: []string{"originalurl path"}},
}

func sourceOf(t *table) source {
	names := make([]string, len(t.header))
	for i, header := range t.header {
		names[i] = nameOf(header)
	}
	for _, s := range sources {
		if s.golink && !t.isJSON || s.own && !t.holdsFlags(slices.Index(names, "customalias")) {
			continue // A spreadsheet can have these headers too.
		}
		for _, sign := range s.signs {
			if !slices.ContainsFunc(strings.Fields(sign), func(name string) bool { return !slices.Contains(names, name) }) {
				return s
			}
		}
	}
	switch named := count(t.header, func(header *string) bool { return *header != "" }); {
	case named == 1 && (t.headerless || t.isJSON || len(names) == 1):
		return source{name: "a list of URLs"}
	case t.isJSON:
		return source{name: "a list of links", rules: true}
	}
	return source{name: "a spreadsheet", rules: true, handWritten: true}
}
