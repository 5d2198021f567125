package analytics

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

func TestOnlyAllTimeStatsMissCreatesImportedClicks(t *testing.T) {
	server, create := newStats(t)
	create.Stop()
	stats, err := server.GetWorkspaceStats(as(t, "ours"), &kurzv1.GetWorkspaceStatsRequest{})
	check(t, err)
	if !stats.GetPartial() || !strings.Contains(strings.Join(stats.GetNotes(), " "), "imported clicks are left out") {
		t.Errorf("all time: partial is %v, with the notes %q", stats.GetPartial(), stats.GetNotes())
	}
	stats, err = server.GetWorkspaceStats(as(t, "ours"), &kurzv1.GetWorkspaceStatsRequest{From: timestamppb.New(noon)})
	check(t, err)
	if stats.GetPartial() {
		t.Errorf("a window is partial, with the notes %q", stats.GetNotes())
	}
}
