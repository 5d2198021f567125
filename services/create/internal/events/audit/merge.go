package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/store"
)

const (
	// groupsPerRead is small, because one group can fill a page.
	groupsPerRead  = 8
	maxRowsPerRead = 1000
)

// entry is an event with the id of its row. For an event in a group, that is the id that its own row would
// have.
type entry struct {
	id string
	// row is set for an event that has yet to be loaded. With neither, the entry only marks how far a search has got.
	event *kurzv1.AuditEvent
	row   *store.Document
}

// merger merges the events of all a workspace's shards in order, without duplicates.
type merger struct {
	loader *loader
	keep   sieve
	// page counts the bytes that are read.
	page    *page
	readers []reader
	// after is the id of the last event returned, and since is the time of the event after which the page
	// resumes.
	after string
	since time.Time
	// waiting has the events of the rows read so far, sorted so that the next one is last.
	waiting []entry
}

// merge returns a merger of the events that follow after and that keep passes.
func merge(ctx context.Context, l *loader, p *page, after string, keep sieve, withGroups bool) (*merger, error) {
	m, groupsAfter := &merger{loader: l, keep: keep, page: p, after: after}, ""
	docs, workspace, size := l.log.docs, l.workspace, p.query.size()
	if since, _, ok := parseRowID(after); ok {
		// A group that sorts before that event may still hold events that sort after it.
		m.since, groupsAfter = since, rowID(since.Add(groupSpan), "")
	}
	for i := range shards {
		// Read 1.5 times the shard's even share, so that a second read is rare.
		m.readers = append(m.readers, reader{docs: docs, collection: collection(workspace, i), after: after, limit: size*3/2/shards + 4, more: true})
	}
	for i := 0; withGroups && i < groupShards; i++ {
		m.readers = append(m.readers, reader{docs: docs, collection: groupCollection(workspace, i), after: groupsAfter, limit: groupsPerRead + size/16, more: true, groups: true})
	}
	var reads errgroup.Group
	for i := range m.readers {
		reads.Go(func() error { return m.readers[i].fill(ctx) })
	}
	return m, reads.Wait()
}

// next returns the next position, and the event there unless that was refused. At the end of the log, id is empty.
func (m *merger) next(ctx context.Context) (id string, e *kurzv1.AuditEvent, err error) {
	for {
		last := len(m.waiting) - 1
		if r := newest(m.readers); r != nil && (last < 0 || r.rows[0].ID < m.waiting[last].id) {
			if err := m.take(ctx, r); err != nil {
				return "", nil, err
			}
			continue
		}
		if last < 0 {
			return "", nil, nil
		}
		f := m.waiting[last]
		m.waiting = m.waiting[:last]
		if f.id <= m.after {
			continue
		}
		if t, _, _ := parseRowID(f.id); m.loader.log.expired(t) {
			return "", nil, nil
		}
		m.after = f.id
		if f.row != nil {
			f.event, err = m.loader.load(ctx, *f.row, m.keep)
		}
		return f.id, f.event, err
	}
}

// take moves the events of r's first row to waiting.
func (m *merger) take(ctx context.Context, r *reader) error {
	d := r.rows[0]
	r.rows = r.rows[1:]
	m.page.scanned += len(d.Body)
	if r.groups {
		events, err := decodeGroup(d, m.since, m.keep)
		if err != nil {
			return rowError(d, err)
		}
		if m.keep != nil {
			m.waiting = append(m.waiting, entry{id: d.ID})
		}
		for _, e := range events {
			m.waiting = append(m.waiting, entry{id: rowID(e.GetTime().AsTime(), e.GetId()), event: e})
		}
	} else {
		m.waiting = append(m.waiting, entry{id: d.ID, row: &d})
	}
	slices.SortFunc(m.waiting, func(a, b entry) int { return strings.Compare(b.id, a.id) })
	return r.fill(ctx)
}

// reader reads one shard, a page at a time.
type reader struct {
	docs       store.Documents
	collection string
	after      string
	limit      int
	rows       []store.Document
	more       bool
	groups     bool
}

// fill reads the next page if rows is empty. Afterwards rows is empty only at the end of the shard.
func (r *reader) fill(ctx context.Context) error {
	if len(r.rows) > 0 || !r.more {
		return nil
	}
	page, err := r.docs.Range(ctx, r.collection, r.after, r.limit)
	if err != nil {
		return fmt.Errorf("read the audit log: %w", err)
	}
	r.rows, r.more = page.Documents, page.More
	// Whoever needs another read is searching, and may need many.
	r.limit = min(2*r.limit, maxRowsPerRead)
	if len(r.rows) > 0 {
		r.after = r.rows[len(r.rows)-1].ID
	}
	return nil
}

func newest(readers []reader) (best *reader) {
	for i := range readers {
		if r := &readers[i]; len(r.rows) > 0 && (best == nil || r.rows[0].ID < best.rows[0].ID) {
			best = r
		}
	}
	return best
}
