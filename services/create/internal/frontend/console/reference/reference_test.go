package reference

import (
	"slices"
	"testing"
)

func TestTheReferenceNamesWhatIsNotJSON(t *testing.T) {
	groups, _, err := loadReference()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, g := range groups {
		for _, call := range g.Calls {
			if call.Media != "" {
				got = append(got, call.Path+": "+call.Media+" of "+call.Returns.Type)
			}
		}
	}
	want := []string{
		"/v1/links/{code}/qr: image/png or image/svg+xml of binary",
		"/v1/links/{code}/stats.csv: text/csv of binary", "/v1/misses.csv: text/csv of binary", "/v1/stats.csv: text/csv of binary",
		"/v1/clicks: text/event-stream of Click", "/v1/links/{code}/clicks: text/event-stream of Click",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
