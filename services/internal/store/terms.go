package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// Indexer keeps up the indexes that a back end does not write together with each link.
type Indexer interface {
	// BuildIndexes indexes the links that were stored without their indexes, for example by an earlier
	// release. It runs until ctx ends, and keeps retrying when the back end fails. Several processes may run
	// it at once. Lists give the same answers before it has finished, but more slowly.
	BuildIndexes(ctx context.Context, log *slog.Logger)
}

// ErrIndexing means that a store is too large to answer without an index that is still being built.
var ErrIndexing = Unavailable("the index for this list is still being built; try again later")

// Term is something by which a workspace's links are indexed: a tag, an owner, a campaign, having imported
// clicks, or being in the bin.
// It is UTF-8 of at most 512 bytes, and never contains TermEnd or a lower byte. It is a stored format.
type Term string

const (
	// BinTerm is the term of every tombstone that is not purged.
	BinTerm Term = "b"
	// importedTerm is the term of a live link that has imported clicks, and importedBinTerm that of a tombstone.
	importedTerm    Term = "i"
	importedBinTerm Term = "j"
	// TagTerms starts the term of every tag. The terms of tags sort alphabetically.
	TagTerms Term = "t"
	// TermEnd can follow a term in a key, and keeps the terms' order.
	TermEnd = "\x01"

	maxTermText = 448
)

var escapeTerm = strings.NewReplacer("\x00", "\x02a", "\x01", "\x02b", "\x02", "\x02c")

func newTerm(kind Term, text string) Term {
	text = escapeTerm.Replace(text)
	if len(text) > maxTermText {
		text = fmt.Sprintf("%s%.16x", strings.ToValidUTF8(text[:maxTermText], ""), sha256.Sum256([]byte(text)))
	}
	return kind + Term(text)
}

// TagTerm returns the term that all spellings of a tag share.
func TagTerm(tag string) Term { return newTerm(TagTerms, shortcode.Fold(tag)) }

func ownerTerm(id string) Term { return newTerm("o", id) }

func campaignTerm(name string) Term { return newTerm("c", name) }

// Posting is one link's entry under a term.
type Posting struct {
	Term Term
	// Time orders the term's links, newest first.
	Time time.Time
	// Tag is the link's spelling of the tag, if Term is one.
	Tag string
}

// Postings returns l's entries in the index of terms, one for each term.
func Postings(l *link.Link) (postings []Posting) {
	switch {
	case l.Purged():
		return nil
	case l.Deleted() && l.Import.Clicks > 0:
		return []Posting{{Term: BinTerm, Time: l.DeletedAt}, {Term: importedBinTerm, Time: l.DeletedAt}}
	case l.Deleted():
		return []Posting{{Term: BinTerm, Time: l.DeletedAt}}
	}
	for _, tag := range l.Tags {
		term := TagTerm(tag)
		if !slices.ContainsFunc(postings, func(p Posting) bool { return p.Term == term }) {
			postings = append(postings, Posting{Term: term, Time: l.CreatedAt, Tag: tag})
		}
	}
	if l.OwnerID != "" {
		postings = append(postings, Posting{Term: ownerTerm(l.OwnerID), Time: l.CreatedAt})
	}
	if l.Campaign != "" {
		postings = append(postings, Posting{Term: campaignTerm(l.Campaign), Time: l.CreatedAt})
	}
	if l.Import.Clicks > 0 {
		postings = append(postings, Posting{Term: importedTerm, Time: l.CreatedAt})
	}
	return postings
}
