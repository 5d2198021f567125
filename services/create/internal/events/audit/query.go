package audit

import (
	"bytes"
	"context"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

const (
	defaultPageSize = 50
	maxPageSize     = 1000
	// maxPageBytes keeps a reply, with its token, under 3 MiB.
	maxPageBytes = 3<<20 - 1024
	// eventOverhead is the most bytes that a reply adds to each event.
	eventOverhead = 8

	// These are the numbers of fields of AuditEvent, of AuditState's link, and of Link's code.
	idField     = 1
	typeField   = 2
	actorField  = 4
	beforeField = 6
	afterField  = 7
	linkField   = 1
	codeField   = 1
)

// Query asks for a page of a workspace's events. Only Workspace is required.
type Query struct {
	Workspace string
	// Type and Actor each narrow the events. Actor is asked about every event that is searched.
	Type  string
	Actor func(id string) (bool, error)
	// Complete adds what is not stored to each event of the page.
	Complete  func(context.Context, *kurzv1.AuditEvent) error
	PageSize  int
	PageToken string
}

func (q *Query) size() int {
	if q.PageSize <= 0 {
		return defaultPageSize
	}
	return min(q.PageSize, maxPageSize)
}

func (q *Query) matches(eventType, actor string) (bool, error) {
	if q.Type != "" && eventType != q.Type {
		return false, nil
	}
	if q.Actor == nil {
		return true, nil
	}
	return q.Actor(actor)
}

// sieve decides about an event in protobuf, which takes a fraction of the time of decoding it. A nil sieve lets
// all events pass.
type sieve func(event []byte) (bool, error)

func (s sieve) passes(event []byte) (bool, error) {
	if s == nil {
		return true, nil
	}
	return s(event)
}

func (q *Query) sieve() sieve {
	if q.Type == "" && q.Actor == nil {
		return nil
	}
	return func(event []byte) (bool, error) {
		return q.matches(stringField(event, typeField), stringField(event, actorField))
	}
}

// sieveForCode passes all events of the links with that code, and very few others.
func sieveForCode(code string) sieve {
	field := protowire.AppendString(protowire.AppendTag(nil, codeField, protowire.BytesType), code)
	return func(event []byte) (bool, error) { return bytes.Contains(event, field), nil }
}

// stringField returns a field of a message in protobuf, or "" if it has none.
func stringField(message []byte, wanted protowire.Number) string {
	for number, record := range records(message) {
		if number == wanted {
			value, _ := protowire.ConsumeString(record[protowire.SizeTag(number):])
			return value
		}
	}
	return ""
}

// searchLimit bounds the work of one call. A call that reaches it returns the events so far, and a token.
type searchLimit struct {
	time time.Duration
	// bytes counts the rows that a scan has read.
	bytes int
}

var defaultSearchLimit = searchLimit{time: 3 * time.Second, bytes: 128 << 20}

// page collects the events of one reply.
type page struct {
	query  *Query
	events []*kurzv1.AuditEvent
	bytes  int

	limit   searchLimit
	began   time.Time
	scanned int
}

func (l *Log) newPage(q *Query) *page { return &page{query: q, limit: l.limit, began: time.Now()} }

// add reports false if the page has no room for e.
func (p *page) add(ctx context.Context, e *kurzv1.AuditEvent) (bool, error) {
	if len(p.events) == p.query.size() {
		return false, nil
	}
	if p.query.Complete != nil {
		if err := p.query.Complete(ctx, e); err != nil {
			return false, err
		}
	}
	if p.bytes += proto.Size(e) + eventOverhead; p.bytes > maxPageBytes {
		return false, nil
	}
	p.events = append(p.events, e)
	return true, nil
}

func (p *page) limitReached() bool {
	return p.scanned >= p.limit.bytes || time.Since(p.began) >= p.limit.time
}

func (p *page) reply(token string) *kurzv1.ListAuditEventsResponse {
	return &kurzv1.ListAuditEventsResponse{Events: p.events, NextPageToken: token}
}
