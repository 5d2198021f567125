package create

import (
	"net/url"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/base/protofields"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/testenv/linktest"
)

// edited returns what req makes of a link with no settings.
func edited(t *testing.T, req *kurzv1.UpdateLinkRequest) *kurzv1.Link {
	t.Helper()
	edit, err := toEdit(req)
	if err != nil {
		t.Fatal(err)
	}
	var l link.Link
	for _, set := range edit.Setters {
		set(&l.Settings)
	}
	return fromLink(&l, flags.Origin{}, time.Time{})
}

func TestEachFieldOfLinkChangesIsCopiedAlone(t *testing.T) {
	full := linktest.Changes(t)
	if len(link.Fields) != len(linktest.Fields()) {
		t.Errorf("link.Fields has %d settings, and LinkChanges has %d", len(link.Fields), len(linktest.Fields()))
	}
	for _, field := range linktest.Fields() {
		t.Run(string(field.Name()), func(t *testing.T) {
			value := full.ProtoReflect().Get(field)
			want := edited(t, &kurzv1.UpdateLinkRequest{})
			want.ProtoReflect().Set(want.ProtoReflect().Descriptor().Fields().ByName(field.Name()), value)

			alone := &kurzv1.LinkChanges{}
			alone.ProtoReflect().Set(field, value)
			for _, req := range []*kurzv1.UpdateLinkRequest{
				{Link: full, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{string(field.Name())}}},
				{Link: alone},
			} {
				got := edited(t, req)
				got.State = want.GetState()
				if !proto.Equal(got, want) {
					t.Errorf("%v gives %v, want %v", req, got, want)
				}
			}
		})
	}
}

func TestEveryMessageCarriesEverySetting(t *testing.T) {
	want, stored := linktest.Changes(t), link.Link{Settings: linktest.Settings(t)}
	want.Password = ""
	for _, m := range []proto.Message{
		fromLink(&stored, flags.Origin{}, time.Time{}), toPortable(&stored, true),
		protofields.Copy(&kurzv1.CreateLinkRequest{}, want), protofields.Copy(&kurzv1.LinkUpdate{}, want),
	} {
		if got := protofields.Copy(&kurzv1.LinkChanges{}, m); !proto.Equal(got, want) {
			t.Errorf("%T lacks a field, or fromLink does not set it:\n got %v\nwant %v", m, got, want)
		}
	}
	got, err := toSettings(want)
	got.PasswordHash = stored.PasswordHash
	if diff := cmp.Diff(stored.Settings, got); err != nil || diff != "" {
		t.Errorf("toSettings drops a setting (%v):\n%s", err, diff)
	}
}

func TestPasswordChangesOnlyWhenNamed(t *testing.T) {
	for path, named := range map[string]bool{"password": true, "title": false} {
		edit, err := toEdit(&kurzv1.UpdateLinkRequest{Link: &kurzv1.LinkChanges{Password: "p"}, UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{path}}})
		if err != nil || (edit.Password != nil && *edit.Password == "p") != named {
			t.Errorf("a mask of %s gives %v, %v", path, edit.Password, err)
		}
	}
}

func TestMaskOfAnUnknownFieldIsRefused(t *testing.T) {
	_, err := toEdit(&kurzv1.UpdateLinkRequest{UpdateMask: &fieldmaskpb.FieldMask{Paths: []string{"code"}}})
	if status.Code(err) != codes.InvalidArgument {
		t.Errorf("got %v", err)
	}
}

func TestOddCodesKeepTheirShortURLs(t *testing.T) {
	for _, code := range []string{"Grüße🎉", "a b", "50%", "a?b#c", "a/b", `a\b`, "a&domain=b"} {
		address := shortURL(link.Ref{Domain: "go.example:8", Code: code}, flags.Origin{URL: "https://sho.example", Host: "sho.example"})
		if short, err := url.Parse(address); err != nil || short.Host != "go.example:8" || short.Path != "/"+code {
			t.Errorf("%q has the short URL %s (%v)", code, address, err)
		}
	}
}
