package clickfile

import (
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// Part is some consecutive bytes of a file.
type Part struct {
	Data []byte
	// Start is the offset of Data in the file.
	Start int64
}

// ReadAt implements io.ReaderAt for offsets in the file.
func (p *Part) ReadAt(dst []byte, offset int64) (int, error) {
	if offset -= p.Start; offset < 0 || offset+int64(len(dst)) > int64(len(p.Data)) {
		return 0, io.ErrUnexpectedEOF
	}
	return copy(dst, p.Data[offset:]), nil
}

// Decoder decodes a row group into a table one column at a time, so that a query can stop once no row matches.
// It reuses the table's memory, but not that of its strings. Its errors wrap envelope.ErrDamaged.
type Decoder struct {
	Table

	group   *Group
	part    *Part
	decoded [TextColumns]bool
}

// Reset moves d to a row group, which part must hold.
func (d *Decoder) Reset(g *Group, part *Part) {
	d.group, d.part, d.decoded = g, part, [TextColumns]bool{}
	d.Time, d.Bot, d.Visitor = d.Time[:0], d.Bot[:0], d.Visitor[:0]
}

// DecodeTime fills Time.
func (d *Decoder) DecodeTime() error {
	if len(d.Time) > 0 {
		return nil
	}
	return d.eachPage(timePosition, func(page parquet.Page) int {
		data := page.Data()
		d.Time = append(d.Time, data.Int64()...)
		return len(d.Time)
	})
}

// DecodeText fills one column of text.
func (d *Decoder) DecodeText(c Column) error {
	if d.decoded[c] {
		return nil
	}
	d.decoded[c] = true
	t := &d.Text[c]
	t.Names, t.Rows = append(t.Names[:0], ""), t.Rows[:0]
	if c.position() >= len(d.group.chunks) {
		t.Rows = append(t.Rows, make([]int32, d.group.Rows)...)
		return nil
	}
	return d.eachPage(c.position(), func(page parquet.Page) int {
		if len(t.Names) == 1 && page.Dictionary() != nil {
			data := page.Dictionary().Page().Data()
			joined, offsets := data.ByteArray()
			all := string(joined)
			for i := 1; i < len(offsets); i++ {
				t.Names = append(t.Names, all[offsets[i-1]:offsets[i]])
			}
		}
		data := page.Data()
		t.Rows = appendWithNulls(t.Rows, data.Int32(), page, 1)
		if len(t.Rows) > 0 && int(slices.Max(t.Rows)) >= len(t.Names) {
			return -1
		}
		return len(t.Rows)
	})
}

// DecodeAll fills the columns that are not filled yet.
func (d *Decoder) DecodeAll() error {
	err := errors.Join(d.DecodeTime(),
		d.eachPage(botPosition, func(page parquet.Page) int {
			data := page.Data()
			bits := data.Boolean()
			for i := range page.NumRows() {
				d.Bot = append(d.Bot, bits[i/8]>>(i%8)&1 == 1)
			}
			return len(d.Bot)
		}),
		d.eachPage(visitorPosition, func(page parquet.Page) int {
			data := page.Data()
			d.Visitor = appendWithNulls(d.Visitor, data.Uint64(), page, 0)
			return len(d.Visitor)
		}))
	for c := Workspace; c < TextColumns && err == nil; c++ {
		err = d.DecodeText(c)
	}
	return err
}

// appendWithNulls appends a value for each of a page's rows: 0 for NULL, and otherwise the next of values plus
// offset.
func appendWithNulls[N int32 | uint64](dst, values []N, page parquet.Page, offset N) []N {
	start := len(dst)
	dst = slices.Grow(dst, int(page.NumRows()))[:start+int(page.NumRows())]
	added := dst[start:]
	switch len(values) {
	case 0:
		clear(added)
	case len(added):
		for i, value := range values {
			added[i] = value + offset
		}
	default:
		// NULLs come at random, so this loop avoids branching on them.
		next, last := 0, len(values)-1
		for i, present := range page.DefinitionLevels()[:len(added)] {
			added[i] = (values[min(next, last)] + offset) * N(present)
			next += int(present)
		}
	}
	return dst
}

// eachPage gives add the pages of a column. add returns how many rows it has so far, or -1 for a bad page.
func (d *Decoder) eachPage(position int, add func(parquet.Page) int) error {
	return asDamage(func() error {
		pages := d.group.chunks[position].PagesFrom(d.part)
		defer pages.Close()
		for rows := 0; rows != d.group.Rows; {
			page, err := pages.ReadPage()
			if err != nil {
				return err
			}
			rows = add(page)
			parquet.Release(page)
			if rows < 0 || rows > d.group.Rows {
				return errors.New("a page does not agree with its row group")
			}
		}
		return nil
	})
}

// AddFile adds all the rows of a file, whose footer is f. After an error, b has some of them.
func (b *Builder) AddFile(f *File, data []byte) error {
	var d Decoder
	for i := range f.Groups {
		d.Reset(&f.Groups[i], &Part{Data: data})
		if err := d.DecodeAll(); err != nil {
			return err
		}
		b.AddTable(&d.Table)
	}
	return nil
}
