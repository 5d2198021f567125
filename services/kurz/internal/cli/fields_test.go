package cli

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/alecthomas/kong"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
	"github.com/kurz-links/kurz/services/internal/testenv/linktest"
)

func TestEverySettingHasAFlag(t *testing.T) {
	var f fields
	_, err := kong.Must(&f).Parse(append(strings.Fields(`--title Ünïcode --tag b,a --metadata team=web --metadata empty=
		--starts-at 2100-03-01T12:00:00Z --expires-at 2500-03-01T12:00:00Z --disabled --redirect-status 308 --forward-query
		--password sesame --max-clicks 3 --rule country=DE,system=ios,device=tablet,language=de,url=https://example.de/
		--variant 2=https://example.com/b --track-conversions --campaign`), "Spring sale"))
	if err != nil {
		t.Fatal(err)
	}
	got, given, err := f.changes()
	want := linktest.Changes(t)
	want.Url = ""
	if err != nil || !proto.Equal(got, want) {
		t.Errorf("the flags give %v (%v), want %v", got, err, want)
	}
	clearFlag, _ := reflect.TypeFor[editCommand]().FieldByName("Clear")
	// The two others are reset by --enabled and --redirect-status 302.
	resettable := append(strings.Split(clearFlag.Tag.Get("enum"), ","), "disabled", "redirect_status")
	for _, field := range linktest.Fields() {
		if name := string(field.Name()); name != "url" && (!slices.Contains(given, name) || !slices.Contains(resettable, name)) {
			t.Errorf("%s is missing from the update mask, or from --clear", name)
		}
	}
}

func TestShowPrintsEverySetting(t *testing.T) {
	printed := func(l *kurzv1.Link) string {
		var out bytes.Buffer
		rows := table{tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)}
		addLink(rows, l)
		if err := rows.Flush(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	full := protofields.Copy(&kurzv1.Link{}, linktest.Changes(t))
	for _, field := range linktest.Fields() {
		without := proto.CloneOf(full)
		without.ProtoReflect().Clear(without.ProtoReflect().Descriptor().Fields().ByName(field.Name()))
		// A disabled link is shown by its state.
		if field.Name() != "disabled" && printed(without) == printed(full) {
			t.Errorf("addLink does not print %s", field.Name())
		}
	}
}
