package links

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

// campaignField is the index of utm_campaign among the fields.
const campaignField = 2

// utm is the form's UTM builder. A link stores the parameters only in its destinations, so the edit form reads
// them back from there.
type utm struct {
	Fields [5]utmField
	// ReplaceOwn also changes the destinations that have a value of their own.
	ReplaceOwn bool
}

// utmField is one campaign parameter.
type utmField struct {
	Name, Label, Example string
	Value                string
	// Was is the value with which the form was opened. A destination that has it follows a change or a removal.
	// Any other value is the destination's own.
	Was string
}

func newUTM() utm {
	return utm{Fields: [...]utmField{
		{Name: "utm_source", Label: "Source", Example: "newsletter"},
		{Name: "utm_medium", Label: "Medium", Example: "email"},
		{Name: "utm_campaign", Label: "Campaign", Example: "spring_sale"},
		{Name: "utm_term", Label: "Term"},
		{Name: "utm_content", Label: "Content"},
	}}
}

// utmOf takes its values from the first destination. It leaves out a parameter that some destination lacks,
// because saving the form would then add it there without being asked to.
func utmOf(destinations []*string) utm {
	u := newUTM()
	for i := range u.Fields {
		f := &u.Fields[i]
		if !slices.ContainsFunc(destinations, func(d *string) bool { return parameterOf(*d, f.Name) == "" }) {
			f.Was = parameterOf(*destinations[0], f.Name)
			f.Value = f.Was
		}
	}
	return u
}

func readUTM(r *web.Request) utm {
	u := newUTM()
	u.ReplaceOwn = r.Posted("utm_replace") != ""
	for i := range u.Fields {
		f := &u.Fields[i]
		f.Was = r.Trimmed(f.Name + "_was")
		f.Value = f.Was
		if r.HTTP.PostForm.Has(f.Name) {
			f.Value = r.Trimmed(f.Name)
		}
	}
	return u
}

// Used reports whether any parameter is set, or is being removed.
func (u utm) Used() bool { return slices.ContainsFunc(u.Fields[:], utmField.used) }

func (f utmField) used() bool { return f.Value != "" || f.Was != "" }

func (f utmField) changed() bool { return f.Value != f.Was }

// applyTo changes the destinations, of which the first is the link's own URL. A value that was just typed
// always replaces the one in that URL. keptOwn reports that some destination did not follow a change.
func (u utm) applyTo(destinations []*string) (keptOwn bool) {
	for i, d := range destinations {
		for _, f := range u.Fields {
			switch has := parameterOf(*d, f.Name); {
			case *d == "" || !f.used() || has == f.Value:
			case has == "" || has == f.Was || u.ReplaceOwn || i == 0 && f.changed() && f.Value != "":
				*d = withParameter(*d, f.Name, f.Value)
			default:
				keptOwn = keptOwn || f.changed()
			}
		}
	}
	return keptOwn
}

// campaignFor returns the campaign of a link whose form has typed in that field. A new utm_campaign fills the field,
// unless the user gave another campaign, or it is too long for one.
func (u utm) campaignFor(typed string) string {
	f := u.Fields[campaignField]
	if f.changed() && f.Value != "" && (typed == "" || typed == f.Was) && utf8.RuneCountInString(f.Value) <= maxCampaignLength {
		return f.Value
	}
	return typed
}

// rebase takes from current the parameters that the user did not change, and returns the ones that they did.
func (u *utm) rebase(current utm) (c web.Conflict) {
	for i := range u.Fields {
		f, stored := &u.Fields[i], current.Fields[i].Value
		if f.changed() {
			theirs := stored != f.Was
			c = c.With(web.FieldChange{
				Field: f.Name, Theirs: web.NewValue(theirs, stored), Yours: web.NewValue(true, f.Value), Clash: theirs && stored != f.Value,
			})
		} else {
			f.Value = stored
		}
		f.Was = stored
	}
	return c
}

// splitQuery cuts a URL around its query. fragment includes the "#".
func splitQuery(destination string) (base string, pairs []string, fragment string) {
	rest, _, _ := strings.Cut(destination, "#")
	base, query, _ := strings.Cut(rest, "?")
	if query != "" {
		pairs = strings.Split(query, "&")
	}
	return base, pairs, destination[len(rest):]
}

func isNamed(name string) func(pair string) bool {
	return func(pair string) bool { return strings.HasPrefix(pair+"=", name+"=") }
}

// parameterOf returns the first value of a query parameter, as a text input would hold it.
func parameterOf(destination, name string) string {
	_, pairs, _ := splitQuery(destination)
	at := slices.IndexFunc(pairs, isNamed(name))
	if at < 0 {
		return ""
	}
	_, value, _ := strings.Cut(pairs[at], "=")
	if plain, err := url.QueryUnescape(value); err == nil {
		value = plain
	}
	return oneLine(web.ValidText(value))
}

// withParameter sets a query parameter, or removes it if value is empty. It leaves every other byte alone.
func withParameter(destination, name, value string) string {
	base, pairs, fragment := splitQuery(destination)
	at := slices.IndexFunc(pairs, isNamed(name))
	if at < 0 {
		at = len(pairs)
	}
	pairs = slices.DeleteFunc(pairs, isNamed(name))
	if value != "" {
		pairs = slices.Insert(pairs, at, name+"="+url.QueryEscape(value))
	}
	if len(pairs) == 0 {
		return base + fragment
	}
	return base + "?" + strings.Join(pairs, "&") + fragment
}
