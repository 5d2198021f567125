package store

import (
	"slices"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// ListQuery asks for one page of links. A link must meet all its conditions, and an empty one is always met.
//
// Every back end has an index for Bin, Tags, Owner, Campaign and ImportedClicks, and reads no link outside the range
// of creation times. It may have to scan for the other conditions. A page then ends early once the back end has
// scanned as many links as it allows for one call.
type ListQuery struct {
	Workspace string
	// Limit is between 1 and 1,000.
	Limit int
	// Cursor is the Next of the previous page, or empty. It is untrusted input: List returns ErrBadCursor if
	// it is malformed, and no cursor gives access to another workspace.
	Cursor []byte

	// Bin asks for the tombstones that are not purged, instead of the live links. The last deleted comes first.
	// The bin is scanned for all other conditions except ImportedClicks.
	Bin bool
	// CreatedFrom (inclusive) and CreatedTo (exclusive) limit CreatedAt.
	CreatedFrom, CreatedTo time.Time
	// Tags match in any letter case.
	Tags  []string
	Owner string
	// Campaign must be spelt exactly.
	Campaign string
	// ImportedClicks asks for the links that were imported with clicks.
	ImportedClicks bool
	// Domain is the domain's stored name, which is empty for the default domain.
	Domain *string
	// Words come from link.SearchWords, and must all occur in the link's SearchText.
	Words []string
	Trait link.Trait
	// Match is asked last, about the links that meet the other conditions.
	Match func(*link.Link) bool
}

// Page holds up to Limit links. A page that is short, or even empty, can still have a Next.
type Page struct {
	Links []link.Link
	// Next is the cursor of the next page, at most 4 KiB long. It is empty on the last page.
	Next []byte
}

// Filtered reports whether q has a condition other than its workspace and its creation times.
func (q *ListQuery) Filtered() bool {
	return len(q.Terms()) > 0 || q.Domain != nil || len(q.Words) > 0 || q.Trait != "" || q.Match != nil
}

// Terms returns the terms under which every link that q asks for is indexed.
func (q *ListQuery) Terms() (terms []Term) {
	switch {
	case q.Bin && q.ImportedClicks:
		return []Term{importedBinTerm}
	case q.Bin:
		return []Term{BinTerm}
	case q.ImportedClicks:
		terms = append(terms, importedTerm)
	}
	for _, tag := range q.Tags {
		terms = append(terms, TagTerm(tag))
	}
	if q.Owner != "" {
		terms = append(terms, ownerTerm(q.Owner))
	}
	if q.Campaign != "" {
		terms = append(terms, campaignTerm(q.Campaign))
	}
	return terms
}

// Selector returns a test for all of q's conditions. A back end applies it to each link that it has read, so
// an index only has to narrow the search, and may name too many links.
func (q *ListQuery) Selector() func(*link.Link) bool {
	tags := make([]Term, len(q.Tags))
	for i, tag := range q.Tags {
		tags[i] = TagTerm(tag)
	}
	return func(l *link.Link) bool {
		switch {
		case l.Workspace != q.Workspace, l.Deleted() != q.Bin, l.Purged(),
			!q.CreatedFrom.IsZero() && l.CreatedAt.Before(q.CreatedFrom),
			!q.CreatedTo.IsZero() && !l.CreatedAt.Before(q.CreatedTo),
			q.Owner != "" && l.OwnerID != q.Owner,
			q.Campaign != "" && l.Campaign != q.Campaign,
			q.ImportedClicks && l.Import.Clicks == 0,
			q.Domain != nil && l.Domain != *q.Domain,
			q.Trait != "" && !slices.Contains(l.Traits(), q.Trait):
			return false
		default:
			return hasTags(l, tags) && hasWords(l, q.Words) && (q.Match == nil || q.Match(l))
		}
	}
}

func hasTags(l *link.Link, wanted []Term) bool {
	if len(wanted) == 0 {
		return true
	}
	own := make([]Term, len(l.Tags))
	for i, tag := range l.Tags {
		own[i] = TagTerm(tag)
	}
	return !slices.ContainsFunc(wanted, func(tag Term) bool { return !slices.Contains(own, tag) })
}

func hasWords(l *link.Link, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := l.SearchText()
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
