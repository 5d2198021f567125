package links

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

// notIdentifying has the fields of an import's row that may differ between rows that are one link, and why.
var notIdentifying = map[string]string{
	"Link.Kind":           "a generated code always matches as spelt",
	"Link.Workspace":      "it is the caller's",
	"Link.Version":        "a later export changes it",
	"Link.CreatedAt":      "a spreadsheet changes it",
	"Link.UpdatedAt":      "a spreadsheet changes it",
	"Link.CreatedBy":      "it depends on the importing key",
	"Link.CreatorUserID":  "it depends on the importing key",
	"Link.OwnerID":        "it depends on the importing key",
	"Link.DeletedAt":      "no file has it",
	"Link.PurgedAt":       "no file has it",
	"Link.BlockReason":    "it only explains BlockedAt",
	"Link.CreateToken":    "the import sets it",
	"Link.LastWrite":      "the import sets it",
	"Link.Import.At":      "the import sets it",
	"Link.Import.Version": "the import sets it",
	"Link.Import.Clicks":  "a later export changes it",
	"Fields":              "it only says what to change in a link that exists",
	"Inexact":             "it only says what to change in a link that exists",
	"Existing":            "it is a result",
	"Outcome":             "it is a result",
	"Err":                 "it is a result",
	"Moved":               "it is a result",
	"Warnings":            "it is a result",
}

func sampleRow() ImportRow {
	return ImportRow{Link: link.Link{Settings: link.Settings{
		URL: "https://example.com/", Title: "Title", Tags: []string{"b", "a"}, Metadata: map[string]string{"k": "v"}, RedirectStatus: 302, MaxClicks: 5,
		Rules: []link.Rule{{URL: "https://example.com/de", Country: "DE"}}, Variants: []link.Variant{{URL: "https://example.com/a", Weight: 1}},
	}}}
}

func identified(t *testing.T, row ImportRow) link.Link {
	t.Helper()
	wantErr(t, newIdentities([]byte("key"), "ours").identify(t.Context(), &row), nil)
	return row.Link
}

// changeEachField changes each exported field beneath v in turn, calls check, and changes it back.
func changeEachField(t *testing.T, path string, v reflect.Value, check func(path string)) {
	if _, exempt := notIdentifying[path]; exempt {
		return
	}
	changed := reflect.New(v.Type()).Elem()
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		changed.Set(reflect.ValueOf(noon))
	case v.Kind() == reflect.Struct:
		if path != "" {
			path += "."
		}
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() {
				changeEachField(t, path+field.Name, v.Field(i), check)
			}
		}
		return
	case v.Kind() == reflect.Slice && v.Len() > 0:
		changeEachField(t, path+"[0]", v.Index(0), check)
		return
	case v.Type() == reflect.TypeFor[map[string]string]():
		changed.Set(reflect.ValueOf(map[string]string{"k": "changed"}))
	case v.Kind() == reflect.String:
		changed.SetString(v.String() + "x")
	case v.Kind() == reflect.Bool:
		changed.SetBool(!v.Bool())
	case v.CanInt():
		changed.SetInt(v.Int() + 1)
	default:
		t.Fatalf("this test can't change %s; give it a value in sampleRow, or add a case for its type", path)
	}
	before := reflect.ValueOf(v.Interface())
	v.Set(changed)
	check(path)
	v.Set(before)
}

func TestEveryFieldOfARowIdentifiesItOrIsExempt(t *testing.T) {
	row := sampleRow()
	seen := map[link.Token]string{identified(t, row).CreateToken: "nothing"}
	changeEachField(t, "", reflect.ValueOf(&row).Elem(), func(path string) {
		token := identified(t, row).CreateToken
		if other, taken := seen[token]; taken {
			t.Errorf("changing %s gives the same token as changing %s; add it to link.Fields, or to notIdentifying", path, other)
		}
		seen[token] = path
	})
}

// If one of these codes changes, files that were imported before are imported a second time.
func TestDerivedCodesNeverChange(t *testing.T) {
	full := sampleRow()
	full.Password, full.Link.Import.ClicksUsed, full.Link.RedirectStatus = "secret", 2, 301
	full.Link.StartsAt, full.Link.ExpiresAt, full.Link.BlockedAt = noon, noon.Add(time.Hour), noon
	full.Link.Disabled, full.Link.ForwardQuery = true, true

	ids, legacy := newIdentities([]byte("key"), "ours"), full
	legacy.Link.CreateToken = ids.baseToken(&legacy)
	ids.nextCode(&legacy)

	bare := ImportRow{Link: link.Link{Settings: link.Settings{URL: "https://example.com/", RedirectStatus: 302}}}
	got := [...]string{legacy.Link.Code, identified(t, full).Code, identified(t, bare).Code}
	if want := [...]string{"pcyVOGOrU5y", "CSwXR0Ixz2k", "JHDprLHi8Vg"}; got != want {
		t.Errorf("the codes are %q, want %q", got, want)
	}
}

func TestPasswordReachesATokenOnlyThroughTheSlowHash(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	row := sampleRow()
	row.Password = "secret"
	// Nothing else in identify looks at the context.
	wantErr(t, newIdentities([]byte("key"), "ours").identify(ended, &row), context.Canceled)
}
