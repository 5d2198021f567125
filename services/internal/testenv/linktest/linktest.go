// Package linktest holds one example of every link setting. Tests pass it through each place that
// handles links, so a place that drops a new setting fails its own test.
package linktest

import (
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

var (
	start  = time.Date(2100, 3, 1, 12, 0, 0, 0, time.UTC)
	expiry = time.Date(2500, 3, 1, 12, 0, 0, 0, time.UTC)
)

// Settings returns settings in their stored form, none of which has its default.
func Settings(t testing.TB) link.Settings {
	t.Helper()
	s := link.Settings{
		URL: "https://example.com/", Title: "Ünïcode", Tags: []string{"b", "a"}, Metadata: map[string]string{"team": "web", "empty": ""},
		StartsAt: start, ExpiresAt: expiry, Disabled: true, RedirectStatus: 308, ForwardQuery: true, PasswordHash: "hash", MaxClicks: 3,
		Rules:    []link.Rule{{URL: "https://example.de/", Country: "DE", System: "ios", Device: "tablet", Language: "de"}},
		Variants: []link.Variant{{URL: "https://example.com/b", Weight: 2}},
		Campaign: "Spring sale", TrackConversions: true,
	}
	for field, value := range reflect.ValueOf(s).Fields() {
		if value.IsZero() {
			t.Fatalf("give %s a value in linktest.Settings", field.Name)
		}
	}
	return s
}

// Changes returns Settings as the API has them, with a password in place of the hash.
func Changes(t testing.TB) *kurzv1.LinkChanges {
	t.Helper()
	c := &kurzv1.LinkChanges{
		Url: "https://example.com/", Title: "Ünïcode", Tags: []string{"b", "a"}, Metadata: map[string]string{"team": "web", "empty": ""},
		StartsAt: timestamppb.New(start), ExpiresAt: timestamppb.New(expiry), Disabled: true, RedirectStatus: 308, ForwardQuery: true,
		Password: "sesame", MaxClicks: 3,
		Rules:    []*kurzv1.Rule{{Url: "https://example.de/", Country: "DE", System: "ios", Device: "tablet", Language: "de"}},
		Variants: []*kurzv1.Variant{{Url: "https://example.com/b", Weight: 2}},
		Campaign: "Spring sale", TrackConversions: true,
	}
	for _, field := range Fields() {
		if !c.ProtoReflect().Has(field) {
			t.Fatalf("give %s a value in linktest.Changes", field.Name())
		}
		for _, m := range []proto.Message{&kurzv1.Link{}, &kurzv1.CreateLinkRequest{}, &kurzv1.LinkUpdate{}, &kurzv1.PortableLink{}} {
			if message := m.ProtoReflect().Descriptor(); message.Fields().ByName(field.Name()) == nil {
				t.Fatalf("add the field %s to the message %s", field.Name(), message.Name())
			}
		}
	}
	return c
}

// Fields returns the fields of LinkChanges that are settings, without the password. The owner is no setting.
func Fields() (settings []protoreflect.FieldDescriptor) {
	all := new(kurzv1.LinkChanges).ProtoReflect().Descriptor().Fields()
	for i := range all.Len() {
		if name := all.Get(i).Name(); name != "version" && name != "password" && name != "owner_id" {
			settings = append(settings, all.Get(i))
		}
	}
	return settings
}
