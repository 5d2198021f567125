package archive

import (
	"context"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
)

const (
	folderLayout = "day=" + time.DateOnly
	dayLength    = 24 * time.Hour

	// A file's name is a time in nameLayout, randomLength characters of base32, and the extension.
	nameLayout   = "kurz-20060102T150405Z-"
	randomLength = 16
	extension    = ".parquet"
)

// ownFile matches what newFileName gives. kurz reads and changes nothing else.
var ownFile = regexp.MustCompile(`^kurz-\d{8}T\d{6}Z-[a-z2-7]{16}\.parquet$`)

func newFileName(now time.Time) string {
	return now.UTC().Format(nameLayout) + strings.ToLower(rand.Text()[:randomLength]) + extension
}

// startOfDay takes and returns Unix milliseconds.
func startOfDay(at int64) int64 { return at - at%dayLength.Milliseconds() }

func folderOf(at int64) string { return time.UnixMilli(at).UTC().Format(folderLayout) }

// draft is a file that is about to be written.
type draft struct {
	folder, name string
	table        *clickfile.Table
	notes        clickfile.Notes
	domains      Domains
}

// put stores f without its erased rows, or deletes it if it has no others.
//
// An erasure that begins meanwhile may look at the archive before the file is there. So put reads the
// erasures again afterwards, and writes again if there is more to leave out.
func (a *Archive) put(ctx context.Context, f draft, erased erasedTest) error {
	defer a.touched.Store(f.folder, true)
	rows := f.table.SortedRows()
	for stored := -1; ; stored = len(rows) {
		last, err := a.opts.Erasures.Sync(ctx)
		if err != nil {
			return err
		}
		if last > 0 {
			rows = withoutErased(f.table, rows, f.domains, erased)
		}
		if len(rows) == stored {
			break
		}
		if err := a.store(ctx, f, rows); err != nil {
			return err
		}
	}
	if len(rows) > 0 && len(rows) == len(f.table.Time) {
		return nil
	}
	return a.opts.Target.DeleteOldVersions(ctx, f.folder, f.name)
}

func (a *Archive) store(ctx context.Context, f draft, rows []int32) error {
	if len(rows) == 0 {
		return a.opts.Target.Delete(ctx, f.folder, []string{f.name})
	}
	data, err := clickfile.Encode(f.table, rows, f.notes)
	if err != nil {
		return err
	}
	a.grown.Add(int64(len(data)))
	return a.opts.Target.Put(ctx, f.folder, f.name, data)
}

// get reads a whole file.
func (a *Archive) get(ctx context.Context, folder, name string) (data []byte, footer *clickfile.File, domains Domains, err error) {
	if data, err = a.opts.Target.Get(ctx, folder, name); err != nil {
		return nil, nil, domains, err
	}
	if footer, err = clickfile.OpenBytes(data); err != nil {
		return nil, nil, domains, err
	}
	domains, err = a.domainsOf(ctx, footer)
	return data, footer, domains, err
}

// ownFiles lists the archive's files in a folder, by name, which puts the oldest first.
func (a *Archive) ownFiles(ctx context.Context, folder string) ([]FileInfo, error) {
	files, err := a.opts.Target.Files(ctx, folder)
	files = slices.DeleteFunc(files, func(f FileInfo) bool { return !ownFile.MatchString(f.Name) })
	slices.SortFunc(files, func(x, y FileInfo) int { return strings.Compare(x.Name, y.Name) })
	return files, asDown(err)
}

func namesOf(files []FileInfo) []string {
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.Name
	}
	return names
}
