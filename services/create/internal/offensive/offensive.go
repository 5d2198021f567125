// Package offensive recognises English obscenities and slurs in aliases and codes.
package offensive

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	// oneWord matches an offensive word, with or without an ending.
	oneWord = regexp.MustCompile(`^` + inflected(wholeWords) + `$`)
	// compound also matches one that is joined to other words.
	compound = regexp.MustCompile(compoundPattern())
)

func compoundPattern() string {
	parts := slices.Concat(wholeWords, compoundParts)
	endsInWord := inflected(wholeWords)
	goesOn := anyOf(wholeWords) + anyOf(parts) + `*` + inflected(parts)
	return `^` + anyOf(compoundParts) + `*(?:` + endsInWord + `|` + goesOn + `)$`
}

// inflected returns a pattern for any of words with an optional ending. Before an ending, a last "t", "g" or "m"
// may double. After a last "e", the ending "ed" is only a "d".
func inflected(words []string) string {
	stems, past := slices.Clone(words), slices.Clone(words)
	for _, word := range words {
		switch last := word[len(word)-1:]; last {
		case "t", "g", "m":
			stems = append(stems, word+last)
		case "e":
			past = append(past, word+"d")
		}
	}
	return `(?:` + anyOf(stems) + anyOf(endings) + `|` + anyOf(past) + `)`
}

func anyOf(words []string) string { return "(?:" + strings.Join(words, "|") + ")" }

// Alias reports whether alias is offensive. It recognises words despite separators, camel case, accents,
// endings, common compounds and digits written for letters. A word that merely contains a rude one, such as
// "classic", is not offensive, nor is a number or an id that could be read as one, such as "l4614".
func Alias(alias string) bool {
	alias = hexID.ReplaceAllString(alias, "00")
	// Capitals may separate words, as in "BigDeal", or may disguise one, so both readings are checked.
	plain := withoutInnocent(split(alias, false))
	cased := withoutInnocent(split(alias, true))
	return inWords(plain) || inWords(cased)
}

func inWords(words []string) bool {
	for i, word := range words {
		if isOffensive(word, len(words) == 1) {
			return true
		}
		// Neighbouring words are joined only if they are single letters, make up the whole alias, or form an
		// unmistakable word. So "the-pen-is-blue" is allowed.
		joined, spelled := word, len(word) == 1
		for j := i + 1; j < len(words); j++ {
			joined += words[j]
			spelled = spelled && len(words[j]) == 1
			if !spelled && isNumber(words[j]) {
				continue // A number after a separator is just a number, as in "PEN-15".
			}
			if (spelled || i == 0 && j == len(words)-1) && isWhole(joined) || isUnmistakable(joined) {
				return true
			}
		}
	}
	return false
}

func isOffensive(word string, alone bool) bool {
	return slices.ContainsFunc(besideDigits(word), isRude) || isDisguised(word, alone)
}

// isRude reports whether a word without digits is offensive, or contains an unmistakable word.
func isRude(word string) bool {
	return slices.ContainsFunc(unstretched(word), func(w string) bool {
		return isCompound(w) || hasUnmistakable(w)
	})
}

func hasUnmistakable(word string) bool {
	for _, part := range innocentParts {
		// The hyphen keeps the letters on both sides from forming a new word.
		word = strings.ReplaceAll(word, part, "-")
	}
	return containsAny(word, unmistakable)
}

func containsAny(text string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

func isOneWord(word string) bool { return oneWord.MatchString(word) && !isInnocent(word) }

func isCompound(word string) bool {
	// The first check spares nearly every word the pattern, which is much slower.
	return containsAny(word, wholeWords) && compound.MatchString(word) && !isInnocent(word)
}

// joinedReadings returns the ways to read several words that have been joined into one.
func joinedReadings(joined string) (all []string) {
	readings := besideDigits(joined)
	if !serialNumber.MatchString(joined) && !hexadecimal.MatchString(joined) {
		readings = append(readings, asLetters(joined)...)
	}
	for _, reading := range readings {
		all = append(all, unstretched(reading)...)
	}
	return all
}

func isWhole(joined string) bool { return slices.ContainsFunc(joinedReadings(joined), isCompound) }

func isUnmistakable(joined string) bool {
	return slices.ContainsFunc(joinedReadings(joined), func(r string) bool { return slices.Contains(unmistakable, r) })
}

func isNumber(word string) bool { return strings.TrimFunc(word, unicode.IsDigit) == "" }

func isInnocent(word string) bool {
	return slices.Contains(innocent, word) || slices.Contains(innocent, strings.TrimSuffix(word, "s"))
}

// withoutInnocent blanks the innocent phrases of two words, such as "moby dick".
func withoutInnocent(words []string) []string {
	for i := 1; i < len(words); i++ {
		if isInnocent(words[i-1] + words[i]) {
			words[i-1], words[i] = "--", "--"
		}
	}
	return words
}
