package dynamo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// maxBatchWrites is the limit of BatchWriteItem.
	maxBatchWrites    = 25
	loadsInFlight     = 16
	nonEmptyPageItems = 25

	// Restored hours are stored as a single batch of a shard that no stream has. The batch is marked as
	// settled long ago, so it can be compacted at once.
	restoredShard    = "restored"
	restoredPosition = "1"
	// restoredRevision makes the restored days look like the result of one move.
	restoredRevision = 1
)

// puts holds the items to write to one table.
type puts map[key]item

func (b backups) Load(ctx context.Context, records []store.Record) error {
	links, control, counts := puts{}, puts{}, puts{}
	for _, r := range records {
		switch {
		case r.Link != nil:
			it, err := encodeLink(r.Link)
			if err != nil {
				return err
			}
			links[slotKey(r.Link.Slot())] = it
			for _, e := range termEntries(r.Link) {
				control[e.key] = e.item(r.Link.Version, b.db.now())
			}
		case r.Document != nil && isTermCollection(r.Document.Collection):
			// An earlier release dumps the term entries, which it takes for documents.
		case r.Document != nil:
			d := r.Document
			control[key{d.Collection, d.ID}] = encodeDocument(d)
		case r.Clicks != nil:
			counts.addClicks(r.Clicks)
		// An item with only its key reads as damaged.
		case r.Damage.Slot.Folded != "":
			links[slotKey(r.Damage.Slot)] = item{}
		case r.Damage.Collection != "":
			control[key{r.Damage.Collection, r.Damage.ID}] = item{}
		}
	}

	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(loadsInFlight)
	write := func(t table, items puts) {
		requests := make([]types.WriteRequest, 0, len(items))
		for k, it := range items {
			requests = append(requests, types.WriteRequest{PutRequest: &types.PutRequest{Item: t.scoped(k).with(it)}})
		}
		for batch := range slices.Chunk(requests, maxBatchWrites) {
			g.Go(func() error { return t.putBatch(ctx, batch) })
		}
	}
	write(b.db.links, links)
	write(b.db.control, control)
	write(b.db.counters, counts)
	return g.Wait()
}

func (p puts) addClicks(c *store.Clicks) {
	pk := partitionsOf(c.Subject)[0]
	if c.Subject.Group != "" {
		p[groupKey(c.Subject)] = item{attrActiveDay: number(0)}
	}
	switch c.Period {
	case store.PeriodHour:
		p[key{pk, hourSK(c.Start, restoredShard)}] = item{attrPosition: text(restoredPosition), attrParts: partsList(c.Parts)}
		p[progressKey(restoredShard)] = item{
			attrPosition: text(restoredPosition), attrCompletedAt: number(0),
			attrSettling: text(restoredPosition), attrSettlingAt: number(0),
		}
	case store.PeriodDay:
		p[key{pk, daySK(c.Start)}] = item{attrRevision: number(restoredRevision), attrSum: blob(c.Parts)}
	case store.PeriodAllDays:
		p[key{pk, summarySK}] = item{attrRevision: number(restoredRevision), attrSum: blob(c.Parts), attrDaysEnd: number(int64(c.Start))}
	case store.PeriodAllTime:
		// This total is not stored. Reads compute it from the summary and the hours.
	}
}

// putBatch writes up to maxBatchWrites items, and resends any that DynamoDB leaves unprocessed.
func (t table) putBatch(ctx context.Context, requests []types.WriteRequest) error {
	backoff := newBackoff()
	for attempt := 1; ; attempt++ {
		var out *dynamodb.BatchWriteItemOutput
		if err := t.write(ctx, func() error {
			return retryThrottled(ctx, func() (err error) {
				out, err = t.primary.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{
					RequestItems: map[string][]types.WriteRequest{t.name: requests},
				})
				return err
			})
		}); err != nil {
			return err
		}
		requests = out.UnprocessedItems[t.name]
		if len(requests) == 0 {
			return nil
		}
		if attempt == maxBulkAttempts {
			return fmt.Errorf("table %s: DynamoDB keeps leaving %d items unwritten; check it for throttling", t.name, len(requests))
		}
		if err := backoff.Wait(ctx); err != nil {
			return err
		}
	}
}

func (b backups) NonEmpty(ctx context.Context, ignored ...string) (nonEmpty store.NonEmptyStores, err error) {
	find := func(found *bool, t table, ignored []string) error {
		for it, err := range t.scan(ctx, dynamodb.ScanInput{ProjectionExpression: aws.String(attrPK), Limit: aws.Int32(nonEmptyPageItems)}) {
			if err != nil {
				return err
			}
			pk, own := strings.CutPrefix((&itemReader{item: it}).text(attrPK), t.scope)
			if own && !slices.Contains(ignored, pk) && !isTermCollection(pk) {
				*found = true
				break
			}
		}
		return nil
	}
	err = errors.Join(find(&nonEmpty.Links, b.db.links, nil), find(&nonEmpty.Control, b.db.control, ignored),
		find(&nonEmpty.State, b.db.state, ignored), find(&nonEmpty.Counters, b.db.counters, nil))
	return nonEmpty, err
}
