package archive

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

const (
	// footerCacheBytes counts footers at their stored size. In memory they take about six times that. It
	// is enough for about 80 million clicks.
	footerCacheBytes = 8 << 20
	footersAtATime   = 8
)

// Day is a folder of the archive.
type Day struct {
	// Start and End are in Unix milliseconds.
	Start, End int64

	folder string
}

// File is a file of the archive.
type File struct {
	FileInfo

	// Footer is nil if the file is damaged, or was written by a later release.
	Footer *clickfile.File
	// Domains is set only by a View.
	Domains Domains

	folder string
}

// Path returns the file's name with its folder.
func (f *File) Path() string { return f.folder + "/" + f.Name }

type footerKey struct {
	folder string
	file   FileInfo
}

func newFooterCache() *otter.Cache[footerKey, *clickfile.File] {
	return otter.Must(&otter.Options[footerKey, *clickfile.File]{
		MaximumWeight: footerCacheBytes,
		Weigher:       func(_ footerKey, f *clickfile.File) uint32 { return uint32(f.FooterBytes) },
		// The cache's maintenance runs in the caller, so that there is no goroutine to stop.
		Executor: func(maintain func()) { maintain() },
	})
}

// days lists the days, oldest first.
func (a *Archive) days(ctx context.Context) (days []Day, err error) {
	folders, err := a.opts.Target.Folders(ctx)
	slices.Sort(folders)
	for _, folder := range folders {
		if start, notADay := time.Parse(folderLayout, folder); notADay == nil {
			days = append(days, Day{Start: start.UnixMilli(), End: start.Add(dayLength).UnixMilli(), folder: folder})
		}
	}
	return days, asDown(err)
}

// listWhole is ownFiles for a caller that must not miss a click. A listing is not atomic, so one that overlaps a
// merge could lack both the new file and some that it replaces. It can't if the one before lost no file.
func (a *Archive) listWhole(ctx context.Context, folder string) ([]FileInfo, error) {
	before, err := a.ownFiles(ctx, folder)
	if err != nil {
		return nil, err
	}
	files, err := a.ownFiles(ctx, folder)
	if err != nil {
		return nil, err
	}
	names := namesOf(files)
	for _, f := range before {
		if _, found := slices.BinarySearch(names, f.Name); !found {
			return nil, errChanged
		}
	}
	return files, nil
}

// open reads the footers of a folder's files. It returns separately the names of those that another replaces.
func (a *Archive) open(ctx context.Context, folder string, listed []FileInfo) (files []*File, replaced []string, err error) {
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(footersAtATime)
	for _, info := range listed {
		f := &File{FileInfo: info, folder: folder}
		files = append(files, f)
		if f.Footer, _ = a.footers.GetIfPresent(footerKey{folder, info}); f.Footer == nil {
			reading.Go(func() error { return a.readFooter(ctx, f) })
		}
	}
	if err := reading.Wait(); err != nil {
		return nil, nil, err
	}
	merged := map[string]bool{}
	for _, f := range files {
		if f.Footer != nil {
			for _, name := range f.Footer.Replaces {
				merged[name] = true
			}
		}
	}
	files = slices.DeleteFunc(files, func(f *File) bool {
		if merged[f.Name] {
			replaced = append(replaced, f.Name)
		}
		return merged[f.Name]
	})
	return files, replaced, nil
}

func (a *Archive) readFooter(ctx context.Context, f *File) error {
	footer, err := clickfile.Open(f.Size, func(dst []byte, offset int64) error {
		return asDown(a.opts.Target.ReadAt(ctx, f.folder, f.FileInfo, dst, offset))
	})
	if isUnreadable(err) {
		a.reportUnreadable(f.Path(), err)
		return nil
	}
	if err == nil {
		f.Footer = footer
		a.footers.Set(footerKey{f.folder, f.FileInfo}, footer)
	}
	return err
}

func isUnreadable(err error) bool {
	return errors.Is(err, envelope.ErrDamaged) || errors.Is(err, envelope.ErrNewer)
}

// reportUnreadable logs each file once.
func (a *Archive) reportUnreadable(path string, err error) {
	if _, reported := a.unreadable.LoadOrStore(path, true); !reported {
		a.opts.Log.Error("a file of the archive can't be read, so filtered stats lack its clicks", "file", path, "error", err)
	}
}
