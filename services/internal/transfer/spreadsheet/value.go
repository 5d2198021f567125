package spreadsheet

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

var (
	// numberPattern matches a number, perhaps with a currency, a percent sign, or brackets for a minus.
	numberPattern = regexp.MustCompile(`^(\()?\p{Sc}? ?([-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)[ \x{a0}]?(?:\p{Sc}|(%))?\)?$`)
	thousands     = regexp.MustCompile(`^([-+]?\d{1,3}(?:[.,]\d{3})+)(?:[.,](\d\d?))?$`)
	datePart      = regexp.MustCompile(`\d+|\pL+`)
	versionNumber = regexp.MustCompile(`^\d(?:\.\d)+$`)
	dateSigns     = regexp.MustCompile(`^[\pL\d][\pL\d ,./:-]*$`)

	// A spreadsheet reads the English words, and writes those of its own language.
	truthWords = map[string][]string{
		"true":  strings.Fields("true wahr vrai verdadero verdadeiro vero waar prawda"),
		"false": strings.Fields("false falsch faux falso onwaar fałsz"),
	}
	monthWords = []string{
		"jan january januar janv", "feb february februar févr", "mar march mär mrz märz mars", "apr april avr", "may mai", "jun june juni juin",
		"jul july juli juil", "aug august août", "sep sept september", "oct october okt oktober", "nov november", "dec december dez dezember déc",
	}
)

// IsValue reports whether text is a number, a date, a time or a truth value, as a spreadsheet writes those.
func IsValue(text string) bool {
	lower := strings.ToLower(text)
	isTruth := text != lower && (slices.Contains(truthWords["true"], lower) || slices.Contains(truthWords["false"], lower))
	return isTruth || numbers(text) != nil || dateNumbers(text) != nil
}

// sameValue reports whether cell is the number, date or truth value that a spreadsheet makes of original.
func sameValue(original, cell string) bool {
	if words := truthWords[strings.ToLower(original)]; slices.Contains(words, strings.ToLower(cell)) {
		return true
	}
	if strings.HasPrefix(original, "=") && IsValue(cell) {
		return true // The formula was calculated.
	}
	return sameNumber(original, cell) || sameDate(original, cell)
}

// numbers returns the values that text can have, of which "1,000" has two.
func numbers(text string) (values []float64) {
	match := numberPattern.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	readings := []string{strings.Replace(match[2], ",", ".", 1)}
	if grouped := thousands.FindStringSubmatch(match[2]); grouped != nil {
		readings = append(readings, strings.NewReplacer(".", "", ",", "").Replace(grouped[1])+"."+grouped[2])
	}
	for _, digits := range readings {
		n, err := strconv.ParseFloat(digits, 64)
		if err != nil {
			continue
		}
		if match[1] != "" {
			n = -n
		}
		if match[3] != "" {
			n /= 100
		}
		values = append(values, n)
	}
	return values
}

func sameNumber(original, cell string) bool {
	// A spreadsheet may drop a currency sign, but adds none.
	if strings.ContainsFunc(cell, func(r rune) bool { return unicode.Is(unicode.Sc, r) && !strings.ContainsRune(original, r) }) {
		return false
	}
	for _, a := range numbers(original) {
		// A spreadsheet keeps 15 digits, but saves only the 10 of a fraction that it shows, or 3 before an exponent.
		tolerance := 1e-14
		if strings.ContainsAny(cell, "eE") {
			tolerance = 5e-3
		} else if a != math.Trunc(a) {
			tolerance = 1e-9
		}
		if slices.ContainsFunc(numbers(cell), func(b float64) bool { return math.Abs(a-b) <= tolerance*math.Abs(a) }) {
			return true
		}
	}
	return false
}

// dateNumbers returns the numbers in a date or a time, such as 3 and 25 for "Mar-25", or nil for any other text.
// Zeros are left out, since a spreadsheet adds them.
func dateNumbers(text string) (values []int) {
	if len(text) > 40 || !dateSigns.MatchString(text) || !strings.ContainsAny(text, "0123456789") {
		return nil
	}
	parts := datePart.FindAllString(strings.ToLower(text), -1)
	for _, part := range parts {
		n, err := strconv.Atoi(part)
		month := slices.IndexFunc(monthWords, func(words string) bool { return slices.Contains(strings.Fields(words), part) })
		switch {
		case err == nil && (len(part) <= 2 || len(part) == 4):
			n %= 100
		case month >= 0:
			n = month + 1
		case part != "am" && part != "pm" && part != "t":
			return nil
		}
		if n != 0 {
			values = append(values, n)
		}
	}
	if len(parts) < 2 {
		return nil
	}
	return values
}

// sameDate reports whether cell has the numbers of the date in original. A spreadsheet may add the year or
// the day, drop the seconds, or count the hours from noon.
func sameDate(original, cell string) bool {
	was, is := dateNumbers(original), dateNumbers(cell)
	if was == nil || versionNumber.MatchString(cell) || shape(original) == shape(cell) && len(was) == len(is) && !slices.Equal(was, is) {
		return false
	}
	if strings.Contains(original, ":") && strings.HasPrefix(cell, "0.") {
		return numbers(cell) != nil // A workbook keeps a time as a fraction of a day.
	}
	if strings.HasSuffix(strings.ToLower(original), "m") || strings.HasSuffix(strings.ToLower(cell), "m") {
		for _, list := range [][]int{was, is} {
			for i := range list {
				list[i] %= 12
			}
		}
	}
	within := func(some, all []int) bool {
		return !slices.ContainsFunc(some, func(n int) bool { return !slices.Contains(all, n) })
	}
	return is != nil && (within(was, is) || within(is, was))
}

// shape returns text with every digit as a 9. Two dates of one shape differ only if somebody edited one.
func shape(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return '9'
		}
		return r
	}, text)
}
