package rawclicks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/archive"
	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/model/clickquery"
)

const (
	daysAtATime = 16
	// taskBytes is large enough that S3's delay for each request matters little.
	taskBytes = 1 << 20
)

// task is adjacent row groups of a file, which are fetched together.
type task struct {
	file   *archive.File
	groups []*clickfile.Group
	rows   int64
	// last is the time of the latest click.
	last int64
}

// planAll returns the tasks of the whole query, newest first, because the newest files are the likeliest to be
// merged meanwhile. It reads only footers, and stops as soon as there are too many rows.
func (s *scan) planAll(ctx context.Context) (all []task, err error) {
	var rows int64
	for days := range slices.Chunk(s.view.Days(s.From, s.To), daysAtATime) {
		tasks, err := s.plan(ctx, days)
		if err != nil {
			return nil, err
		}
		for _, t := range tasks {
			rows += t.rows
		}
		if limit := s.reader.opts.MaxRows; rows > limit {
			return nil, TooMuchWorkError(fmt.Sprintf("this would read more raw clicks than the limit of %s (--archive-scan-limit)", humanize.Comma(limit)))
		}
		all = append(all, tasks...)
	}
	return all, nil
}

// plan returns the tasks of some days, newest first.
func (s *scan) plan(ctx context.Context, days []archive.Day) (tasks []task, err error) {
	var mu sync.Mutex
	listing, ctx := errgroup.WithContext(ctx)
	for _, day := range days {
		listing.Go(func() error {
			files, err := s.view.Files(ctx, day)
			mu.Lock()
			defer mu.Unlock()
			for _, f := range files {
				tasks = s.appendTasks(tasks, f)
			}
			return err
		})
	}
	err = listing.Wait()
	slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(b.last, a.last) })
	return tasks, err
}

func (s *scan) appendTasks(tasks []task, f *archive.File) []task {
	if f.Footer == nil {
		s.damaged.Store(true)
		return tasks
	}
	adjacent := false
	for i := range f.Footer.Groups {
		g := &f.Footer.Groups[i]
		if !s.mayMatch(g) || s.skip != nil && s.skip(g) {
			adjacent = false
			continue
		}
		if !adjacent || g.End-tasks[len(tasks)-1].groups[0].Start > taskBytes {
			tasks = append(tasks, task{file: f})
		}
		t := &tasks[len(tasks)-1]
		t.groups, t.rows, t.last, adjacent = append(t.groups, g), t.rows+int64(g.Rows), max(t.last, g.Last), true
	}
	return tasks
}

// mayMatch goes by a row group's statistics.
func (s *scan) mayMatch(g *clickfile.Group) bool {
	if g.Last < s.From || s.To <= g.First || !g.MayHave(clickfile.Workspace, s.Links.Workspace) ||
		slices.ContainsFunc(s.reader.opts.OtherRegions, func(region string) bool { return g.IsAll(clickfile.Region, region) }) {
		return false
	}
	switch s.Links.Kind {
	case clickquery.Campaign:
		return g.MayHave(clickfile.Campaign, s.Links.Name)
	case clickquery.Domain:
		return s.Links.Name == "" || g.MayHave(clickfile.Domain, s.Links.Name)
	case clickquery.List, clickquery.OneLink:
		least, _ := g.Bounds(clickfile.Code)
		next, _ := slices.BinarySearch(s.codes, string(least))
		return next < len(s.codes) && g.MayHave(clickfile.Code, s.codes[next])
	default:
		return true
	}
}
