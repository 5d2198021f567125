package links

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
	"github.com/kurz-links/kurz/services/internal/testenv/linktest"
)

func TestFormHasEverySetting(t *testing.T) {
	// Metadata is for programs, and a link is disabled by a button on its page.
	notInForm := []string{"metadata", "disabled"}
	want := linktest.Changes(t)
	want.Password, want.Metadata, want.Disabled = "", nil, false
	got, problem := formOf(protofields.Copy(&kurzv1.Link{}, want), web.Clock{}).changes()
	if problem.Text != "" || !proto.Equal(got, want) {
		t.Errorf("formOf and changes give %v (%s), want %v", got, problem.Text, want)
	}
	markup, err := fs.ReadFile(templates, "templates/_link.html")
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range linktest.Fields() {
		name := string(field.Name())
		if slices.Contains(notInForm, name) {
			continue
		}
		if !slices.ContainsFunc(editables, func(e editable) bool { return e.path == name }) {
			t.Errorf("add %s to editables", name)
		}
		if !strings.Contains(string(markup), `"`+name) {
			t.Errorf("_link.html has no input for %s", name)
		}
	}
}
