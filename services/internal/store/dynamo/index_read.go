package dynamo

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

// indexEntry is one item of a global index, or a term entry.
type indexEntry struct {
	// key is the link's.
	key  key
	rank string
	// term is nil for an item of a global index.
	term *storedEntry
}

// newest returns the n entries of a group that have the highest ranks within a range.
func (s links) newest(ctx context.Context, x index, group string, within rankRange, n int) ([]indexEntry, error) {
	return mergeNewest(ctx, x.partitions, within, n, func(partition int) *indexReader {
		return &indexReader{
			table: s.table, explain: func(err error) error { return s.table.explainIndex(x, err) },
			query: dynamodb.QueryInput{
				IndexName: &x.name, ScanIndexForward: aws.Bool(false),
				KeyConditionExpression:    aws.String(x.attribute + " = :part AND ranking BETWEEN :low AND :high"),
				ExpressionAttributeValues: item{":part": text(x.partition(group, partition)), ":low": text(within.low), ":high": text(within.high)},
			},
			decode: func(it item) (indexEntry, error) {
				f := itemReader{item: it}
				e := indexEntry{key: f.key(), rank: f.text(attrRank)}
				return e, f.err()
			},
		}
	})
}

// mergeNewest returns the first n entries of all partitions. open returns a partition's reader for the range.
func mergeNewest(ctx context.Context, partitions int, within rankRange, n int, open func(partition int) *indexReader) ([]indexEntry, error) {
	if within.low > within.high {
		// DynamoDB refuses such a BETWEEN.
		return nil, nil
	}
	readers := make([]*indexReader, partitions)
	for i := range readers {
		readers[i] = open(i)
	}
	var merged []indexEntry
	// Each partition holds about an equal share of a page. The margin makes a second query rare.
	for limit := min(n, n/partitions*5/4+6); len(merged) < n; limit = n - len(merged) {
		e, ok, err := takeFirst(ctx, readers, limit, func(a, b *indexEntry) bool { return a.rank > b.rank })
		if !ok {
			return merged, err
		}
		merged = append(merged, e)
	}
	return merged, nil
}

// takeFirst removes and returns the first entry of all readers, if they have one. A reader that has run out
// first reads up to limit more.
func takeFirst(ctx context.Context, readers []*indexReader, limit int, before func(a, b *indexEntry) bool) (e indexEntry, ok bool, err error) {
	if slices.ContainsFunc(readers, (*indexReader).needsFill) {
		fill := func(ctx context.Context, i int) error { return readers[i].fill(ctx, limit) }
		if err := inParallel(ctx, len(readers), len(readers), fill); err != nil {
			return e, false, err
		}
	}
	var first *indexReader
	for _, r := range readers {
		if len(r.buffered) > 0 && (first == nil || before(&r.buffered[0], &first.buffered[0])) {
			first = r
		}
	}
	if first == nil {
		return e, false, nil
	}
	e, first.buffered = first.buffered[0], first.buffered[1:]
	return e, true, nil
}

// indexReader reads one partition of an index, with eventually consistent queries.
type indexReader struct {
	table   table
	query   dynamodb.QueryInput
	decode  func(item) (indexEntry, error)
	explain func(error) error

	buffered []indexEntry
	ended    bool
}

func (r *indexReader) needsFill() bool { return len(r.buffered) == 0 && !r.ended }

// fill reads up to limit entries if none are buffered. It loops because an empty page need not be the last.
func (r *indexReader) fill(ctx context.Context, limit int) error {
	r.query.TableName, r.query.Limit = &r.table.name, aws.Int32(int32(limit))
	for r.needsFill() {
		page, err := r.table.client.Query(ctx, &r.query)
		if err != nil {
			return r.explain(err)
		}
		for _, it := range page.Items {
			e, err := r.decode(it)
			if err != nil {
				return err
			}
			r.buffered = append(r.buffered, e)
		}
		r.query.ExclusiveStartKey, r.ended = page.LastEvaluatedKey, len(page.LastEvaluatedKey) == 0
	}
	return nil
}
