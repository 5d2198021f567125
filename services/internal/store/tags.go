package store

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// TagQuery asks for one page of a workspace's tags.
type TagQuery struct {
	Workspace string
	// After is the last tag of the previous page, in any spelling, or empty.
	After string
	// Limit is at least 1.
	Limit int
}

// Start returns a string that sorts before the terms of the tags that q asks for, and after those of all
// earlier tags. That holds even when TermEnd and more follow each term.
func (q TagQuery) Start() string {
	if q.After == "" {
		return string(TagTerms)
	}
	return string(TagTerm(q.After)) + "\x02"
}

// TagPage holds up to Limit tags, in the order of their terms.
type TagPage struct {
	Tags []Tag
	// More means that more tags may follow. It is never set on an empty page.
	More bool
}

// Tag is a tag that is in use.
type Tag struct {
	// Name is spelt as in the newest link that has the tag.
	Name  string
	Links int64
	// HasMoreLinks means that the back end stopped counting at its limit.
	HasMoreLinks bool
}

// TagCounter answers a TagQuery from the links themselves, for a back end whose index is not built yet.
type TagCounter struct {
	query  TagQuery
	start  Term
	counts map[Term]*tagCount
}

type tagCount struct {
	Tag
	newest time.Time
}

// NewTagCounter returns a counter that has seen no links.
func NewTagCounter(q TagQuery) *TagCounter {
	return &TagCounter{query: q, start: Term(q.Start()), counts: map[Term]*tagCount{}}
}

// Add counts l's tags, if it is a link of the query's workspace.
func (c *TagCounter) Add(l *link.Link) {
	if l.Workspace != c.query.Workspace {
		return
	}
	for _, p := range Postings(l) {
		if !strings.HasPrefix(string(p.Term), string(TagTerms)) || p.Term < c.start {
			continue
		}
		count := c.counts[p.Term]
		if count == nil {
			count = &tagCount{}
			c.counts[p.Term] = count
		}
		if count.Links == 0 || p.Time.After(count.newest) {
			count.Name, count.newest = p.Tag, p.Time
		}
		count.Links++
	}
}

// Page returns the answer, once every link has been added.
func (c *TagCounter) Page() TagPage {
	terms := slices.Sorted(maps.Keys(c.counts))
	page := TagPage{More: len(terms) > c.query.Limit}
	for _, term := range terms[:min(len(terms), c.query.Limit)] {
		page.Tags = append(page.Tags, c.counts[term].Tag)
	}
	return page
}
