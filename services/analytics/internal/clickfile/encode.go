package clickfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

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
	options := []parquet.WriterOption{
		notes.schema(), parquet.Compression(codec), parquet.DataPageStatistics(false),
		parquet.KeyValueMetadata(versionKey, version), parquet.KeyValueMetadata(notesKey, string(notesJSON)),
	}
	// These columns do not follow the order of the rows, so their bounds would rule out no row group.
	for _, c := range []Column{Referrer, Country, Browser, System, Device, Variant} {
		options = append(options, parquet.SkipPageBounds(schema.Fields()[c.position()].Name()))
	}
	w := parquet.NewWriter(&data, options...)
	columns := make([]fillFunc, len(schema.Fields()))
	columns[timePosition], columns[botPosition], columns[visitorPosition] = t.fillTimes, t.fillBots, t.fillVisitors
	for c := range TextColumns {
		columns[c.position()] = t.Text[c].filler(c.position())
	}
	values := make([]parquet.Value, min(len(rows), GroupRows))
	for group := range slices.Chunk(rows, GroupRows) {
		for position, column := range w.ColumnWriters() {
			columns[position](values, group)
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

// fillFunc sets a value for each of the rows, from one column.
type fillFunc func(values []parquet.Value, rows []int32)

func (t *Table) fillTimes(values []parquet.Value, rows []int32) {
	for i, row := range rows {
		values[i] = parquet.Int64Value(t.Time[row])
	}
}

func (t *Table) fillBots(values []parquet.Value, rows []int32) {
	for i, row := range rows {
		values[i] = parquet.BooleanValue(t.Bot[row])
	}
}

func (t *Table) fillVisitors(values []parquet.Value, rows []int32) {
	for i, row := range rows {
		values[i] = parquet.Value{}
		if visitor := t.Visitor[row]; visitor != 0 {
			values[i] = parquet.Int64Value(int64(visitor)).Level(0, 1, visitorPosition)
		}
	}
}

// filler converts each name once, for the column at that position in a file. The zero Value is NULL.
func (t *Text) filler(position int) fillFunc {
	names, optional := make([]parquet.Value, len(t.Names)), schema.Fields()[position].Optional()
	for i, name := range t.Names {
		if !optional {
			names[i] = parquet.ByteArrayValue([]byte(name))
		} else if name != "" {
			names[i] = parquet.ByteArrayValue([]byte(name)).Level(0, 1, position)
		}
	}
	return func(values []parquet.Value, rows []int32) {
		for i, row := range rows {
			values[i] = names[t.Rows[row]]
		}
	}
}
