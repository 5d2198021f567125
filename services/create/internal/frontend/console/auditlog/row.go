package auditlog

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/model/auditdiff"
)

// fieldLabels names the fields that the forms label differently from the API. A list has the name of one item.
var fieldLabels = map[string]string{
	"url": "Destination", "starts_at": "Start", "expires_at": "Expiry", "max_clicks": "Click limit",
	"redirect_status": "Redirect", "forward_query": "Passing on the query", "rules": "Rule", "variants": "A/B variant",
	"not_found_redirect": "Redirect for unknown codes", "apple_app_site_association": "Apple app site association",
	"asset_links": "Android asset links", "admin": "Server admin", "from_groups": "Role from groups",
	"track_conversions": "Tracking conversions",
}

// row is an event as the pages show it.
type row struct {
	*kurzv1.AuditEvent
	What, Subject, SubjectURL string
	// Note describes what was created, or says that an edit changed nothing.
	Note    string
	Changes []change
	Who     string
	WhoURL  string
	When    *web.FormattedTime
}

type change struct {
	auditdiff.Change
	Label string
}

func rowOf(clock web.Clock, e *kurzv1.AuditEvent) row {
	s := cmp.Or(e.GetAfter(), e.GetBefore())
	r := row{
		AuditEvent: e, What: labelFromName(e.GetType()), When: clock.At(e.GetTime()),
		Who: cmp.Or(e.GetActorName(), e.GetActor()), WhoURL: filter{Actor: e.GetActor()}.url(""),
		Subject: cmp.Or(
			s.GetKey().GetName(), s.GetKey().GetId(), s.GetDomain().GetHost(), s.GetWebhook().GetUrl(), s.GetWorkspace().GetName(),
			s.GetWorkspace().GetId(), s.GetMember().GetName(), s.GetMember().GetEmail(), s.GetUser().GetName(), s.GetUser().GetEmail(), s.GetInvitation().GetEmail(),
		),
	}
	if l := s.GetLink(); l != nil {
		r.Subject, r.SubjectURL = web.NameOf(l).String(), web.NameOf(l).At("/link")
	}
	if report := s.GetReport(); report != nil {
		r.Subject = web.ReportSubject(report)
	}
	if r.Note = describeErased(e.GetType(), s); r.Note != "" {
		return r
	}
	for _, c := range auditdiff.Changes(e, func(t time.Time) string { return clock.At(timestamppb.New(t)).Full }) {
		r.Changes = append(r.Changes, change{c, strings.TrimSpace(cmp.Or(fieldLabels[c.Field], labelFromName(c.Field)) + " " + c.Item)})
	}
	if e.GetBefore() == nil {
		r.Note = describeNew(s)
	} else if len(r.Changes) == 0 && e.GetType() == "link.updated" {
		r.Note = "Saved with no change."
	}
	return r
}

// describeErased explains an erasure, or an event whose details were erased later. It is empty for other events.
func describeErased(eventType string, s *kurzv1.AuditState) string {
	switch {
	case eventType == "link.purged":
		return "Erased for good. Only its code is kept."
	case eventType == "user.erased":
		return "The account, with its name and address, was erased for good."
	case eventType == "workspace.erased":
		return "The workspace, with its links and its own log, was erased for good."
	case s.GetLink().GetPurgedAt() != nil:
		return "The details were erased with the link."
	case s.GetInvitation() != nil && s.GetInvitation().GetId() == "" && s.GetInvitation().GetEmail() == "":
		return "The address was erased with its account."
	default:
		return ""
	}
}

func describeNew(s *kurzv1.AuditState) string {
	switch role := cmp.Or(s.GetMember().GetRole(), s.GetInvitation().GetRole()); {
	case s.GetLink() != nil:
		return "Destination: " + s.GetLink().GetUrl()
	case s.GetKey() != nil:
		return "Scopes: " + strings.Join(s.GetKey().GetScopes(), ", ")
	case s.GetInvitation().GetResetsPassword():
		return "To reset the password."
	case role != "":
		return "Role: " + role
	case s.GetUser().GetAdmin():
		return "Server admin: yes"
	default:
		return ""
	}
}

// labelFromName turns "key.revoked" into "Key revoked", and "link_quota" into "Link quota".
func labelFromName(name string) string {
	if name == "" {
		return ""
	}
	return strings.TrimSuffix(web.Sentence(strings.ToLower(strings.NewReplacer(".", " ", "_", " ").Replace(name))), ".")
}
