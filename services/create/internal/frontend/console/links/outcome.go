package links

import (
	"fmt"
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/apilink"
)

// destinationFingerprints has an entry for each of f.destinations.
func (f linkForm) destinationFingerprints() []string {
	all := []string{fingerprint("url", oneLine(f.URL))}
	for _, rule := range f.Rules {
		all = append(all, fingerprint("rule", rule.String()))
	}
	for _, variant := range f.Variants {
		all = append(all, fingerprint("variant", variant.String()))
	}
	return all
}

// knownDestinations are the fingerprints of the destinations that need no warning after an edit. They include each
// variant with the weight 0, because that is how to pause one.
func (f linkForm) knownDestinations() []string {
	known := f.destinationFingerprints()
	for _, variant := range f.Variants {
		known = append(known, fingerprint("variant", variantRow{URL: variant.URL, Weight: "0"}.String()))
	}
	return known
}

// unusedEntry says why nobody goes to a destination that the user has just entered. It is empty if there is no
// such destination. saved is the link that f became, and base is empty for a new link.
func (f linkForm) unusedEntry(saved *kurzv1.Link, base []string) string {
	all, typed := apilink.Destinations(saved), f.destinationFingerprints()
	var entered []int
	usedURLs := map[string]bool{}
	for i, d := range all[:min(len(all), len(typed))] {
		if !slices.Contains(base, typed[i]) {
			entered = append(entered, i)
			usedURLs[d.URL] = usedURLs[d.URL] || d.Unused == ""
		}
	}
	for _, i := range entered {
		// The same URL may have been entered twice, such as for the link and for its first variant.
		if !usedURLs[all[i].URL] {
			return "nobody goes to " + f.destinationName(i) + ", because " + all[i].Unused
		}
	}
	return ""
}

// destinationName names one of f.destinations by its place in the form.
func (f linkForm) destinationName(i int) string {
	switch {
	case i == 0:
		return "the destination"
	case i <= len(f.Rules):
		return fmt.Sprint("the URL of rule ", i)
	default:
		return fmt.Sprint("variant ", i-len(f.Rules))
	}
}

// outcome is the notice after an edit. It says "Saved." only if visitors will get what the user entered.
func (f linkForm) outcome(saved *kurzv1.Link, base []string) string {
	if unused := f.unusedEntry(saved, base); unused != "" {
		return "Stored, but " + unused + "."
	}
	applied, keptOwn := f.withUTM()
	if !keptOwn {
		return "Saved."
	}
	before, after := f.destinations(), applied.destinations()
	for i, d := range apilink.Destinations(saved) {
		if d.Unused == "" && i < len(before) && *before[i] != *after[i] {
			return "Saved. " + keptOwnUTM
		}
	}
	return "Stored, but no visitor gets the UTM change. " + keptOwnUTM
}

const keptOwnUTM = "Destinations with UTM values of their own have kept them."

// warning is what to tell the user about a link that they have just created, besides its short URL.
func (f linkForm) warning(created *kurzv1.Link) string {
	if unused := f.unusedEntry(created, nil); unused != "" {
		return "Created, but " + unused + "."
	}
	if _, keptOwn := f.withUTM(); keptOwn {
		return keptOwnUTM
	}
	return ""
}
