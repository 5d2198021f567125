// Package spreadsheet recognises what a spreadsheet does to a value when a CSV file is merely opened and saved.
// It reads text as a number or a date and writes it in its own format, rounds times, and loses or garbles the
// characters that its encoding lacks.
package spreadsheet

import (
	"strings"
	"time"
	"unicode"

	"github.com/kurz-links/kurz/services/internal/transfer/formula"
)

// Rewrote reports whether cell is more likely a spreadsheet's version of original than a person's edit of it.
func Rewrote(original, cell string) bool {
	original, cell = plain(original), plain(cell)
	return original == cell || sameValue(original, cell) || Garbled(original, cell)
}

// plain removes what does not survive in a cell: the apostrophe that marks it as text, the white space around
// it, control characters, and the difference between a space and a no-break space.
func plain(text string) string {
	text = strings.TrimFunc(strings.TrimLeft(text, "'"), formula.IsSpace)
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\u00a0':
			return ' '
		case !unicode.IsControl(r) || r > unicode.MaxASCII:
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return -1
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Rounded reports whether cell is original, cut or rounded to a whole unit.
func Rounded(original, cell time.Time, unit time.Duration) bool {
	return !original.IsZero() && (cell.Equal(original.Truncate(unit)) || cell.Equal(original.Round(unit)))
}
