package linkfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// cellKind is the type that the file itself gives a value. In CSV everything is text.
type cellKind uint8

const (
	kindText cellKind = iota
	kindNumber
	kindBool
	// kindDate is a number that a workbook shows as a date. Its text is the date in ISO 8601.
	kindDate
	// kindJSON is an array or an object.
	kindJSON
	// kindGuarded is text that kurz exported behind an apostrophe, so no spreadsheet has changed it.
	kindGuarded
)

type cell struct {
	text string
	kind cellKind
	// target is where the cell's hyperlink leads.
	target string
}

// url returns the cell's trimmed text, or the target of its hyperlink if the text is only a label.
func (c cell) url() string {
	text := trim(c.text)
	if c.target != "" && (!strings.Contains(text, "://") || strings.HasSuffix(text, "…") || strings.HasSuffix(text, "...")) {
		return c.target
	}
	return text
}

func (c cell) isFilled() bool { return c.url() != "" }

func blank(cells []cell) bool { return !slices.ContainsFunc(cells, cell.isFilled) }

// record is a row that is not blank. A scanner reuses it for the next row.
type record struct {
	line  int
	cells []cell
	// keys lists the columns for which a row of JSON has a key, even if its value is empty.
	keys []int
	// unterminated is set if the file ends in this row, without a line end.
	unterminated bool
	err          error
}

// at returns the cell in a column, or an empty cell if the row has no such column.
func (r *record) at(column int) cell {
	if column < 0 || column >= len(r.cells) {
		return cell{}
	}
	return r.cells[column]
}

func (r *record) set(column int, c cell) {
	for len(r.cells) <= column {
		r.cells = append(r.cells, cell{})
	}
	r.cells[column] = c
}

// filled counts the cells that are not empty.
func (r *record) filled() int { return count(r.cells, (*cell).isFilled) }

func (r *record) firstFilled() int { return slices.IndexFunc(r.cells, cell.isFilled) }

// urlColumn returns the first column that holds a URL, or -1.
func (r *record) urlColumn() int {
	return slices.IndexFunc(r.cells, func(c cell) bool { return isURL(c.url()) })
}

// scanner makes one pass over a file, until yield returns false. progress may be nil.
type scanner func(progress func(done, total int64), yield func(*record) bool) error

// table is a file of any kind, seen as rows and columns.
type table struct {
	// kind names the kind of file in the report.
	kind string
	scan scanner
	// header names the columns. If the file is headerless, the names are inferred from the values.
	header     []string
	headerless bool
	// isJSON means that header holds the keys seen so far, and that no spreadsheet has changed the values.
	isJSON bool
	// delimited means that a lost or stray separator can shift the cells of a row.
	delimited bool
	// lastSkipped is the last line before the rows: the header, or a title above the table.
	lastSkipped int
	// sample holds the first rows.
	sample []record
	notes  []string
}

// takeSample returns the first rows of a file that can be parsed.
func takeSample(scan scanner) ([]record, error) {
	var rows []record
	size, broken := 0, 0
	err := scan(nil, func(r *record) bool {
		if r.err != nil {
			broken++
			return broken < 100*sampleRows
		}
		kept := *r
		kept.cells = slices.Clone(r.cells)
		rows = append(rows, kept)
		for _, c := range r.cells {
			size += len(c.text)
		}
		return len(rows) < sampleRows && size < sampleBytes
	})
	return rows, err
}

// firstError returns the reason why the first row of a file cannot be parsed, if there is one.
func firstError(scan scanner) (rowErr error) {
	err := scan(nil, func(r *record) bool {
		if r.err != nil {
			rowErr = fmt.Errorf("line %d: %w", r.line, r.err)
		}
		return false
	})
	return cmp.Or(err, rowErr)
}

// values returns the values of a column in the sample, without the empty ones.
func (t *table) values(column int) []string {
	var values []string
	for i := range t.sample {
		if text := t.sample[i].at(column).url(); text != "" {
			values = append(values, text)
		}
	}
	return values
}

// most reports whether more than half of a column's values pass a test.
func (t *table) most(column int, test func(string) bool) bool {
	values := t.values(column)
	return count(values, func(text *string) bool { return test(*text) })*2 > len(values)
}

// columnsWhere returns the columns that pass a test.
func (t *table) columnsWhere(test func(column int) bool) []int {
	var columns []int
	for column := range t.header {
		if test(column) {
			columns = append(columns, column)
		}
	}
	return columns
}

// describe names a column in a message.
func (t *table) describe(column int) string {
	switch {
	case t.headerless || t.header[column] == "":
		return fmt.Sprintf("column %d", column+1)
	case t.header[column] == entryKey:
		return "the entry's key"
	case t.isJSON:
		return "key " + quote(t.header[column])
	}
	return "column " + quote(t.header[column])
}

func count[T any](items []T, test func(*T) bool) int {
	n := 0
	for i := range items {
		if test(&items[i]) {
			n++
		}
	}
	return n
}

// quote escapes and shortens a value for a message.
func quote(text string) string {
	const limit = 80
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strconv.Quote(text)
}

func quoteAll(texts []string) string {
	const limit = 30
	var quoted []string
	for _, text := range texts[:min(len(texts), limit)] {
		quoted = append(quoted, quote(text))
	}
	if len(texts) > limit {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(texts)-limit))
	}
	return strings.Join(quoted, ", ")
}
