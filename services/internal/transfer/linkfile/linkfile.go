// Package linkfile reads the files that kurz imports and writes those it exports.
//
// Every kind of file is first turned into a table of records. A layout then says which column holds
// which field. A first pass over the rows finds what depends on the whole file, such as the order of
// day and month, and a second pass returns the links.
package linkfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/transfer/spool"
)

// Row is one link of a file, or the reason why a line was refused.
type Row struct {
	// Line is where the row starts, counted from 1. A link and its custom links share a line.
	Line int
	// Code is the row's code, if it has one. It is also set for a refused row.
	Code string
	// Link is nil if Err is set.
	Link *kurzv1.PortableLink
	// Fields says what the row changes in a link that exists. It is nil without Options.Update.
	Fields *kurzv1.RowFields
	Err    error
}

// File is an open file of links. It is not safe for concurrent use.
type File struct {
	options Options
	spools  []*spool.Spool
	table   *table
	layout  *layout
	dates   calendar
	// anyCase means that the codes match in any letter case.
	anyCase bool
	notes   []string
}

// Open reads all of r, so that a problem with the file as a whole is reported before any row.
// A reader that can seek must stay open until Close. Any other is copied to a temporary file.
func Open(r io.Reader, o Options) (*File, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	f := &File{options: o}
	if err := f.open(r); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) open(r io.Reader) (err error) {
	if f.table, err = f.openTable(r); err != nil {
		return err
	}
	var seen *survey
	// Any row of a JSON file can add keys, and then the layout must be worked out again.
	for known := -1; known != len(f.table.header); {
		known = len(f.table.header)
		if f.layout, err = newLayout(f.table, f.options); err == nil {
			seen, err = f.survey()
		} else if f.table.isJSON {
			_ = f.table.scan(nil, func(*record) bool { return true }) // This only collects the keys.
		}
	}
	if err != nil {
		return err
	}
	if f.dates, err = seen.calendar(f.options); err != nil {
		return err
	}
	f.anyCase = f.layout.source.golink && seen.caseTwins.n == 0
	f.notes = slices.Concat(f.notes, f.table.notes, f.layout.notes(), seen.notes(f.options, f.dates))
	return nil
}

// Source names the program that wrote the file and the kind of file, such as "Bitly (CSV)".
func (f *File) Source() string { return fmt.Sprintf("%s (%s)", f.layout.source.name, f.table.kind) }

// Notes lists the assumptions made and the columns ignored, one sentence each.
func (f *File) Notes() []string { return slices.Clone(f.notes) }

// Rows returns the rows in order. Each call starts at the first row. A non-nil error ends the sequence.
func (f *File) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		more := true
		err := f.table.scan(f.options.Progress, func(r *record) bool {
			if f.layout.kindOf(r) != linkRow {
				return true
			}
			links, err := f.convert(r)
			if err != nil {
				more = yield(Row{Line: r.line, Code: f.codeOf(r), Err: err}, nil)
			}
			for _, l := range links {
				more = more && yield(Row{Line: r.line, Code: l.GetCode(), Link: l, Fields: f.fieldsOf(r)}, nil)
			}
			return more
		})
		if err != nil && more {
			yield(Row{}, err)
		}
	}
}

// Close removes the temporary files. It does not close the reader that was passed to Open.
func (f *File) Close() error {
	var err error
	for _, s := range f.spools {
		err = errors.Join(err, s.Close())
	}
	f.spools = nil
	return err
}
