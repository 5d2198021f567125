package archive

import (
	"context"
	"errors"
	"time"
)

// expire deletes the archive's own files from the days that ended longer ago than the retention.
func (a *Archive) expire(ctx context.Context) error {
	if a.opts.Retention == 0 {
		return nil
	}
	days, err := a.days(ctx)
	if err != nil {
		return err
	}
	var problems []error
	for _, day := range days {
		if a.now().Sub(time.UnixMilli(day.End)) >= a.opts.Retention {
			files, err := a.ownFiles(ctx, day.folder)
			if err == nil {
				err = a.deleteOld(ctx, day, files, Gap{To: day.End, Cause: Expired})
			}
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

// shrink deletes the oldest days until the archive fits MaxBytes, and returns its size. Of the newest day it
// deletes only as many of the oldest files as it must.
func (a *Archive) shrink(ctx context.Context) (size int64, err error) {
	days, err := a.days(ctx)
	if err != nil {
		return 0, err
	}
	files := make([][]FileInfo, len(days))
	for i, day := range days {
		if files[i], err = a.ownFiles(ctx, day.folder); err != nil {
			return size, err
		}
		for _, f := range files[i] {
			size += f.Size
		}
	}
	for i := 0; i < len(days) && size > a.opts.MaxBytes; i++ {
		whole := i < len(days)-1 && days[i].End <= a.now().UnixMilli()
		n, left := 0, size
		for ; n < len(files[i]) && (whole || left > a.opts.MaxBytes); n++ {
			left -= files[i][n].Size
		}
		gap := Gap{To: days[i].End, Cause: OverMaxSize}
		if !whole {
			if gap.To, err = a.endOf(ctx, days[i], files[i][:n]); err != nil {
				return size, err
			}
		}
		if err := a.deleteOld(ctx, days[i], files[i][:n], gap); err != nil {
			return size, err
		}
		a.opts.Log.Info("deleted the oldest raw clicks to keep the archive within its size", "folder", days[i].folder, "files", n, "limit_bytes", a.opts.MaxBytes)
		size = left
	}
	return size, nil
}

// endOf returns a time after the last click in some files of a day.
func (a *Archive) endOf(ctx context.Context, day Day, listed []FileInfo) (int64, error) {
	files, _, err := a.open(ctx, day.folder, listed)
	end := day.Start
	for _, f := range files {
		if f.Footer == nil {
			return min(day.End, a.now().UnixMilli()), nil
		}
		for _, g := range f.Footer.Groups {
			end = max(end, min(g.Last, day.End-1)+1)
		}
	}
	return end, err
}

// deleteOld records the gap first, so that no query takes what is left for the whole.
func (a *Archive) deleteOld(ctx context.Context, day Day, files []FileInfo, gap Gap) error {
	if len(files) == 0 {
		return nil
	}
	if err := a.gaps.add(ctx, gap); err != nil {
		return err
	}
	return a.opts.Target.Delete(ctx, day.folder, namesOf(files))
}
