package archive

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/kurz-links/kurz/services/internal/model/click"
)

const (
	versionKey    = "kurz.archive.version"
	formatVersion = "1"

	folderLayout = "day=" + time.DateOnly
	dayLength    = 24 * time.Hour
	rowsPerWrite = 1024
)

// ownFile matches what newFileName gives. Retention and erasure touch nothing else.
var ownFile = regexp.MustCompile(`^kurz-\d{8}T\d{6}Z-[a-z2-7]{16}\.parquet$`)

func newFileName(now time.Time) string {
	return "kurz-" + now.UTC().Format("20060102T150405Z") + "-" + strings.ToLower(rand.Text()[:16]) + ".parquet"
}

// row is a click in a file. The zero value of an optional column is written as NULL.
type row struct {
	Time      int64  `parquet:"time,timestamp(millisecond)"`
	Workspace string `parquet:"workspace,dict"`
	Domain    string `parquet:"domain,dict"`
	Code      string `parquet:"code,dict"`
	Bot       bool   `parquet:"bot"`
	Visitor   uint64 `parquet:"visitor,optional"`
	Referrer  string `parquet:"referrer,optional,dict"`
	Country   string `parquet:"country,optional,dict"`
	Browser   string `parquet:"browser,optional,dict"`
	System    string `parquet:"system,optional,dict"`
	Device    string `parquet:"device,optional,dict"`
	Region    string `parquet:"region,dict"`
	Variant   string `parquet:"variant,optional,dict"`
}

func (a *Archive) rowOf(c *click.Click) row {
	d := a.opts.Describe(c.Agent)
	return row{
		Time: c.At, Workspace: c.Workspace, Domain: cmp.Or(c.Link.Domain, a.opts.DefaultHost), Code: c.Link.Code,
		Bot: d.Bot, Visitor: c.Visitor, Referrer: c.Referrer, Country: c.Country,
		Browser: d.Browser, System: d.System, Device: d.Device, Region: a.opts.Region, Variant: c.Variant,
	}
}

// write sorts clicks, and puts a file of that name in each UTC day that they fall on.
func (a *Archive) write(ctx context.Context, name string, clicks []click.Click) error {
	slices.SortFunc(clicks, func(x, y click.Click) int { return cmp.Compare(x.At, y.At) })
	for len(clicks) > 0 {
		day := time.UnixMilli(clicks[0].At).UTC().Truncate(dayLength)
		n, _ := slices.BinarySearchFunc(clicks, day.Add(dayLength).UnixMilli(), func(c click.Click, midnight int64) int {
			return cmp.Compare(c.At, midnight)
		})
		n = max(n, 1) // The next midnight overflows for a time at the very end of the range.
		f := file[click.Click]{folder: day.Format(folderLayout), name: name, items: clicks[:n], rowOf: a.rowOf, erased: a.clickIsErased}
		if err := f.put(ctx, a); err != nil {
			return err
		}
		clicks = clicks[n:]
	}
	return nil
}

// file is the contents of one file, as clicks or as rows.
type file[T any] struct {
	folder, name string
	items        []T
	rowOf        func(*T) row
	erased       func(T) bool
}

// put stores f without its erased items, or deletes it if it has no others. It overwrites f.items.
//
// An erasure that begins meanwhile may look at the archive before the file is there. So put reads the
// erasures again afterwards, and writes again if there is more to leave out.
func (f file[T]) put(ctx context.Context, a *Archive) error {
	all := len(f.items)
	for stored := -1; ; stored = len(f.items) {
		if _, err := a.opts.Erasures.Sync(ctx); err != nil {
			return err
		}
		f.items = slices.DeleteFunc(f.items, f.erased)
		if len(f.items) == stored {
			break
		}
		if err := f.store(ctx, a.opts.Target); err != nil {
			return err
		}
	}
	if len(f.items) == all {
		return nil
	}
	return a.opts.Target.DeleteOldVersions(ctx, f.folder, f.name)
}

func (f file[T]) store(ctx context.Context, target Target) error {
	if len(f.items) == 0 {
		return target.Delete(ctx, f.folder, []string{f.name})
	}
	data, err := f.encode()
	if err != nil {
		return fmt.Errorf("encode Parquet: %w", err)
	}
	return target.Put(ctx, f.folder, f.name, data)
}

func (f file[T]) encode() ([]byte, error) {
	var data bytes.Buffer
	w := parquet.NewGenericWriter[row](&data, parquet.Compression(&parquet.Zstd), parquet.KeyValueMetadata(versionKey, formatVersion))
	rows := make([]row, 0, min(len(f.items), rowsPerWrite))
	for part := range slices.Chunk(f.items, rowsPerWrite) {
		rows = rows[:0]
		for i := range part {
			rows = append(rows, f.rowOf(&part[i]))
		}
		if _, err := w.Write(rows); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return data.Bytes(), err
}
