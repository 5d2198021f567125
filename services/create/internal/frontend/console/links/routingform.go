package links

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

type ruleRow struct{ URL, Country, System, Device, Language, Error string }

type variantRow struct{ URL, Weight, Error string }

func rowOfRule(r *kurzv1.Rule) ruleRow {
	return ruleRow{URL: r.GetUrl(), Country: r.GetCountry(), System: r.GetSystem(), Device: r.GetDevice(), Language: r.GetLanguage()}
}

func rowOfVariant(v *kurzv1.Variant) variantRow {
	return variantRow{URL: v.GetUrl(), Weight: strconv.Itoa(int(v.GetWeight()))}
}

func (r ruleRow) String() string { return r.URL + " for " + cmp.Or(r.conditions(), "everybody") }

func (r ruleRow) conditions() string {
	var conditions []string
	for _, c := range [][2]string{{"country", r.Country}, {"system", web.DisplayName(r.System)}, {"device", r.Device}, {"language", r.Language}} {
		if c[1] != "" {
			conditions = append(conditions, c[0]+" "+c[1])
		}
	}
	return strings.Join(conditions, " and ")
}

func (r variantRow) String() string { return r.URL + " with weight " + r.Weight }

func describeRows[Row fmt.Stringer](rows []Row) string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = row.String()
	}
	return strings.Join(lines, "; ")
}

func rowName(list string, i int) string { return fmt.Sprintf("%s[%d]", list, i) }

func cell(form url.Values, name string, row int) string {
	if row >= len(form[name]) {
		return ""
	}
	return strings.TrimSpace(form[name][row])
}

// readRules skips empty rows. Without JavaScript, emptying a row is how the user removes it.
func readRules(form url.Values) (rows []ruleRow) {
	for i := range form["rule_url"] {
		row := ruleRow{
			URL: cell(form, "rule_url", i), Country: cell(form, "rule_country", i), System: cell(form, "rule_system", i),
			Device: cell(form, "rule_device", i), Language: cell(form, "rule_language", i),
		}
		if row != (ruleRow{}) {
			rows = append(rows, row)
		}
	}
	return rows
}

func readVariants(form url.Values) (rows []variantRow) {
	for i := range form["variant_url"] {
		if row := (variantRow{URL: cell(form, "variant_url", i), Weight: cell(form, "variant_weight", i)}); row != (variantRow{}) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (f linkForm) addRouting(out *kurzv1.LinkChanges) web.FormError {
	for i, r := range f.Rules {
		if r.URL == "" {
			return web.Invalid(rowName("rules", i), "Enter where these visitors should go.")
		}
		out.Rules = append(out.Rules, &kurzv1.Rule{Url: r.URL, Country: r.Country, System: r.System, Device: r.Device, Language: r.Language})
	}
	for i, variant := range f.Variants {
		weight, err := strconv.ParseUint(cmp.Or(variant.Weight, "1"), 10, 31)
		if err != nil || variant.URL == "" {
			return web.Invalid(rowName("variants", i), "Enter a destination, and a whole number as its weight.")
		}
		out.Variants = append(out.Variants, &kurzv1.Variant{Url: variant.URL, Weight: int32(weight)})
	}
	return web.FormError{}
}

// RuleRows are the rules with their errors, and an empty row to fill in.
func (f linkForm) RuleRows() []ruleRow {
	rows := append(slices.Clone(f.Rules), ruleRow{})
	for i := range rows {
		rows[i].Error = f.Error.For(rowName("rules", i))
	}
	return rows
}

// VariantRows is like RuleRows, but returns at least the two rows that a split needs.
func (f linkForm) VariantRows() []variantRow {
	rows := slices.Concat(f.Variants, make([]variantRow, max(1, 2-len(f.Variants))))
	for i := range rows {
		rows[i].Error = f.Error.For(rowName("variants", i))
	}
	return rows
}

// Systems are the options of a rule's system.
func (r ruleRow) Systems() []web.Choice {
	return web.Choose(r.System, web.Option("", "Any"), web.Option("ios", "iOS"), web.Option("android", "Android"),
		web.Option("windows", "Windows"), web.Option("macos", "macOS"), web.Option("linux", "Linux"))
}

// Devices are the options of a rule's device.
func (r ruleRow) Devices() []web.Choice {
	return web.Choose(r.Device, web.Option("", "Any"), web.Option("desktop", "Desktop"), web.Option("mobile", "Mobile"), web.Option("tablet", "Tablet"))
}
