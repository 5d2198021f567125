package links

import (
	"strings"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
)

func TestSavedIsSaidOnlyIfVisitorsGetTheChange(t *testing.T) {
	stored := &kurzv1.Link{
		Url:      "main.example?utm_source=a",
		Rules:    []*kurzv1.Rule{{Url: "de.example?utm_source=own", Country: "DE"}},
		Variants: []*kurzv1.Variant{{Url: "a.example?utm_source=own", Weight: 1}, {Url: "b.example?utm_source=own", Weight: 1}},
	}
	for name, c := range map[string]struct {
		edit func(*linkForm)
		want string
	}{
		"the title":           {func(f *linkForm) { f.Title = "New" }, "Saved."},
		"a variant":           {func(f *linkForm) { f.Variants[0].URL = "new.example" }, "Saved."},
		"a paused variant":    {func(f *linkForm) { f.Variants[0].Weight = "0" }, "Saved."},
		"the end of the test": {func(f *linkForm) { f.URL, f.Variants = "new.example", nil }, "Saved."},
		"both":                {func(f *linkForm) { f.URL, f.Variants[0].URL = "new.example", "new.example" }, "Saved."},
		"UTM for all":         {func(f *linkForm) { f.UTM.Fields[1].Value = "email" }, "Saved."},

		"the destination":         {func(f *linkForm) { f.URL = "new.example" }, "Stored, but nobody goes to the destination"},
		"the winner":              {func(f *linkForm) { f.URL = f.Variants[0].URL }, "Stored, but nobody goes to the destination"},
		"a variant with weight 0": {func(f *linkForm) { f.Variants[0] = variantRow{URL: "new.example", Weight: "0"} }, "Stored, but nobody goes to variant 1"},
		"a hidden rule": {
			func(f *linkForm) {
				f.Rules = append(f.Rules, ruleRow{URL: "new.example", Country: "DE", System: "ios"})
			},
			"Stored, but nobody goes to the URL of rule 2",
		},
		"a weight behind a rule": {func(f *linkForm) { f.Rules[0].Country, f.Variants[1].Weight = "", "5" }, "Stored, but nobody goes to variant 2"},
		"UTM that all override":  {func(f *linkForm) { f.UTM.Fields[0].Value = "b" }, "Stored, but no visitor gets the UTM change"},
	} {
		f := formOf(stored, web.Clock{})
		base := f.fingerprints()
		c.edit(&f)
		changes, problem := f.changes()
		if got := f.outcome(protofields.Copy(&kurzv1.Link{}, changes), base); problem.Text != "" || !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q (%s), want %q", name, got, problem.Text, c.want)
		}
	}
}
