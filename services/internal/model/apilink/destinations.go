package apilink

import (
	"slices"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// Destination is one of the URLs of a link. Rule and Variant are both nil for the link's own url.
type Destination struct {
	URL     string
	Rule    *kurzv1.Rule
	Variant *kurzv1.Variant
	// Unused says why no visitor can be sent here. It is empty if some can.
	Unused string
}

// Destinations returns the link's own url, then its rules, then its variants.
func Destinations(l *kurzv1.Link) []Destination {
	rules, variants := l.GetRules(), l.GetVariants()
	var takenByRule string
	if slices.ContainsFunc(rules, func(r *kurzv1.Rule) bool { return covers(r, &kurzv1.Rule{}) }) {
		takenByRule = "a rule without conditions takes every visitor"
	}
	all := []Destination{{URL: l.GetUrl(), Unused: takenByRule}}
	if takenByRule == "" && len(variants) > 0 {
		all[0].Unused = "the A/B split sends visitors to its variants instead"
	}
	for i, rule := range rules {
		d := Destination{URL: rule.GetUrl(), Rule: rule}
		if slices.ContainsFunc(rules[:i], func(earlier *kurzv1.Rule) bool { return covers(earlier, rule) }) {
			d.Unused = "an earlier rule takes all of this rule's visitors"
		}
		all = append(all, d)
	}
	for _, variant := range variants {
		d := Destination{URL: variant.GetUrl(), Variant: variant, Unused: takenByRule}
		if d.Unused == "" && variant.GetWeight() == 0 {
			d.Unused = "the variant's weight is 0"
		}
		all = append(all, d)
	}
	return all
}

// covers reports whether wide matches every visitor whom narrow matches.
func covers(wide, narrow *kurzv1.Rule) bool {
	allows := func(wide, narrow string) bool { return wide == "" || wide == narrow }
	return allows(wide.GetCountry(), narrow.GetCountry()) &&
		allows(wide.GetSystem(), narrow.GetSystem()) &&
		allows(wide.GetDevice(), narrow.GetDevice()) &&
		(allows(wide.GetLanguage(), narrow.GetLanguage()) || strings.HasPrefix(narrow.GetLanguage(), wide.GetLanguage()+"-"))
}
