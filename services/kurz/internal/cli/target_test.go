package cli

import (
	"slices"
	"testing"
)

func TestAnArgumentWithASlashIsAShortURLOrACode(t *testing.T) {
	for given, want := range map[target][]target{
		{Code: "a"}:                             {{Code: "a"}},
		{Code: "https://go.test/docs/a%20b"}:    {{Code: "docs/a b", Domain: "go.test"}, {Code: "docs/a%20b", Domain: "go.test"}},
		{Code: "a."}:                            {{Code: "a."}},
		{Code: "go.test/a+"}:                    {{Code: "a+", Domain: "go.test"}, {Code: "go.test/a+"}, {Code: "a", Domain: "go.test"}},
		{Code: "docs/intro"}:                    {{Code: "intro", Domain: "docs"}, {Code: "docs/intro"}},
		{Code: "docs/intro", Domain: "go.test"}: {{Code: "docs/intro", Domain: "go.test"}},
		{Code: "go.test/a", Domain: "go.test"}:  {{Code: "a", Domain: "go.test"}, {Code: "go.test/a", Domain: "go.test"}},
	} {
		if got := given.candidates(); !slices.Equal(got, want) {
			t.Errorf("%v reads as %v, want %v", given, got, want)
		}
	}
}
