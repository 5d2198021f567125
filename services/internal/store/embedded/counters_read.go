package embedded

import (
	"cmp"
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

// countersView reads the keys and the pending clicks as they are at one instant.
type countersView struct {
	db      pebble.Reader
	pending *pendingClicks
	// it serves every scan, because opening an iterator costs more than a short scan does.
	it *pebble.Iterator
}

func (c *counters) withView(ctx context.Context, use func(*countersView) error) error {
	if err := c.beginRead(ctx); err != nil {
		return err
	}
	defer c.endRead()
	it, err := c.db.NewIter(nil)
	if err != nil {
		return readError(err)
	}
	err = use(&countersView{db: c.db, pending: c.pending, it: it})
	return cmp.Or(err, readError(it.Close()))
}

func (c *counters) Read(ctx context.Context, subject store.Subject, q clickstats.Query) (*clickstats.Report, error) {
	b := clickstats.NewBuilder(q)
	sources := []source{{subject, b}}
	if domain, ok := subject.Group.Domain(); ok {
		sources = append(sources, source{store.Subject{Workspace: subject.Workspace}, b.OnlyDomain(domain)})
	}
	if err := c.withView(ctx, func(v *countersView) error { return v.collect(q, sources...) }); err != nil {
		return nil, err
	}
	return b.Report()
}

// source is a subject to read, and the collector for its parts.
type source struct {
	subject store.Subject
	to      clickstats.Collector
}

// collect reads the parts that answer q.
func (v *countersView) collect(q clickstats.Query, sources ...source) error {
	err := v.collectStored(q, sources...)
	for _, s := range sources {
		if err == nil {
			err = v.collectPending(s)
		}
	}
	return err
}

// collectStored reads the hours of every day that any of the sources has, even those outside q's span.
func (v *countersView) collectStored(q clickstats.Query, sources ...source) error {
	var days, hours clickstats.Span
	if q.From < q.To {
		days = clickstats.Span{From: q.From.Floor(clickstats.Day), To: q.To}
		hours = clickstats.Span{From: q.From.Floor(clickstats.Hour), To: q.To}
	}
	for _, s := range sources {
		if err := v.scanPeriods(dayPrefix, s.subject, days, func(start clickstats.Minute, parts clickstats.Parts) error {
			hours = clickstats.Span{From: min(hours.From, start), To: max(hours.To, start+clickstats.Day)}
			return s.to.AddPeriod(parts)
		}); err != nil {
			return err
		}
	}
	for _, s := range sources {
		err := v.scanPeriods(hourPrefix, s.subject, hours, func(_ clickstats.Minute, parts clickstats.Parts) error { return s.to.AddPeriod(parts) })
		if err == nil && q.AllTime {
			err = v.readTotal(s.subject, s.to.AddTotal)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *countersView) collectPending(s source) error {
	return v.pending.eachHour(v.pending.find(s.subject), func(_ clickstats.Minute, parts clickstats.Parts) error {
		return errors.Join(s.to.AddPeriod(parts), s.to.AddTotal(parts))
	})
}

// readTotal calls use with a subject's stored total, if it has one.
func (v *countersView) readTotal(s store.Subject, use func(clickstats.Parts) error) error {
	key := appendSubjectKey(nil, totalPrefix, s)
	v.it.SetBounds(key, append(key[:len(key):len(key)], 0))
	if v.it.SeekPrefixGE(key) {
		if parts, err := v.it.ValueAndErr(); err == nil {
			return use(parts)
		}
	} else if v.it.Error() == nil {
		return nil
	}
	// lookup can tell whether a damaged block may have held the key.
	_, err := lookup(v.db, key, func(parts []byte) error { return use(parts) })
	return err
}

type periodVisitor func(start clickstats.Minute, parts clickstats.Parts) error

// scanPeriods visits a subject's stored hours or days, depending on prefix, that start within span.
func (v *countersView) scanPeriods(prefix byte, s store.Subject, span clickstats.Span, visit periodVisitor) error {
	if max(span.From, 0) >= span.To {
		return nil
	}
	v.it.SetBounds(appendPeriodKey(nil, prefix, s, span.From), appendPeriodKey(nil, prefix, s, span.To))
	for ok := v.it.First(); ok; ok = v.it.Next() {
		parts, err := v.it.ValueAndErr()
		if err != nil {
			return readError(err)
		}
		key := v.it.Key()
		if err := visit(clickstats.Minute(binary.BigEndian.Uint64(key[len(key)-8:])), parts); err != nil {
			return err
		}
	}
	return readError(v.it.Error())
}

// scanPeriods is countersView.scanPeriods for a caller that has no view.
func scanPeriods(from pebble.Reader, prefix byte, s store.Subject, span clickstats.Span, visit periodVisitor) error {
	it, err := from.NewIter(nil)
	if err != nil {
		return readError(err)
	}
	err = (&countersView{it: it}).scanPeriods(prefix, s, span, visit)
	return cmp.Or(err, readError(it.Close()))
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
