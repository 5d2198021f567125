package spreadsheet

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// codePages are the encodings that spreadsheets commonly use in place of UTF-8.
var codePages = []*charmap.Charmap{charmap.Windows1252, charmap.Windows1250, charmap.Windows1251, charmap.Macintosh}

// IsGarbled reports whether text has a replacement character, or is UTF-8 that was read as Windows-1252,
// as "MÃ¼ller" is.
func IsGarbled(text string) bool {
	raw, whole := encode(charmap.Windows1252, text)
	// Some ordinary texts, such as "Spaß…", are valid UTF-8 too, but they begin no common character.
	return whole && utf8.ValidString(raw) && strings.ContainsAny(text, "ÂÃÄÅÎÐÑØÙâãäåæçèéð") || strings.ContainsRune(text, utf8.RuneError)
}

// Garbled reports whether cell has lost characters of original to an encoding. The rest of it may have been edited.
func Garbled(original, cell string) bool {
	if isASCII(original) {
		return false
	}
	if IsGarbled(cell) && !IsGarbled(original) || hasQuestionMarks(original, cell) || hasPlainLetters(original, cell) {
		return true
	}
	for _, written := range codePages {
		raw, _ := encode(written, original)
		for _, read := range codePages {
			if decode(read, raw) == cell || decode(read, original) == cell {
				return true
			}
		}
	}
	return false
}

// hasQuestionMarks reports whether cell has a new question mark for each non-ASCII character that it lacks.
func hasQuestionMarks(original, cell string) bool {
	lost := 0
	for _, r := range original {
		if r > unicode.MaxASCII && !strings.ContainsRune(cell, r) {
			lost++
		}
	}
	// A new text may simply be a question.
	if last, _ := utf8.DecodeLastRuneInString(original); last <= unicode.MaxASCII {
		original, cell = strings.TrimSuffix(original, "?"), strings.TrimSuffix(cell, "?")
	}
	return lost > 0 && strings.Count(cell, "?")-strings.Count(original, "?") >= lost
}

// hasPlainLetters reports whether cell is original with ASCII in place of all that Windows-1252 lacks. Windows
// saves "Łódź" as "Lódz".
func hasPlainLetters(original, cell string) bool {
	was, is := []rune(original), []rune(cell)
	if len(was) != len(is) {
		return false
	}
	for i, r := range was {
		_, fits := charmap.Windows1252.EncodeRune(r)
		if fits && is[i] != r || !fits && (is[i] > unicode.MaxASCII || !unicode.Is(unicode.Latin, r) && is[i] != '?') {
			return false
		}
	}
	return true
}

// encode puts a question mark for each character that the code page lacks, and reports whether it had all.
func encode(page *charmap.Charmap, text string) (encoded string, whole bool) {
	raw, whole := make([]byte, 0, len(text)), true
	for _, r := range text {
		b, ok := page.EncodeRune(r)
		switch {
		case ok:
		case r >= 0x80 && r < 0xa0: // Windows reads the bytes that a code page leaves undefined as these controls.
			b = byte(r)
		default:
			b, whole = '?', false
		}
		raw = append(raw, b)
	}
	return string(raw), whole
}

func decode(page *charmap.Charmap, raw string) string {
	text, _ := page.NewDecoder().String(raw) // A code page has a character, or a replacement, for every byte.
	return text
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
