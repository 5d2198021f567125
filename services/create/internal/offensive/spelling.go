package offensive

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// split returns the words of alias, in lower case and without accents. With byCase, a
// capital may start a word too.
func split(alias string, byCase bool) []string {
	runes := []rune(norm.NFKD.String(alias))
	var out []rune
	var previous rune
	for i, r := range runes {
		if unicode.IsMark(r) {
			continue
		}
		endsCapitals := unicode.IsUpper(previous) && i+1 < len(runes) && unicode.IsLower(runes[i+1])
		if byCase && unicode.IsUpper(r) && (unicode.IsLower(previous) || endsCapitals) {
			out = append(out, ' ')
		}
		out = append(out, unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// unstretched returns the ways to read a word whose letters may be repeated for effect.
func unstretched(word string) []string {
	if once := shorten(word, 1); once != word {
		return []string{word, once, shorten(word, 2)}
	}
	return []string{word}
}

// shorten reduces each run of three or more equal letters to n letters. No English word has such a run.
func shorten(word string, n int) string {
	var out strings.Builder
	for word != "" {
		run := 1
		for run < len(word) && word[run] == word[0] {
			run++
		}
		if run < 3 {
			out.WriteString(word[:run])
		} else {
			out.WriteString(word[:n])
		}
		word = word[run:]
	}
	return out.String()
}
