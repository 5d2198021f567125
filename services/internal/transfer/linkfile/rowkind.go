package linkfile

import (
	"fmt"
	"slices"
	"strings"
)

// rowKind says whether a row is a link, or why it is skipped.
type rowKind uint8

const (
	linkRow rowKind = iota
	// headingRow is a header, a line above it, a code fence or a "sep=" line.
	headingRow
	commentRow
	totalRow
)

var totals = wordSet("total totals grandtotal subtotal sum summe gesamt gesamtergebnis totalgeneral totale totaal suma summa razem")

func (l *layout) kindOf(r *record) rowKind {
	url := r.at(l.url).url()
	switch {
	case r.line <= l.lastSkipped:
		return headingRow
	case r.err != nil || l.isJSON || isURL(url):
		return linkRow
	case isRemark(r) && (r.filled() == 1 || !l.source.own):
		if strings.HasPrefix(trim(r.at(0).text), "#") {
			return commentRow
		}
		return headingRow
	case l.repeatsHeader(r):
		return headingRow
	case l.url >= 0 && r.filled() > 1 && (url == "" || r.firstFilled() == l.url && !l.source.own) && totals[fold(r.at(r.firstFilled()).text)]:
		return totalRow
	}
	return linkRow
}

func (l *layout) repeatsHeader(r *record) bool {
	other := l.url
	if other < 0 {
		other = l.bindings[len(l.bindings)-1].column
	}
	return !l.headerless && r.at(other).url() == l.header[other] && trim(r.at(0).text) == l.header[0]
}

// isRemark reports whether a row is a comment, a code fence or Excel's "sep=" line.
func isRemark(r *record) bool {
	text := trim(r.at(0).text)
	if strings.HasPrefix(text, "# ") || strings.HasPrefix(text, "## ") {
		return len(r.cells) == 1 || r.urlColumn() < 0 && !strings.EqualFold(trim(r.at(1).text), "url")
	}
	return r.filled() == 1 && (strings.HasPrefix(text, "#") && !isSheetError(text) || strings.HasPrefix(text, "```") ||
		len(text) <= 5 && strings.HasPrefix(strings.ToLower(text), "sep="))
}

// checkWidth refuses a row whose cells may be in the wrong columns, because it has too many or too few.
func (l *layout) checkWidth(r *record) error {
	n, width := len(r.cells), len(l.header)
	if l.delimited && n > width {
		// Extra empty cells are harmless if most rows have them, or if nothing after the URL can have shifted.
		harmless := blank(r.cells[width:]) && (n == l.usualWidth || l.url == width-1 || blank(r.cells[l.url+1:]))
		if !harmless {
			return fmt.Errorf("the row has %d cells and the table %d columns; put a cell that holds the separator in quotes", n, width)
		}
	}
	if l.isShort(r) && !l.onlyLacksLastCells(r) {
		return fmt.Errorf("the row has only %d of the table's %d cells, so it is unclear which are missing", n, l.namedWidth)
	}
	return nil
}

func (l *layout) isShort(r *record) bool {
	return l.delimited && len(r.cells) < l.namedWidth && !l.source.optionalCells
}

// onlyLacksLastCells reports whether a short row was merely written without its empty last cells. It
// was not if the file seems cut off there, or if a number or a date has moved into a column of text.
func (l *layout) onlyLacksLastCells(r *record) bool {
	if !l.source.handWritten || r.unterminated && count(l.sample, func(other *record) bool { return len(other.cells) > len(r.cells) }) > 0 {
		return false
	}
	return !slices.ContainsFunc(l.bindings, func(b binding) bool {
		c := cell{text: trim(r.at(b.column).text)}
		if c.text == "" || b.field != fieldTitle && b.field != fieldTags {
			return false
		}
		_, notCount := parseCount(c)
		_, notDate := parseDate(c)
		return notCount == nil || notDate == nil
	})
}
