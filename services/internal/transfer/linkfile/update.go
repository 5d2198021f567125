package linkfile

import (
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// exportOnlyHeaders are folded headers that kurz exports, and that people rarely write themselves.
var exportOnlyHeaders = wordSet("customalias haspassword passwordhash clicksused blockreason version")

// isPartOfExport reports whether a table is kurz's own export, from which columns may have been removed. Read as
// any other spreadsheet, its column "blocked" would disable links, and its texts would be tidied.
func (t *table) isPartOfExport() bool {
	var hasCode, hasSign bool
	for column, header := range t.header {
		name := nameOf(header)
		if field := meanings[name].field; field != "" && ownColumnNamed(name) == "" || name == "customalias" && !t.holdsFlags(column) {
			return false
		}
		hasCode, hasSign = hasCode || name == string(fieldCode), hasSign || exportOnlyHeaders[name]
	}
	return hasCode && hasSign
}

var errSplitAtSemicolons = errors.New("a spreadsheet seems to have split this file at semicolons, and so damaged its rows; " +
	"open the export again, and choose the comma as the separator")

// wasSplitAtSemicolons reports whether a CSV file was saved by a spreadsheet that took each row for one cell. It
// then pads the rows with semicolons, or puts whole rows in quotes.
func (t *table) wasSplitAtSemicolons() bool {
	wholeRow := func(r record) bool {
		return len(r.cells) == 1 && strings.Count(r.cells[0].text, ",") >= len(t.header)-1
	}
	return t.delimited && (strings.HasSuffix(t.header[len(t.header)-1], ";") || slices.ContainsFunc(t.sample, wholeRow))
}

// fieldsOf says which fields a row has, and which of them a spreadsheet may have rewritten.
func (f *File) fieldsOf(r *record) *kurzv1.RowFields {
	if !f.options.Update {
		return nil
	}
	var given, inexact []string
	for _, b := range f.layout.bindings {
		c := f.cellFor(b.field, r.at(b.column))
		field := f.changedBy(b, c)
		if field == "" || !f.hasCell(r, b.column) {
			continue
		}
		given = append(given, string(field))
		if f.mayBeRewritten(b, c) {
			inexact = append(inexact, string(field))
		}
	}
	return &kurzv1.RowFields{UpdateMask: &fieldmaskpb.FieldMask{Paths: given}, Inexact: &fieldmaskpb.FieldMask{Paths: inexact}}
}

// hasCell tells an empty cell from a missing one. A workbook stores no empty cells, so it lacks none.
func (f *File) hasCell(r *record, column int) bool {
	if f.table.isJSON {
		return slices.Contains(r.keys, column)
	}
	return !f.table.delimited || column < len(r.cells)
}

// changedBy returns the field of PortableLink that a cell sets, or "" if it sets none.
func (f *File) changedBy(b binding, c cell) Field {
	switch {
	case isNothing(c.text) && slices.Contains([]Field{fieldEnabled, fieldStatus, fieldPermanent, "has_password"}, b.field):
		return "" // These columns have no empty value that could mean "clear".
	case b.field == fieldPermanent, b.field == fieldStatus && isRedirectStatus(c.text) && !activeStates[fold(c.text)]:
		return fieldRedirectStatus
	case b.field == fieldStatus && f.layout.source.archivedLinksWork:
		return ""
	case b.field == fieldEnabled, b.field == fieldStatus:
		return fieldDisabled
	case b.descriptor == nil:
		return ""
	default:
		return b.field
	}
}

// mayBeRewritten reports whether a spreadsheet may have changed a cell unasked. None touches a time in the form
// that kurz exports, without also changing that form.
func (f *File) mayBeRewritten(b binding, c cell) bool {
	switch {
	case f.table.isJSON || c.text == "":
		return false
	case b.isTime:
		_, err := time.Parse(time.RFC3339, c.text)
		return err != nil
	default:
		return b.field == fieldCode || b.field == fieldTitle || b.field == fieldTags || b.field == "metadata"
	}
}
