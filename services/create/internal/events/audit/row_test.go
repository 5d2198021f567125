package audit

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

func TestEventOutlivesTheErasureOfAnotherThatEndsInTheSamePart(t *testing.T) {
	l, ctx := newLog(t), t.Context()
	state := func(code string) *kurzv1.AuditState {
		return &kurzv1.AuditState{Resource: &kurzv1.AuditState_Link{Link: &kurzv1.Link{Code: code, Title: strings.Repeat("x", maxPart*2/3)}}}
	}
	for _, name := range []string{"a", "b"} {
		e := &kurzv1.AuditEvent{Id: "evt_" + name, WorkspaceId: name, Type: "link.updated", Time: timestamppb.Now(), Before: state(name), After: state(name)}
		if err := l.Append(ctx, e, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := l.RemoveAll(ctx, "a"); err != nil {
		t.Fatal(err)
	}
	if got := listAll(t, l, "b", 10); len(got) != 1 || !proto.Equal(got[0].GetBefore(), state("b")) {
		t.Errorf("got %.200v", got)
	}
}
