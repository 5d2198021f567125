package links

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/link"
)

func TestTagIsChosenUpToItsLimit(t *testing.T) {
	f := newFixture(t)
	tagged := ImportRow{Link: link.Link{Settings: link.Settings{URL: plain.URL, Tags: []string{"sms"}}}}
	add := func(from, n int) {
		rows := make([]ImportRow, n)
		for i := range rows {
			rows[i] = tagged
			rows[i].Link.Code = fmt.Sprint("n", from+i)
		}
		f.importRows(rows, ImportOptions{})
	}
	for from := 0; from < maxTaggedLinks; from += 1000 {
		add(from, 1000)
	}
	if chosen, err := f.ChooseByTag(t.Context(), owner.Workspace, "SMS"); err != nil || len(chosen) != maxTaggedLinks {
		t.Fatalf("got %d links, and %v", len(chosen), err)
	}
	add(maxTaggedLinks, 1)
	if _, err := f.ChooseByTag(t.Context(), owner.Workspace, "SMS"); err == nil || !strings.Contains(err.Error(), "campaign") {
		t.Errorf("got %v, want a refusal that names campaigns", err)
	}
}
