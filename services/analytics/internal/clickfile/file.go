package clickfile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"

	"github.com/kurz-links/kurz/services/internal/base/envelope"
)

const (
	// trailerBytes follow the footer: its length, and "PAR1".
	trailerBytes = 8
	// usualFooterBytes is how much is read from a file's end at first.
	usualFooterBytes = 64 << 10
	// maxGroupRows is far above what any release writes. It keeps a damaged footer from exhausting the memory.
	maxGroupRows = 4 << 20
)

// File is a file's footer, which says where its rows are. It is safe for concurrent use.
type File struct {
	Notes

	// FirstVersion means that the file is sorted by time, and has no Notes.
	FirstVersion bool
	Groups       []Group
	Rows         int
	// FooterBytes is the size of the footer as it is stored.
	FooterBytes int
}

// Group is a row group.
type Group struct {
	Rows int
	// First and Last are the earliest and the latest time of its clicks.
	First, Last int64
	// Start and End are the offsets in the file between which it lies.
	Start, End int64

	chunks []*parquet.FileColumnChunk
}

// Open reads the footer of a file of that size. An error that is not from readAt wraps envelope.ErrDamaged or
// envelope.ErrNewer.
func Open(size int64, readAt func(dst []byte, offset int64) error) (*File, error) {
	if size < trailerBytes {
		return nil, fmt.Errorf("%w: it has only %d bytes", envelope.ErrDamaged, size)
	}
	tail := make([]byte, min(size, usualFooterBytes))
	if err := readAt(tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[len(tail)-trailerBytes:])) + trailerBytes
	if length > size || !bytes.HasSuffix(tail, []byte("PAR1")) {
		return nil, fmt.Errorf("%w: it does not end as a Parquet file does", envelope.ErrDamaged)
	}
	if length > int64(len(tail)) {
		tail = make([]byte, length)
		if err := readAt(tail, size-length); err != nil {
			return nil, err
		}
	}
	f := &File{FooterBytes: int(length)}
	footer := &Part{Data: tail, Start: size - int64(len(tail))}
	err := asDamage(func() error { return f.parse(footer, size) })
	// Parquet's file keeps its reader, and must not keep these bytes.
	*footer = Part{}
	return f, err
}

// OpenBytes is Open for a file in memory.
func OpenBytes(data []byte) (*File, error) {
	return Open(int64(len(data)), func(dst []byte, offset int64) error {
		copy(dst, data[offset:])
		return nil
	})
}

func (f *File) parse(footer *Part, size int64) error {
	stored, err := parquet.OpenFile(footer, size, parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	switch found, _ := stored.Lookup(versionKey); found {
	case firstVersion:
		f.FirstVersion = true
	case version:
		notes, _ := stored.Lookup(notesKey)
		if err := json.Unmarshal([]byte(notes), &f.Notes); err != nil {
			return fmt.Errorf("%s: %w", notesKey, err)
		}
	case "":
		return errors.New("its metadata has no " + versionKey)
	default:
		return fmt.Errorf("%w (found version %s, this build reads up to %s)", envelope.ErrNewer, found, version)
	}
	for position, field := range f.schema().Fields() {
		if stored.Schema().Fields()[position].Name() != field.Name() {
			return errors.New("it lacks the column " + field.Name())
		}
	}
	for i, rowGroup := range stored.RowGroups() {
		g := Group{Rows: int(rowGroup.NumRows()), Last: math.MaxInt64, Start: size}
		for position := range f.schema().Fields() {
			g.chunks = append(g.chunks, rowGroup.ColumnChunks()[position].(*parquet.FileColumnChunk))
			chunk := &stored.Metadata().RowGroups[i].Columns[position].MetaData
			start := chunk.DataPageOffset
			if chunk.DictionaryPageOffset != 0 {
				start = chunk.DictionaryPageOffset
			}
			g.Start, g.End = min(g.Start, start), max(g.End, start+chunk.TotalCompressedSize)
		}
		if g.Start < 0 || g.Start > g.End || g.End > size || g.Rows < 0 || g.Rows > maxGroupRows {
			return errors.New("a row group is out of range")
		}
		if first, last, ok := g.chunks[timePosition].Bounds(); ok {
			g.First, g.Last = first.Int64(), last.Int64()
		}
		f.Groups, f.Rows = append(f.Groups, g), f.Rows+g.Rows
	}
	return nil
}

// Bounds returns the least and the greatest value of a column, apart from NULL. If all are NULL, both are empty.
// Only the columns Workspace, Domain, Code, Region and Campaign have bounds.
func (g *Group) Bounds(c Column) (least, greatest []byte) {
	if c.position() >= len(g.chunks) {
		return nil, nil
	}
	low, high, _ := g.chunks[c.position()].Bounds()
	return low.ByteArray(), high.ByteArray()
}

// IsAll reports whether every row has this value in a column that has no NULL.
func (g *Group) IsAll(c Column, value string) bool {
	least, greatest := g.Bounds(c)
	return string(least) == value && string(greatest) == value
}

// MayHave reports whether a row may have this value, which is not NULL.
func (g *Group) MayHave(c Column, value string) bool {
	least, greatest := g.Bounds(c)
	return string(least) <= value && value <= string(greatest)
}

// asDamage makes the errors of decode wrap envelope.ErrDamaged, unless the data is only newer. Parquet's reader
// panics on some damage, such as a column of another type.
func asDamage(decode func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil && !errors.Is(err, envelope.ErrNewer) {
			err = fmt.Errorf("%w: %w", envelope.ErrDamaged, err)
		}
	}()
	return decode()
}
