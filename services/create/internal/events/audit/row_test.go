package audit

import (
	"crypto/sha256"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/store"
)

// appendTwoParts stores an event whose second part is the same in every workspace.
func appendTwoParts(t *testing.T, l *Log, workspace string) *kurzv1.AuditEvent {
	t.Helper()
	state := &kurzv1.AuditState{Resource: &kurzv1.AuditState_Link{Link: &kurzv1.Link{Code: workspace, Title: strings.Repeat("x", maxPart*2/3)}}}
	e := &kurzv1.AuditEvent{
		Id: "evt_" + workspace, WorkspaceId: workspace, Type: "link.updated", Time: &timestamppb.Timestamp{Seconds: 1}, Before: state, After: state,
	}
	if err := l.Append(t.Context(), e, nil); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEventOutlivesTheErasureOfAnotherThatEndsInTheSameBytes(t *testing.T) {
	l := newLog(t)
	appendTwoParts(t, l, "a")
	want := appendTwoParts(t, l, "b")
	if err := l.RemoveAll(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	if got := listAll(t, l, "b", 10); len(got) != 1 || !proto.Equal(got[0], want) {
		t.Errorf("got %.200v", got)
	}
}

// An event of an earlier release can share its last part with one that is erased.
func TestEventThatLostItsLastPartIsStillListed(t *testing.T) {
	l := newLog(t)
	want := appendTwoParts(t, l, "a")
	_, r, err := l.prepare(t.Context(), want)
	if err != nil {
		t.Fatal(err)
	}
	collection, id := partKey(r.data[sha256.Size:])
	if err := store.NewCollection[struct{}](l.docs, collection).Remove(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	want.After = nil
	if got := listAll(t, l, "a", 10); len(got) != 1 || !proto.Equal(got[0], want) {
		t.Errorf("got %.200v", got)
	}
}
