package auditlog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
)

func TestAuditChangesAreDescribedForUsers(t *testing.T) {
	zone, _ := web.LoadZone("Europe/Berlin")
	clock := web.Clock{Now: time.Date(2026, 1, 1, 0, 0, 0, 0, zone)}
	state := func(l *kurzv1.Link) *kurzv1.AuditState {
		return &kurzv1.AuditState{Resource: &kurzv1.AuditState_Link{Link: l}}
	}
	r := rowOf(clock, &kurzv1.AuditEvent{Before: state(&kurzv1.Link{Url: "a", MaxClicks: 5}), After: state(&kurzv1.Link{
		Url: "b", Metadata: map[string]string{"k": "2"}, ExpiresAt: timestamppb.New(clock.Now), Disabled: true,
		Rules: []*kurzv1.Rule{{Url: "c", Country: "DE"}}, Variants: []*kurzv1.Variant{{Url: "d", Weight: 3}},
	})})
	var got []string
	for _, c := range r.Changes {
		got = append(got, fmt.Sprintf("%s: %s > %s", c.Label, c.Before, c.After))
	}
	want := []string{
		"Destination: a > b", "Metadata k:  > 2", "Expiry:  > Jan 1, 2026, 00:00 CET", "Disabled: no > yes", "Click limit: 5 > ",
		"Rule 1:  > c for country DE", "A/B variant 1:  > d with weight 3",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestErasedEventsSaySo(t *testing.T) {
	tombstone := &kurzv1.AuditState{Resource: &kurzv1.AuditState_Link{Link: &kurzv1.Link{Domain: "go.example", Code: "a", PurgedAt: timestamppb.Now()}}}
	workspace := &kurzv1.AuditState{Resource: &kurzv1.AuditState_Workspace{Workspace: &kurzv1.Workspace{Id: "ws_1"}}}
	invitation := &kurzv1.AuditState{Resource: &kurzv1.AuditState_Invitation{Invitation: &kurzv1.Invitation{Role: "admin"}}}
	for e, want := range map[*kurzv1.AuditEvent]string{
		{Type: "link.created", After: tombstone}:                    "go.example/a: The details were erased",
		{Type: "link.updated", Before: tombstone, After: tombstone}: "go.example/a: The details were erased",
		{Type: "link.purged", Before: tombstone, After: tombstone}:  "go.example/a: Erased for good",
		{Type: "workspace.erased", Before: workspace}:               "ws_1: The workspace",
		{Type: "invitation.created", After: invitation}:             ": The address was erased",
	} {
		if r := rowOf(web.Clock{Now: time.Now()}, e); !strings.HasPrefix(r.Subject+": "+r.Note, want) {
			t.Errorf("%s is shown as %q and %q, want %q", e.GetType(), r.Subject, r.Note, want)
		}
	}
}
