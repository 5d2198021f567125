package reference

import (
	"encoding/json"
	"maps"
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
		"/v1/click-history.csv: text/csv of binary", "/v1/links/{code}/stats.csv: text/csv of binary", "/v1/misses.csv: text/csv of binary", "/v1/stats.csv: text/csv of binary",
		"/v1/clicks: text/event-stream of Click", "/v1/links/{code}/clicks: text/event-stream of Click",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGroupsHaveNamesAndSamplesFitTheirCalls(t *testing.T) {
	groups, _, err := loadReference()
	if err != nil {
		t.Fatal(err)
	}
	unused := maps.Clone(samples)
	for _, g := range groups {
		if g.Name == g.tag {
			t.Errorf("groupOrder lacks %s", g.tag)
		}
		for _, call := range g.Calls {
			if call.Sample == "" {
				continue
			}
			delete(unused, call.ID)
			var body map[string]json.RawMessage
			if err := json.Unmarshal([]byte(call.Sample), &body); err != nil {
				t.Errorf("the sample of %s: %v", call.ID, err)
			}
			for name := range body {
				if !slices.ContainsFunc(call.Body, func(f apiField) bool { return f.Name == name }) {
					t.Errorf("%s has no field %s", call.ID, name)
				}
			}
		}
	}
	if len(unused) > 0 {
		t.Errorf("these samples have no call: %v", unused)
	}
}
