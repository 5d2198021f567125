package link

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings is the part of a link that its owner controls. A zero time means none.
//
// Idempotency claims store a hash of the JSON form. So keep the names and their order, and have a
// new setting left out while it is zero.
type Settings struct {
	URL            string            `json:"url,omitempty"`
	Title          string            `json:"title,omitempty"`
	Tags           []string          `json:"tags,omitempty"`
	Metadata       map[string]string `json:"metadata,omitempty"`
	StartsAt       time.Time         `json:"starts_at,omitzero"`
	ExpiresAt      time.Time         `json:"expires_at,omitzero"`
	Disabled       bool              `json:"disabled,omitempty"`
	RedirectStatus int               `json:"redirect_status,omitempty"`
	ForwardQuery   bool              `json:"forward_query,omitempty"`
	// PasswordHash is empty, or from package password.
	PasswordHash string `json:"password,omitempty"`
	// MaxClicks is 0 for no limit.
	MaxClicks int64     `json:"max_clicks,omitempty"`
	Rules     []Rule    `json:"rules,omitempty"`
	Variants  []Variant `json:"variants,omitempty"`
	// Campaign is put into each click, so a click stays with the campaign that its link had at the time.
	Campaign         string `json:"campaign,omitempty"`
	TrackConversions bool   `json:"track_conversions,omitempty"`
}

// Field is one setting, for code that treats all settings alike.
type Field struct {
	// Name is the setting's name in the API.
	Name string
	// Copy sets the setting in dst to its value in src.
	Copy func(dst, src *Settings)
	// Text is empty for the default value, and differs for any two other values.
	Text func(*Settings) string
	// Descriptive means that the setting makes no difference to visitors, or to how their clicks are counted.
	Descriptive bool
}

// Fields has every setting except the password. Imports derive codes from the names, the texts
// and their order, so none of those may change, and a new setting goes at the end.
var Fields = []Field{
	field("url", verbatim, func(s *Settings) *string { return &s.URL }),
	descriptive(field("title", verbatim, func(s *Settings) *string { return &s.Title })),
	descriptive(field("tags", listText(verbatim), func(s *Settings) *[]string { return &s.Tags })),
	descriptive(field("metadata", mapText, func(s *Settings) *map[string]string { return &s.Metadata })),
	field("starts_at", timeText, func(s *Settings) *time.Time { return &s.StartsAt }),
	field("expires_at", timeText, func(s *Settings) *time.Time { return &s.ExpiresAt }),
	field("disabled", boolText, func(s *Settings) *bool { return &s.Disabled }),
	field("redirect_status", numberText(http.StatusFound), func(s *Settings) *int { return &s.RedirectStatus }),
	field("forward_query", boolText, func(s *Settings) *bool { return &s.ForwardQuery }),
	field("max_clicks", numberText(int64(0)), func(s *Settings) *int64 { return &s.MaxClicks }),
	field("rules", listText(ruleText), func(s *Settings) *[]Rule { return &s.Rules }),
	field("variants", listText(variantText), func(s *Settings) *[]Variant { return &s.Variants }),
	field("campaign", verbatim, func(s *Settings) *string { return &s.Campaign }),
	field("track_conversions", boolText, func(s *Settings) *bool { return &s.TrackConversions }),
}

func field[T any](name string, text func(T) string, in func(*Settings) *T) Field {
	return Field{
		Name: name,
		Copy: func(dst, src *Settings) { *in(dst) = *in(src) },
		Text: func(s *Settings) string { return text(*in(s)) },
	}
}

func descriptive(f Field) Field {
	f.Descriptive = true
	return f
}

func verbatim(text string) string { return text }

func boolText(set bool) string {
	if !set {
		return ""
	}
	return "true"
}

func numberText[N int | int64](byDefault N) func(N) string {
	return func(n N) string {
		if n == byDefault {
			return ""
		}
		return strconv.FormatInt(int64(n), 10)
	}
}

func timeText(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// listText puts each item's text after its length, so that different lists never give the same result.
func listText[T any](itemText func(T) string) func([]T) string {
	return func(items []T) string {
		var joined strings.Builder
		for _, item := range items {
			text := itemText(item)
			joined.WriteString(strconv.Itoa(len(text)) + ":" + text)
		}
		return joined.String()
	}
}

func joinTexts(texts ...string) string { return listText(verbatim)(texts) }

func mapText(m map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		pairs = append(pairs, key, m[key])
	}
	return joinTexts(pairs...)
}

func ruleText(r Rule) string { return joinTexts(r.URL, r.Country, r.System, r.Device, r.Language) }

func variantText(v Variant) string { return joinTexts(v.URL, strconv.Itoa(v.Weight)) }
