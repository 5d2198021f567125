package embedded

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
)

// beginRead enters the gate and locks the view for reading. If it returns nil, the caller must call endRead.
func (c *counters) beginRead(ctx context.Context) error {
	if err := c.gate.enter(ctx); err != nil {
		return err
	}
	c.view.RLock()
	err := c.replayErr
	if err != nil {
		c.endRead()
	}
	return err
}

func (c *counters) endRead() {
	c.view.RUnlock()
	c.gate.leave()
}

func (c *counters) Read(ctx context.Context, subject store.Subject, q clickstats.Query) (*clickstats.Report, error) {
	if err := c.beginRead(ctx); err != nil {
		return nil, err
	}
	defer c.endRead()

	b := clickstats.NewBuilder(q)
	sources := []source{{subject, b}}
	if domain, ok := subject.Group.Domain(); ok {
		sources = append(sources, source{store.Subject{Workspace: subject.Workspace}, b.OnlyDomain(domain)})
	}
	if err := c.collect(q, sources...); err != nil {
		return nil, err
	}
	return b.Report()
}

// ReadLinks locks the view for one link at a time, so that a long list does not hold up counting.
func (c *counters) ReadLinks(ctx context.Context, refs []link.Ref, q clickstats.ListQuery) (clickstats.ListReport, error) {
	b := clickstats.NewListBuilder(q, len(refs))
	for i, ref := range refs {
		if err := c.beginRead(ctx); err != nil {
			return clickstats.ListReport{}, err
		}
		err := c.collect(q.Query, source{store.Subject{Link: ref}, b.Link(i)})
		c.endRead()
		if err != nil {
			return clickstats.ListReport{}, err
		}
	}
	return b.Report(), nil
}

// source is a subject to read, and the collector for its parts.
type source struct {
	subject store.Subject
	to      clickstats.Collector
}

// collect reads the parts that answer q. The caller has called beginRead.
func (c *counters) collect(q clickstats.Query, sources ...source) error {
	var days, hours clickstats.Span
	if q.From < q.To {
		days = clickstats.Span{From: q.From.Floor(clickstats.Day), To: q.To}
		hours = clickstats.Span{From: q.From.Floor(clickstats.Hour), To: q.To}
	}
	for _, s := range sources {
		if err := scanPeriods(c.db, dayPrefix, s.subject, days, func(start clickstats.Minute, parts clickstats.Parts) error {
			hours = clickstats.Span{From: min(hours.From, start), To: max(hours.To, start+clickstats.Day)}
			return s.to.AddPeriod(parts)
		}); err != nil {
			return err
		}
	}
	for _, s := range sources {
		err := scanPeriods(c.db, hourPrefix, s.subject, hours, func(_ clickstats.Minute, parts clickstats.Parts) error { return s.to.AddPeriod(parts) })
		if err == nil && q.AllTime {
			_, err = lookup(c.db, appendSubjectKey(nil, totalPrefix, s.subject), func(parts []byte) error { return s.to.AddTotal(parts) })
		}
		if err != nil {
			return err
		}
		if err := c.pending.eachHour(c.pending.find(s.subject), func(_ clickstats.Minute, parts clickstats.Parts) error {
			return errors.Join(s.to.AddPeriod(parts), s.to.AddTotal(parts))
		}); err != nil {
			return err
		}
	}
	return nil
}

// scanPeriods visits a subject's stored hours or days, depending on prefix, that start within span.
func scanPeriods(from pebble.Reader, prefix byte, s store.Subject, span clickstats.Span, visit func(clickstats.Minute, clickstats.Parts) error) error {
	if max(span.From, 0) >= span.To {
		return nil
	}
	lower, upper := appendPeriodKey(nil, prefix, s, span.From), appendPeriodKey(nil, prefix, s, span.To)
	return scan(from, lower, upper, func(key, parts []byte) (bool, error) {
		return true, visit(clickstats.Minute(binary.BigEndian.Uint64(key[len(key)-8:])), parts)
	})
}

func (c *counters) Totals(ctx context.Context, refs []link.Ref) ([]clickstats.Counts, error) {
	if err := c.beginRead(ctx); err != nil {
		return nil, err
	}
	defer c.endRead()

	totals := make([]clickstats.Counts, len(refs))
	for i, ref := range refs {
		subject := store.Subject{Link: ref}
		if _, err := lookup(c.db, appendSubjectKey(nil, totalPrefix, subject), func(parts []byte) (err error) {
			totals[i], err = clickstats.Parts(parts).Counts()
			return err
		}); err != nil {
			return nil, err
		}
		totals[i] = totals[i].Plus(c.pending.find(subject).counts())
	}
	return totals, nil
}
