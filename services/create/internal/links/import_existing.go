package links

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/kurz-links/kurz/pkg/shortcode"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/transfer/spreadsheet"
)

// maxLostZeros is how many leading zeros an update tries before a code that a spreadsheet took for a number.
const maxLostZeros = 10

var (
	errRowRepeated = &FieldError{"code", "names the same link as an earlier row; keep one row for each link"}
	errRowDeleted  = &FieldError{"code", "belongs to a deleted link; restore it first"}
	errRowNoURL    = &FieldError{"url", "is missing, and no link has this row's code, so there is nothing to change or to import"}
	errCodeRetyped = &FieldError{"code", "is not a link's, and looks as if a spreadsheet had rewritten it; open the file with this column as " +
		"text and in UTF-8, or import a new link with this code without --update"}
	errMovedRow = &FieldError{"code", "leads elsewhere on the default domain, and this row names a domain that the workspace can't use; " +
		"if it means that link, say so with --map-domain"}
)

// rowRefs are the links that a row of an update can mean.
type rowRefs struct {
	row    *ImportRow
	target targetDomain
	// refs has the row's code, first on a domain that takes no more links and then on its target domain.
	refs []link.Ref
	// padded has the code with leading zeros, if a spreadsheet may have removed those.
	padded []link.Ref
}

// findExisting sets Existing for the rows whose code leads to a link of the workspace. It refuses the rows that
// might change the wrong link, or add a copy of one. The others are left to be imported.
func (m *importCall) findExisting(ctx context.Context) error {
	var (
		all  []rowRefs
		refs []link.Ref
	)
	for i := range m.rows {
		row := &m.rows[i]
		row.Link.Code = norm.NFC.String(row.Link.Code)
		if row.Err == nil && row.Link.Code != "" && shortcode.CheckImported(row.Link.Code) == nil {
			r := m.refsOf(row)
			all, refs = append(all, r), append(append(refs, r.refs...), r.padded...)
		}
	}
	held, err := m.readSlots(ctx, refs)
	if err != nil {
		return err
	}
	stored, named, newCodes := &plan{held: held}, map[link.Slot]bool{}, 0
	for _, r := range all {
		l := m.firstOwn(stored, r.refs)
		if l == nil {
			newCodes++
		}
		if r.row.Err = m.checkMatch(stored, r, l); r.row.Err != nil || l == nil {
			continue
		}
		if named[l.Slot()] {
			r.row.Err = errRowRepeated
			continue
		}
		named[l.Slot()] = true
		r.row.Existing, r.row.Moved = l, r.target.moved && l.Domain == r.target.domain
	}
	return m.AdmitNewCodes(newCodes)
}

func (m *importCall) refsOf(row *ImportRow) rowRefs {
	r, code := rowRefs{row: row, target: m.targetOf(row.Link.Domain)}, row.Link.Code
	if r.target.closed != "" {
		r.refs = append(r.refs, link.Ref{Domain: r.target.closed, Code: code})
	}
	r.refs = append(r.refs, link.Ref{Domain: r.target.domain, Code: code})
	if row.isInexact("code") && strings.Trim(code, "0123456789") == "" && (code == "0" || code[0] != '0') {
		for zeros := 1; zeros <= maxLostZeros && zeros+len(code) <= shortcode.MaxBytes; zeros++ {
			r.padded = append(r.padded, link.Ref{Domain: r.refs[0].Domain, Code: strings.Repeat("0", zeros) + code})
		}
	}
	return r
}

// firstOwn returns the first of the links that is stored in the caller's workspace, or nil.
func (m *importCall) firstOwn(stored *plan, refs []link.Ref) *link.Link {
	for _, ref := range refs {
		// A link from a dry run's receipt has no version.
		if l := stored.find(ref); l != nil && l.Workspace == m.caller.Workspace && l.Version > 0 {
			return l
		}
	}
	return nil
}

// checkMatch refuses a row for which l, which is nil if its code leads to none, may be the wrong link.
func (m *importCall) checkMatch(stored *plan, r rowRefs, l *link.Link) error {
	row := r.row
	for _, ref := range r.padded {
		if other := m.firstOwn(stored, []link.Ref{ref}); other != nil && !other.Deleted() && (l == nil || row.distance(other) < row.distance(l)) {
			return &FieldError{"code", fmt.Sprintf("is probably %q, whose leading zeros a spreadsheet removed; write them again, "+
				"and open the file with this column as text", other.Code)}
		}
	}
	switch code := row.Link.Code; {
	case l == nil && row.Link.URL == "":
		return errRowNoURL
	case l == nil:
		// Only an export has versions, so the link of such a row should exist.
		garbled := strings.Contains(code, "?") || spreadsheet.IsGarbled(code)
		if row.isInexact("code") && (garbled || row.Link.Version != 0 && spreadsheet.IsValue(code)) {
			return errCodeRetyped
		}
	case l.Purged():
		return errCodePurged
	case l.Deleted():
		return errRowDeleted
	case r.target.moved && l.Domain == r.target.domain && !m.cameFrom(l, row):
		return errMovedRow
	}
	return nil
}

// cameFrom reports whether l has the row's destination, or was imported with it.
func (m *importCall) cameFrom(l *link.Link, row *ImportRow) bool {
	url, err := m.Destination(row.Link.URL)
	return err == nil && (l.URL == url || l.CreateToken == m.ids.codeToken(l.Ref, url))
}

// distance counts the fields in which a row differs from l.
func (row *ImportRow) distance(l *link.Link) (n int) {
	for _, f := range link.Fields {
		if row.has(f.Name) && f.Text(&row.Link.Settings) != f.Text(&l.Settings) {
			n++
		}
	}
	if row.has("created_at") && !row.Link.CreatedAt.Equal(l.CreatedAt) {
		n++
	}
	return n
}

func (row *ImportRow) has(field string) bool { return slices.Contains(row.Fields, field) }

func (row *ImportRow) isInexact(field string) bool { return slices.Contains(row.Inexact, field) }
