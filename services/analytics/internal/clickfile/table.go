// Package clickfile holds raw clicks in columns, and writes and reads them as Parquet files.
package clickfile

import (
	"cmp"
	"slices"
	"strings"
)

// Column is one of the columns that hold text.
type Column int

// The columns that hold text, in the order in which a file has them.
const (
	Workspace Column = iota
	// Domain is a host. For a link on the default domain it is the host of --base-url.
	Domain
	Code
	Referrer
	Country
	Browser
	System
	Device
	Region
	Variant
	Campaign

	TextColumns
)

// Text is a column of strings that repeat. Row i has Names[Rows[i]].
type Text struct {
	// Names has each value once, and starts with the empty one. It may have values that no row has.
	Names []string
	Rows  []int32
}

// At returns the value of a row.
func (t *Text) At(row int32) string { return t.Names[t.Rows[row]] }

// Table is clicks in columns of equal length.
type Table struct {
	// Time is in Unix milliseconds.
	Time []int64
	Bot  []bool
	// Visitor is 0 where there is none.
	Visitor []uint64
	Text    [TextColumns]Text
}

// AppendRows appends the numbers 0 to n-1.
func AppendRows(dst []int32, n int) []int32 {
	dst = slices.Grow(dst, n)
	for row := range int32(n) {
		dst = append(dst, row)
	}
	return dst
}

// SortedRows returns the numbers of the rows in the order of a file: by workspace, code, domain and time. The
// code comes before the domain so that a row group has a narrow range of codes.
func (t *Table) SortedRows() []int32 {
	rows, spare := AppendRows(nil, len(t.Time)), make([]int32, len(t.Time))
	slices.SortFunc(rows, func(a, b int32) int { return cmp.Compare(t.Time[a], t.Time[b]) })
	for _, c := range []Column{Domain, Code, Workspace} {
		t.Text[c].sortStably(spare, rows)
		rows, spare = spare, rows
	}
	return rows
}

// sortStably is a counting sort of all rows into dst, so it compares only the distinct names.
func (t *Text) sortStably(dst, rows []int32) {
	next := make([]int32, len(t.Names))
	for _, name := range t.Rows {
		next[name]++
	}
	names := AppendRows(nil, len(t.Names))
	slices.SortFunc(names, func(a, b int32) int { return strings.Compare(t.Names[a], t.Names[b]) })
	var start int32
	for _, name := range names {
		start, next[name] = start+next[name], start
	}
	for _, row := range rows {
		name := t.Rows[row]
		dst[next[name]] = row
		next[name]++
	}
}
