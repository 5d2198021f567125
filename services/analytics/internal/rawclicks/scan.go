package rawclicks

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
	"github.com/kurz-links/kurz/services/internal/base/panics"
	"github.com/kurz-links/kurz/services/internal/model/click"
	"github.com/kurz-links/kurz/services/internal/model/clickstats"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// tasksAtATime is how many reads of files one query has in flight.
const tasksAtATime = 8

// columnOf has the column of each dimension but Link.
var columnOf = map[clickstats.Dimension]clickfile.Column{
	clickstats.Referrer: clickfile.Referrer, clickstats.Country: clickfile.Country, clickstats.Browser: clickfile.Browser,
	clickstats.System: clickfile.System, clickstats.Device: clickfile.Device, clickstats.Region: clickfile.Region,
	clickstats.Variant: clickfile.Variant, clickstats.Campaign: clickfile.Campaign,
}

// scan is one attempt at a query.
type scan struct {
	Query

	reader  *Reader
	view    *archive.View
	chooses func(ref link.Ref, campaign string) bool
	// codes has the codes of the listed links, sorted.
	codes []string
	// skip, if set, is asked about each row group that may match, and can spare it from being read.
	skip func(*clickfile.Group) bool
	// earliest starts as From. A search for the newest clicks raises it once it has enough.
	earliest atomic.Int64
	// damaged is set if some clicks could not be read.
	damaged atomic.Bool
}

func newScan(r *Reader, view *archive.View, q Query) *scan {
	s := &scan{Query: q, reader: r, view: view, chooses: q.Links.Matcher()}
	s.earliest.Store(q.From)
	for _, ref := range q.Links.Refs {
		s.codes = append(s.codes, ref.Code)
	}
	slices.Sort(s.codes)
	return s
}

// matches is the rows of a table that a query chooses. It is valid only during the call that receives it.
type matches struct {
	*clickfile.Table

	rows    []int32
	domains archive.Domains
}

func (m *matches) link(row int32) link.Ref {
	return link.Ref{Domain: m.domains.Of(m.Text[clickfile.Domain].At(row)), Code: m.Text[clickfile.Code].At(row)}
}

// visitor is called concurrently.
type visitor func(*matches) error

// worker is the memory for one task.
type worker struct {
	part    clickfile.Part
	decoder clickfile.Decoder
	rows    []int32
}

var workers = sync.Pool{New: func() any { return new(worker) }}

// runAll visits the staged clicks and all files.
func (s *scan) runAll(ctx context.Context, visit visitor) error {
	tasks, err := s.planAll(ctx)
	if err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(panics.Guard(func() error { return s.runStaged(ctx, visit) }))
	running.Go(func() error { return s.run(ctx, tasks, visit) })
	return running.Wait()
}

func (s *scan) run(ctx context.Context, tasks []task, visit visitor) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(tasksAtATime)
	for _, t := range tasks {
		running.Go(panics.Guard(func() error { return s.runTask(ctx, t, visit) }))
	}
	return running.Wait()
}

func (s *scan) runTask(ctx context.Context, t task, visit visitor) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := workers.Get().(*worker)
	defer workers.Put(w)
	w.part.Start = t.groups[0].Start
	size := int(t.groups[len(t.groups)-1].End - w.part.Start)
	w.part.Data = slices.Grow(w.part.Data[:0], size)[:size]
	if err := s.view.ReadAt(ctx, t.file, w.part.Data, w.part.Start); err != nil {
		return err
	}
	if err := s.reader.cores.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.reader.cores.Release(1)
	for _, g := range t.groups {
		w.decoder.Reset(g, &w.part)
		w.rows = clickfile.AppendRows(w.rows[:0], g.Rows)
		err := s.visitMatches(&matches{Table: &w.decoder.Table, rows: w.rows, domains: t.file.Domains}, &w.decoder, visit)
		if errors.Is(err, envelope.ErrDamaged) {
			s.damaged.Store(true)
			s.view.ReportDamage(t.file, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) runStaged(ctx context.Context, visit visitor) error {
	if err := s.reader.cores.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.reader.cores.Release(1)
	table, domains := s.view.NewBuilder()
	flush := func() error {
		m := &matches{Table: &table.Table, rows: clickfile.AppendRows(nil, len(table.Time)), domains: domains}
		table, _ = s.view.NewBuilder()
		return errors.Join(ctx.Err(), s.visitMatches(m, alreadyDecoded{}, visit))
	}
	damaged, err := s.view.Staged(func(clicks []click.Click) error {
		for i := range clicks {
			// A blank has no workspace, so this leaves it out too.
			if c := &clicks[i]; c.Workspace == s.Links.Workspace && s.From <= c.At && c.At < s.To && s.chooses(c.Link, c.Campaign) {
				table.Add(c)
			}
		}
		if len(table.Time) < clickfile.GroupRows {
			return ctx.Err()
		}
		return flush()
	})
	if damaged {
		s.damaged.Store(true)
	}
	if err != nil {
		return err
	}
	return flush()
}
