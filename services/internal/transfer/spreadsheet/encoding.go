package spreadsheet

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// codePages are the encodings that spreadsheets commonly use in place of UTF-8.
var codePages = []*charmap.Charmap{charmap.Windows1252, charmap.Windows1250, charmap.Windows1251, charmap.Macintosh}

// IsGarbled reports whether text has a replacement character, or is UTF-8 that was read as Windows-1252,
// as "MÃ¼ller" is.
func IsGarbled(text string) bool {
	raw, err := charmap.Windows1252.NewEncoder().String(text)
	// Some ordinary texts, such as "Spaß…", are valid UTF-8 too, but they begin no common character.
	return err == nil && utf8.ValidString(raw) && strings.ContainsAny(text, "ÂÃÄÅÎÐÑØÙâãäåæçèéð") || strings.ContainsRune(text, utf8.RuneError)
}

// Garbled reports whether cell has lost characters of original to an encoding. The rest of it may have been edited.
func Garbled(original, cell string) bool {
	if IsGarbled(cell) && !IsGarbled(original) && strings.ContainsFunc(original, func(r rune) bool { return r > unicode.MaxASCII }) {
		return true
	}
	lost := lostCharacters(original, cell)
	if len(lost) == 0 {
		return false
	}
	if norm.NFC.String(original) == norm.NFC.String(cell) || hasMisreadUTF8(original, cell, lost) || hasQuestionMarks(original, cell, len(lost)) {
		return true
	}
	// An import takes a file in another code page for Windows-1252, unless it is given --encoding.
	raw, err := charmap.Windows1252.NewEncoder().String(cell)
	return err == nil && slices.ContainsFunc(codePages, func(page *charmap.Charmap) bool { return decode(page, raw) == original })
}

// hasMisreadUTF8 reports whether cell has, in place of a character of original, that character's UTF-8 as a
// code page reads it. Programs differ in what they make of a byte that the code page lacks.
func hasMisreadUTF8(original, cell string, lost []rune) bool {
	defined := func(r rune) rune {
		if r == utf8.RuneError || r == '?' || unicode.IsControl(r) || unicode.IsSpace(r) {
			return -1
		}
		return r
	}
	cell = strings.Map(defined, cell)
	// A few characters are enough to tell, and each costs a search of the whole cell.
	for _, r := range lost[:min(len(lost), 16)] {
		for _, page := range codePages {
			// One character is evidence only in the code page that most spreadsheets use.
			misread := strings.Map(defined, decode(page, string(r)))
			if (page == charmap.Windows1252 || utf8.RuneCountInString(misread) > 1) && strings.Contains(cell, misread) && !strings.Contains(original, misread) {
				return true
			}
		}
	}
	return false
}

// hasQuestionMarks reports whether cell has a new question mark or replacement character for each non-ASCII
// character that it lacks.
func hasQuestionMarks(original, cell string, lost int) bool {
	// A new text may simply be a question.
	if last, _ := utf8.DecodeLastRuneInString(original); last <= unicode.MaxASCII {
		original, cell = strings.TrimSuffix(original, "?"), strings.TrimSuffix(cell, "?")
	}
	marks := func(text string) int { return strings.Count(text, "?") + strings.Count(text, "\uFFFD") }
	return marks(cell)-marks(original) >= lost
}

func decode(page *charmap.Charmap, raw string) string {
	text, _ := page.NewDecoder().String(raw) // A code page has a character, or a replacement, for every byte.
	return text
}

// lostCharacters returns the non-ASCII characters of original that cell lacks, as often as original has them.
func lostCharacters(original, cell string) (lost []rune) {
	kept := map[rune]int{}
	for _, r := range cell {
		kept[r]++
	}
	for _, r := range original {
		if kept[r]--; kept[r] < 0 && r > unicode.MaxASCII {
			lost = append(lost, r)
		}
	}
	return lost
}
