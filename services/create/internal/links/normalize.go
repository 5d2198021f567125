package links

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kurz-links/kurz/pkg/destination"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// FieldError says which field of a request is wrong, and how.
type FieldError struct {
	Field   string
	Problem string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// maxRoutingBytes bounds the URLs of a link's rules and variants together, so that the whole
// link fits a DynamoDB item.
const maxRoutingBytes = 64 << 10

var errBlocklisted = errors.New("this destination is on the server's blocklist")

// Destination returns url in its stored form, or an error that says why links may not lead there.
func (s *Service) Destination(url string) (string, error) {
	url, err := destination.Normalize(url, s.Domains.Hosts()...)
	if err == nil && s.Blocklist.Blocks(url) {
		return "", errBlocklisted
	}
	return url, err
}

// normalizeDestinations checks and normalises the URLs in next, except those that old already has.
func (s *Service) normalizeDestinations(old, next *link.Settings) error {
	accepted := slices.Collect(old.Destinations())
	normalize := func(field string, url *string) (err error) {
		if *url != "" && slices.Contains(accepted, *url) {
			return nil
		}
		if *url, err = s.Destination(*url); err != nil {
			return &FieldError{field, err.Error()}
		}
		return nil
	}
	if err := normalize("url", &next.URL); err != nil {
		return err
	}
	// These slices are shared with the caller's request and with the old link, so change copies.
	next.Rules, next.Variants = slices.Clone(next.Rules), slices.Clone(next.Variants)
	room := maxRoutingBytes
	normalizeRouted := func(list string, i int, url *string) error {
		field := fmt.Sprintf("%s[%d].url", list, i)
		err := normalize(field, url)
		room -= len(*url)
		if err == nil && room < 0 {
			return &FieldError{field, "the URLs of rules and variants together are over the limit of 64 KiB"}
		}
		return err
	}
	for i := range next.Rules {
		if err := normalizeRouted("rules", i, &next.Rules[i].URL); err != nil {
			return err
		}
	}
	for i := range next.Variants {
		if err := normalizeRouted("variants", i, &next.Variants[i].URL); err != nil {
			return err
		}
	}
	return nil
}

// normalizeSettings checks next and converts it to its stored form. Values that are unchanged from old are not
// checked again, so that an expired link can still be given a new title.
func (s *Service) normalizeSettings(old link.Settings, next *link.Settings, now time.Time) error {
	if err := s.normalizeDestinations(&old, next); err != nil {
		return err
	}
	if err := normalizeRouting(next); err != nil {
		return err
	}
	next.Campaign = strings.TrimSpace(next.Campaign)
	if strings.ContainsFunc(next.Campaign, unicode.IsControl) {
		return &FieldError{"campaign", "must be one line of text, without control characters"}
	}

	switch next.RedirectStatus {
	case 0:
		next.RedirectStatus = http.StatusFound
	case http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	default:
		return &FieldError{"redirect_status", fmt.Sprintf("must be 301, 302, 307 or 308, not %d", next.RedirectStatus)}
	}

	next.StartsAt, next.ExpiresAt = link.TruncateTime(next.StartsAt), link.TruncateTime(next.ExpiresAt)
	switch expiry := next.ExpiresAt; {
	case expiry.IsZero():
		return nil
	case !expiry.Equal(old.ExpiresAt) && !expiry.After(now):
		return &FieldError{"expires_at", expiry.Format(time.RFC3339) + " is in the past"}
	case !expiry.After(next.StartsAt):
		return &FieldError{"expires_at", "must be after starts_at, or the link would never work"}
	default:
		return nil
	}
}

// WouldStore reports whether asked, once normalised, equals stored. It ignores the password.
func (s *Service) WouldStore(asked, stored link.Settings) bool {
	asked.PasswordHash = stored.PasswordHash
	return s.normalizeSettings(stored, &asked, s.Now()) == nil && sameSettings(&asked, &stored)
}
