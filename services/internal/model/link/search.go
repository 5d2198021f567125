package link

import (
	"net/url"
	"strings"

	"golang.org/x/net/idna"

	"github.com/kurz-links/kurz/pkg/shortcode"
)

// acePrefix starts each label of a host name that is in Punycode.
const acePrefix = "xn--"

// SearchWords returns the words of a query, in the form in which SearchText has them.
func SearchWords(query string) []string { return strings.Fields(shortcode.Fold(query)) }

// SearchText returns the text in which a search looks for words, with differences of case removed.
//
// The embedded store indexes it. So a change to the result needs a new version of that store's indexes.
func (l *Link) SearchText() string {
	var text strings.Builder
	text.Grow(256)
	add := func(parts ...string) {
		for _, part := range parts {
			text.WriteString(part)
		}
		text.WriteByte('\n')
	}
	add(l.Domain, "/", l.Code)
	if shown := unicodeHost(l.Domain); shown != l.Domain {
		add(shown, "/", l.Code)
	}
	add(l.Title)
	for _, tag := range l.Tags {
		add(tag)
	}
	for key, value := range l.Metadata {
		add(key, "=", value)
	}
	for destination := range l.Destinations() {
		add(destination)
		if shown := asBrowsersShow(destination); shown != destination {
			add(shown)
		}
	}
	return shortcode.Fold(text.String())
}

// asBrowsersShow returns a URL without Punycode and percent escapes, which is how people search for it.
func asBrowsersShow(destination string) string {
	if strings.Contains(destination, acePrefix) {
		if u, err := url.Parse(destination); err == nil {
			destination = strings.Replace(destination, u.Host, unicodeHost(u.Host), 1)
		}
	}
	if unescaped, err := url.PathUnescape(destination); err == nil {
		return unescaped
	}
	return destination
}

// unicodeHost decodes the Punycode in a host, which may have a port.
func unicodeHost(host string) string {
	if !strings.Contains(host, acePrefix) {
		return host
	}
	name, _, _ := strings.Cut(host, ":")
	decoded, err := idna.Punycode.ToUnicode(name)
	if err != nil {
		return host
	}
	return decoded + host[len(name):]
}

// Trait is a stored property that narrows a search by State. The state itself can't be indexed, because it changes
// with time. But only a link that has a start time, for example, can be Scheduled.
type Trait string

// The embedded store indexes these, so their values are a stored format.
const (
	IsDisabled Trait = "disabled"
	IsBlocked  Trait = "blocked"
	HasStart   Trait = "starts"
	// HasEnd means that the link has an expiry time or a click limit.
	HasEnd Trait = "ends"
)

// Traits returns the traits that l has.
func (l *Link) Traits() (traits []Trait) {
	if l.Disabled {
		traits = append(traits, IsDisabled)
	}
	if l.Blocked() {
		traits = append(traits, IsBlocked)
	}
	if !l.StartsAt.IsZero() {
		traits = append(traits, HasStart)
	}
	if !l.ExpiresAt.IsZero() || l.MaxClicks > 0 {
		traits = append(traits, HasEnd)
	}
	return traits
}
