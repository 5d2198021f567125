package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/model/apilink"
)

// printLink prints the result of a call.
func (c *connection) printLink(l *kurzv1.Link, err error) error {
	if err != nil {
		return err
	}
	return c.printResult(l, func(t table) { addLink(t, l) })
}

func addLink(t table, l *kurzv1.Link) {
	t.field("Short URL", l.GetShortUrl())
	if l.GetPurgedAt() != nil {
		t.field("State", "purged: only its code is kept, which answers 410")
		t.field("Purged", timeText(l.GetPurgedAt()))
		t.field("Workspace", l.GetWorkspaceId())
		return
	}
	t.field("Destination", l.GetUrl())
	if why := apilink.Destinations(l)[0].Unused; why != "" {
		t.field("Note", "nobody goes to this destination, because "+why)
	}
	t.field("State", stateName(l))
	t.field("Block reason", l.GetBlockReason())
	t.field("Title", l.GetTitle())
	t.field("Tags", strings.Join(l.GetTags(), ", "))
	t.field("Campaign", l.GetCampaign())
	for _, key := range slices.Sorted(maps.Keys(l.GetMetadata())) {
		t.field("Metadata", key+"="+l.GetMetadata()[key])
	}
	t.field("Redirect", strconv.Itoa(int(l.GetRedirectStatus())))
	if l.GetForwardQuery() {
		t.field("Query", "forwarded")
	}
	if l.GetTrackConversions() {
		t.field("Conversions", "tracked")
	}
	if l.GetHasPassword() {
		t.field("Password", "set")
	}
	if l.GetMaxClicks() > 0 {
		t.field("Click limit", fmt.Sprintf("%d of %d used", l.GetClicksUsed(), l.GetMaxClicks()))
	}
	for _, r := range l.GetRules() {
		t.field("Rule", ruleText(r))
	}
	for _, v := range l.GetVariants() {
		t.field("Variant", variantText(v))
	}
	t.field("Starts", timeText(l.GetStartsAt()))
	t.field("Expires", timeText(l.GetExpiresAt()))
	t.field("Owner", nameWithID(l.GetOwnerName(), l.GetOwnerId()))
	t.field("Created", timeText(l.GetCreatedAt())+" by "+nameWithID(l.GetCreatedByName(), l.GetCreatedBy()))
	t.field("Updated", timeText(l.GetUpdatedAt()))
	t.field("Deleted", timeText(l.GetDeletedAt()))
	t.field("Workspace", l.GetWorkspaceId())
	t.field("Version", number(l.GetVersion()))
}

// nameWithID shows the id too, because that is what other commands take.
func nameWithID(name, id string) string {
	if name == "" || name == id || id == auth.AdminKeyID {
		return id
	}
	return name + " (" + id + ")"
}

func stateName(l *kurzv1.Link) string {
	name := apilink.StateName(l)
	if l.GetWorkspaceSuspended() {
		return name + " (workspace suspended)"
	}
	if l.GetDomainRetired() {
		return name + " (domain retired)"
	}
	return name
}
