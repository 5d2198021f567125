package dynamo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// maxTermsRead is how many of a query's terms are looked up. The others are checked on the links.
	maxTermsRead = 4

	// maxCountedEntries is how many entries a tag is counted to, and after how many a page of tags ends.
	maxCountedEntries = 100_000
	tagEntriesPerRead = 5000

	// maxUnindexedLinks is how many links a call reads in place of an index that is not built yet.
	maxUnindexedLinks = 200_000
)

// entrySource returns the n entries with the highest ranks within a range, of an index that has every link that
// a query asks for.
type entrySource func(ctx context.Context, within rankRange, n int) ([]indexEntry, error)

// sourceFor returns the narrowest source that can be used for q.
func (s links) sourceFor(ctx context.Context, q *store.ListQuery) (entrySource, error) {
	if terms := q.Terms(); len(terms) > 0 {
		switch built, err := s.backfill.isDone(ctx); {
		case err != nil:
			return nil, err
		case built:
			return s.sparsest(q.Workspace, terms[:min(len(terms), maxTermsRead)]), nil
		case q.Bin:
			return s.scanForBin(ctx, q.Workspace)
		}
	}
	return func(ctx context.Context, within rankRange, n int) ([]indexEntry, error) {
		return s.newest(ctx, byWorkspace, q.Workspace, within, n)
	}, nil
}

// sparsest returns a source that reads n entries of each term, and returns those of the rarest term. That is a term
// with fewer than n entries, or else the one whose last entry is the oldest.
func (s links) sparsest(workspace string, terms []store.Term) entrySource {
	return func(ctx context.Context, within rankRange, n int) (best []indexEntry, err error) {
		for _, term := range terms {
			entries, err := mergeNewest(ctx, termPartitions, within, n, func(partition int) *indexReader {
				prefix := string(term) + store.TermEnd
				return s.termReader(workspace, partition, prefix+within.low, prefix+within.high, false)
			})
			if err != nil || len(entries) < n {
				return entries, err
			}
			if best == nil || entries[n-1].rank < best[n-1].rank {
				best = entries
			}
		}
		return best, nil
	}
}

// termReader reads a partition's entries from one id to another, both included.
func (s links) termReader(workspace string, partition int, first, last string, ascending bool) *indexReader {
	return &indexReader{
		table: s.terms, explain: s.terms.explain,
		query: dynamodb.QueryInput{
			KeyConditionExpression:    aws.String("pk = :pk AND sk BETWEEN :first AND :last"),
			ExpressionAttributeValues: item{":pk": text(termPartition(workspace, partition)), ":first": text(first), ":last": text(last)},
			ScanIndexForward:          &ascending,
		},
		decode: func(it item) (indexEntry, error) {
			e, err := decodeTermEntry(it)
			_, rank := e.termAndRank()
			return indexEntry{key: key{e.PK, e.SK}, rank: rank, term: &e}, err
		},
	}
}

// scanForBin finds a workspace's tombstones in the whole table, since no global index has them.
func (s links) scanForBin(ctx context.Context, workspace string) (entrySource, error) {
	var (
		bin  []indexEntry
		seen int
	)
	for it, err := range s.table.scan(ctx, dynamodb.ScanInput{}) {
		if seen++; err != nil || seen > maxUnindexedLinks {
			return nil, indexingError(err)
		}
		if l, err := decodeLink(it); err == nil && l.Workspace == workspace && l.Deleted() {
			rank, _ := rankAt(l.DeletedAt, l.Slot())
			bin = append(bin, indexEntry{key: slotKey(l.Slot()), rank: rank})
		}
	}
	slices.SortFunc(bin, func(a, b indexEntry) int { return strings.Compare(b.rank, a.rank) })
	return func(_ context.Context, within rankRange, n int) (entries []indexEntry, _ error) {
		for _, e := range bin {
			if e.rank <= within.high && len(entries) < n {
				entries = append(entries, e)
			}
		}
		return entries, nil
	}, nil
}

func (s links) Tags(ctx context.Context, q store.TagQuery) (store.TagPage, error) {
	if q.Limit < 1 {
		return store.TagPage{}, fmt.Errorf("list tags: the limit is %d; it must be at least 1", q.Limit)
	}
	built, err := s.backfill.isDone(ctx)
	if err != nil {
		return store.TagPage{}, err
	}
	if built {
		return s.countTags(ctx, q, maxCountedEntries)
	}
	counter, seen := store.NewTagCounter(q), 0
	list := store.ListQuery{Workspace: q.Workspace, Limit: 1, Match: func(l *link.Link) bool {
		counter.Add(l)
		seen++
		return false
	}}
	for {
		page, err := s.List(ctx, list)
		if err != nil || seen > maxUnindexedLinks {
			return store.TagPage{}, indexingError(err)
		}
		if list.Cursor = page.Next; len(list.Cursor) == 0 {
			return counter.Page(), nil
		}
	}
}

// countTags merges the partitions in the order of their ids. It stops counting a tag at maxCounted links.
func (s links) countTags(ctx context.Context, q store.TagQuery, maxCounted int64) (page store.TagPage, err error) {
	readers := make([]*indexReader, termPartitions)
	for i := range readers {
		readers[i] = s.termReader(q.Workspace, i, q.Start(), string(rune(store.TagTerms[0]+1)), true)
	}
	var (
		current store.Term
		counted int64
	)
	for {
		e, ok, err := takeFirst(ctx, readers, tagEntriesPerRead, func(a, b *indexEntry) bool { return a.term.key.sk < b.term.key.sk })
		if !ok {
			return page, err
		}
		if term, _ := e.term.termAndRank(); term != current {
			if page.More = len(page.Tags) == q.Limit || counted >= maxCounted; page.More {
				return page, nil
			}
			current, page.Tags = term, append(page.Tags, store.Tag{})
		}
		tag := &page.Tags[len(page.Tags)-1]
		if tag.Links == maxCounted {
			tag.HasMoreLinks, page.More = true, true
			return page, nil
		}
		tag.Name = e.term.Tag
		tag.Links++
		counted++
	}
}
