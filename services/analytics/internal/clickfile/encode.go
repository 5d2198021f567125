package clickfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/zstd"
)

// GroupRows is the size of a row group, which is the least that a query reads of a file.
const GroupRows = 16 << 10

var codec = &zstd.Codec{Level: zstd.SpeedFastest}

// Encode returns a file that has the given rows of t, which must be in the order of SortedRows.
func Encode(t *Table, rows []int32, notes Notes) ([]byte, error) {
	notesJSON, err := json.Marshal(notes)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	w := parquet.NewWriter(&data, notes.schema(), parquet.Compression(codec),
		parquet.KeyValueMetadata(versionKey, version), parquet.KeyValueMetadata(notesKey, string(notesJSON)))
	values := make([]parquet.Value, min(len(rows), GroupRows))
	for group := range slices.Chunk(rows, GroupRows) {
		for position, column := range w.ColumnWriters() {
			fillValues(values, t, position, group)
			if _, err := column.WriteRowValues(values[:len(group)]); err != nil {
				return nil, fmt.Errorf("encode Parquet: %w", err)
			}
		}
		if err := w.Flush(); err != nil {
			return nil, fmt.Errorf("encode Parquet: %w", err)
		}
	}
	err = w.Close()
	return data.Bytes(), err
}

// fillValues sets a value for each of the rows, from the column at a position in the file.
func fillValues(values []parquet.Value, t *Table, position int, rows []int32) {
	switch position {
	case timePosition:
		for i, row := range rows {
			values[i] = parquet.Int64Value(t.Time[row])
		}
	case botPosition:
		for i, row := range rows {
			values[i] = parquet.BooleanValue(t.Bot[row])
		}
	case visitorPosition:
		for i, row := range rows {
			values[i] = parquet.Value{}
			if visitor := t.Visitor[row]; visitor != 0 {
				values[i] = parquet.Int64Value(int64(visitor)).Level(0, 1, position)
			}
		}
	default:
		c := Workspace
		for c.position() != position {
			c++
		}
		optional := schema.Fields()[position].Optional()
		for i, row := range rows {
			switch name := t.Text[c].At(row); {
			case !optional:
				values[i] = textValue(name)
			case name == "":
				values[i] = parquet.Value{}
			default:
				values[i] = textValue(name).Level(0, 1, position)
			}
		}
	}
}

// textValue does not copy s, which the writer only reads.
func textValue(s string) parquet.Value {
	return parquet.ByteArrayValue(unsafe.Slice(unsafe.StringData(s), len(s)))
}
