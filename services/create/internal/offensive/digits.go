package offensive

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// serialNumber is a number with a letter or two before it, or with one after it.
	serialNumber = regexp.MustCompile(`^(?:\pL{1,2}\d+|\d+\pL)$`)
	hexadecimal  = regexp.MustCompile(`^[0-9a-f]+$`)
	// hexID is a hash or a UUID. A shorter run of these characters can be a disguised word, such as "b00b5".
	hexID = regexp.MustCompile(`(?i)\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,})\b`)
)

// letterFor returns the letter that a digit looks like, and any other character as it is.
func letterFor(r rune) rune {
	if r < '0' || r > '9' {
		return r
	}
	return rune("oi2easbtbg"[r-'0'])
}

// besideDigits returns the runs of letters in a word, whose digits are then just numbers. It leaves out short
// runs among several, which are likely part of a random id, such as "k7ass9q".
func besideDigits(word string) []string {
	runs := strings.FieldsFunc(word, unicode.IsDigit)
	if len(runs) < 2 {
		return runs
	}
	return slices.DeleteFunc(runs, func(run string) bool { return len(run) <= 3 })
}

// isDisguised reports whether word is offensive once its digits are read as letters, with or without a number at
// its end. alone says that the word is the whole alias.
//
// Nearly every digit looks like some letter, so many numbers can be read as something rude. The more a word
// looks like a number, the more exactly it must spell an offensive one.
func isDisguised(word string, alone bool) bool {
	if serialNumber.MatchString(word) {
		// Among other words even this one is likely a model number, as in "galaxy-a55".
		return alone && word == "a55"
	}
	digits := len(word) - len(strings.Join(strings.FieldsFunc(word, unicode.IsDigit), ""))
	letters := len(word) - digits
	if digits == 0 || letters == 0 || letters == 1 && !alone {
		return false
	}
	trimmed := strings.TrimRightFunc(word, unicode.IsDigit)
	matches := isRude
	switch {
	case hexadecimal.MatchString(word):
		matches = isOneWord
	case len(trimmed) == letters:
		// This is a word and a number, such as "cancun7".
		matches = isCompound
	case digits > letters && trimmed != word:
		matches = func(reading string) bool { return isOneWord(reading) || letters > 2 && hasUnmistakable(reading) }
	}
	return slices.ContainsFunc(asLetters(word), matches) || trimmed != word && isDisguised(trimmed, false)
}

// asLetters returns the ways to read the digits of a word as letters. "1" also looks like "l", and "6" like "g".
func asLetters(word string) (readings []string) {
	for _, w := range []string{word, strings.ReplaceAll(word, "1", "l"), strings.ReplaceAll(word, "6", "g")} {
		readings = append(readings, strings.Map(letterFor, w))
	}
	return slices.Compact(readings)
}
