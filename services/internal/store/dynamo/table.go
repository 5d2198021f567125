package dynamo

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kurz-links/kurz/services/internal/store"
)

// table reads and writes the items of one DynamoDB table.
type table struct {
	// client talks to this region. primary sends the writes and consistent reads, and talks to the home
	// region if the table has one.
	client, primary *dynamodb.Client
	name            string
	// scope is the prefix of every stored partition key. Keys and items in the rest of this package omit it.
	scope string
}

func (t table) reader(c store.Consistency) *dynamodb.Client {
	if c == store.Strong {
		return t.primary
	}
	return t.client
}

func (t table) scoped(k key) key { return key{t.scope + k.pk, k.sk} }

func (t table) unscoped(it item) item {
	if pk, ok := it[attrPK].(*types.AttributeValueMemberS); ok && t.scope != "" {
		it[attrPK] = text(strings.TrimPrefix(pk.Value, t.scope))
	}
	return it
}

// condition is the condition of a write. Its values are also available to the write's update expression.
type condition struct {
	expression string
	values     item
}

var (
	ifAbsent  = condition{expression: "attribute_not_exists(pk)"}
	ifPresent = condition{expression: "attribute_exists(pk)"}
)

// get returns nil if there is no such item.
func (t table) get(ctx context.Context, k key, c store.Consistency) (item, error) {
	out, err := t.reader(c).GetItem(ctx, &dynamodb.GetItemInput{
		TableName: &t.name, Key: t.scoped(k).attributes(), ConsistentRead: aws.Bool(c == store.Strong),
	})
	if err != nil || len(out.Item) == 0 {
		return nil, t.explain(err)
	}
	return t.unscoped(out.Item), nil
}

// put stores the item under k if c holds.
func (t table) put(ctx context.Context, k key, it item, c condition) error {
	return t.write(ctx, func() error {
		_, err := t.primary.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: &t.name, Item: t.scoped(k).with(it),
			ConditionExpression: &c.expression, ExpressionAttributeValues: c.values,
			ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
		})
		return err
	})
}

// putOrGetExisting is like put, but if the condition fails it returns the existing item, or nil if there is
// none. The SDK may retry a put that succeeded, so the existing item can be the caller's own.
func (t table) putOrGetExisting(ctx context.Context, k key, it item, c condition) (stored bool, existing item, err error) {
	err = t.put(ctx, k, it, c)
	refusal, refused := errors.AsType[*types.ConditionalCheckFailedException](err)
	if !refused {
		return err == nil, nil, err
	}
	if len(refusal.Item) > 0 {
		return false, t.unscoped(refusal.Item), nil
	}
	// Not every server returns the old item.
	existing, err = t.get(ctx, k, store.Strong)
	return false, existing, err
}

func (t table) update(ctx context.Context, k key, expression string, c condition) error {
	_, err := t.updateReturning(ctx, k, expression, c, "")
	return err
}

// updateReturning is like update, but also returns attributes of the item, which costs no read units.
func (t table) updateReturning(ctx context.Context, k key, expression string, c condition, values types.ReturnValue) (it item, err error) {
	err = t.write(ctx, func() error {
		out, err := t.primary.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName: &t.name, Key: t.scoped(k).attributes(), UpdateExpression: &expression,
			ConditionExpression: &c.expression, ExpressionAttributeValues: c.values,
			ReturnValues: values,
		})
		if err == nil {
			it = t.unscoped(out.Attributes)
		}
		return err
	})
	return it, err
}

func (t table) delete(ctx context.Context, k key, c condition) error {
	return t.write(ctx, func() error {
		_, err := t.primary.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: &t.name, Key: t.scoped(k).attributes(),
			ConditionExpression: &c.expression, ExpressionAttributeValues: c.values,
		})
		return err
	})
}

// ignoreFailedCondition is for writes whose condition fails only if the work is already done.
func ignoreFailedCondition(err error) error {
	if conditionFailed(err) {
		return nil
	}
	return err
}

// between yields a partition's items from one sort key to another, both included.
func (t table) between(ctx context.Context, pk, first, last string) iter.Seq2[item, error] {
	return t.query(ctx, condition{
		"pk = :pk AND sk BETWEEN :first AND :last",
		item{":pk": text(t.scope + pk), ":first": text(first), ":last": text(last)},
	})
}

// query yields the items that match, in order, read consistently. It stops after an error.
func (t table) query(ctx context.Context, keys condition) iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		var start item
		for {
			page, err := t.primary.Query(ctx, &dynamodb.QueryInput{
				TableName: &t.name, ConsistentRead: aws.Bool(true), ExclusiveStartKey: start,
				KeyConditionExpression: &keys.expression, ExpressionAttributeValues: keys.values,
			})
			if err != nil {
				yield(nil, t.explain(err))
				return
			}
			for _, it := range page.Items {
				if !yield(t.unscoped(it), nil) {
					return
				}
			}
			start = page.LastEvaluatedKey
			if len(start) == 0 {
				return
			}
		}
	}
}
