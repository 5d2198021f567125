package web

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestPostedTimesAreInTheFormsZone(t *testing.T) {
	for form, want := range map[string]string{
		"t=2030-01-31T18:00":                          "2030-01-31T18:00:00Z",
		"t=2030-01-31T18:00:30&zone=Asia/Kolkata":     "2030-01-31T12:30:30Z",
		"t=2030-03-31T03:00&zone=Europe/Berlin":       "2030-03-31T01:00:00Z",
		"t=2030-03-31T02:30&zone=Europe/Berlin":       "There is no Mar 31, 2030, 02:30 in Europe/Berlin",
		"t=2030-03-10T02:30&zone=America/New_York":    "There is no Mar 10, 2030, 02:30 in America/New_York",
		"t=2030-10-06T02:15&zone=Australia/Lord_Howe": "There is no Oct 6",
		"t=2030-10-27T02:30&zone=Europe/Berlin":       "2030-10-27T00:30:00Z",
		"t=2030-11-03T01:30&zone=America/New_York":    "2030-11-03T05:30:00Z",
		"t=2030-01-31T18:00&zone=Mars/Olympus":        "does not know the time zone Mars/Olympus",
		"t=soon":                                      "Enter a date and time",

		"t=2030-10-27T02:30&zone=Europe/Berlin&t_shown=2030-10-27T02:30&t_stored=2030-10-27T01:30:15.5Z": "2030-10-27T01:30:15.5Z",
		"t=2030-10-27T04:30&zone=Europe/Berlin&t_shown=2030-10-27T02:30&t_stored=2030-10-27T01:30:15.5Z": "2030-10-27T03:30:00Z",
	} {
		values, err := url.ParseQuery(form)
		if err != nil {
			t.Fatal(err)
		}
		in := (&Request{HTTP: &http.Request{PostForm: values}}).PostedTime("t")
		if got := in.Instant() + " " + in.Problem; !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", form, got, want)
		}
	}
}
