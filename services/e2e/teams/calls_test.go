package teams

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// Who may make a call, where no scope says it.
const (
	adminOnly = "the admin key"
	anyKey    = "any key"
)

// target names one of each thing that a workspace has.
type target struct {
	workspace, key, webhook, domain, invitation, report string
	// member owns the links. heir is another member.
	member, heir string
	// partner is another workspace, with which a domain could be shared.
	partner string
	// adminKey is the current admin key, so a rotation to it changes nothing.
	adminKey string
	// code is a link on the default domain, and branded one on the workspace's own.
	code, branded string
	// click is the id of a click on the link with code.
	click string
	// receiver is where a new webhook would lead.
	receiver string
}

// call is a valid request that is aimed at a target.
type call struct {
	needs   string
	request proto.Message
}

// leastRole returns the weakest role that may make the call, where the links belong to somebody else.
func (c call) leastRole() rank {
	switch c.request.(type) {
	case *kurzv1.UpdateLinkRequest, *kurzv1.DeleteLinkRequest, *kurzv1.RestoreLinkRequest, *kurzv1.HandOnLinksRequest, *kurzv1.RevokeReportRequest:
		return rankEditor
	}
	switch c.needs {
	case anyKey, linksRead, statsRead:
		return rankViewer
	case linksWrite:
		return rankMember
	case workspaceAdmin, conversionsWrite:
		return rankAdmin
	default:
		return rankServerAdmin
	}
}

// withWorkspaceID returns a copy of each call that leaves its workspace_id empty, with that set to id.
func withWorkspaceID(calls []call, id string) (named []call) {
	for _, c := range calls {
		request := c.request.ProtoReflect()
		if field := request.Descriptor().Fields().ByName("workspace_id"); field != nil && !request.Has(field) {
			named = append(named, call{c.needs, namingWorkspace(c.request, id)})
		}
	}
	return named
}

// callsAt has at least one call for each RPC, in an order in which the owner could make them all.
func callsAt(v target) []call {
	const elsewhere = "https://example.com/elsewhere"
	var calls []call
	for _, l := range []struct{ code, domain string }{{v.code, ""}, {v.branded, v.domain}} {
		calls = append(calls,
			call{linksRead, &kurzv1.ResolveRequest{Code: l.code, Domain: l.domain}},
			call{linksRead, &kurzv1.GetLinkRequest{Code: l.code, Domain: l.domain}},
			call{linksRead, &kurzv1.GetLinkQrRequest{Code: l.code, Domain: l.domain}},
			call{statsRead, &kurzv1.GetLinkStatsRequest{Code: l.code, Domain: l.domain}},
			call{statsRead, &kurzv1.ExportStatsRequest{Code: l.code, Domain: l.domain}},
			call{statsRead, &kurzv1.ListClicksRequest{Code: l.code, Domain: l.domain}},
			call{statsRead, &kurzv1.ExportClicksRequest{Code: l.code, Domain: l.domain}},
			call{statsRead, &kurzv1.WatchClicksRequest{Code: l.code, Domain: l.domain}},
			call{linksWrite, &kurzv1.UpdateLinkRequest{Code: l.code, Domain: l.domain, Link: &kurzv1.LinkChanges{Url: elsewhere}}},
			call{linksWrite, &kurzv1.DeleteLinkRequest{Code: l.code, Domain: l.domain}},
			call{linksWrite, &kurzv1.RestoreLinkRequest{Code: l.code, Domain: l.domain}},
			call{adminOnly, &kurzv1.BlockLinkRequest{Code: l.code, Domain: l.domain, Reason: "spam"}},
			call{adminOnly, &kurzv1.UnblockLinkRequest{Code: l.code, Domain: l.domain}},
		)
	}
	return append(calls,
		call{linksWrite, &newLink{Url: elsewhere, Domain: v.domain}},
		call{linksWrite, &kurzv1.BatchCreateLinksRequest{Links: []*newLink{{Url: elsewhere, Domain: v.domain}}}},
		call{linksRead, &kurzv1.ListLinksRequest{Query: v.code}},
		call{linksRead, &kurzv1.ListLinksRequest{CreatedBy: v.key}},
		call{linksRead, &kurzv1.ExportLinksRequest{}},
		// A domain that is not the caller's means the default one, where this code is reserved.
		call{linksWrite, &kurzv1.ImportLinksRequest{Links: []*kurzv1.PortableLink{{Url: elsewhere, Code: "health/live", Domain: v.domain}}}},
		call{statsRead, &kurzv1.GetWorkspaceStatsRequest{}},
		call{linksWrite, &kurzv1.CreateReportRequest{Code: v.branded, Domain: v.domain}},
		call{statsRead, &kurzv1.ListReportsRequest{}},
		call{linksWrite, &kurzv1.RevokeReportRequest{Id: v.report}},
		call{statsRead, &kurzv1.ListMissesRequest{}},
		call{statsRead, &kurzv1.ListMissesRequest{Domain: v.domain}},
		call{statsRead, &kurzv1.ExportMissesRequest{Domain: v.domain}},
		call{conversionsWrite, &newConversion{ClickId: v.click, Name: "sale", ExternalId: "1"}},
		call{anyKey, &kurzv1.GetCallerRequest{}},
		call{linksRead, &kurzv1.LookUpLinkRequest{ShortUrl: v.domain + "/" + v.branded}},
		call{linksRead, &kurzv1.ListLinksRequest{Query: "https://" + v.domain + "/" + v.branded}},
		call{linksRead, &kurzv1.ListLinksRequest{Domain: v.domain}},
		call{linksRead, &kurzv1.ListTagsRequest{}},
		call{linksWrite, &kurzv1.BatchUpdateLinksRequest{Links: []*kurzv1.LinkUpdate{{Code: v.code, Url: elsewhere}}, AddTags: []string{"added"}}},
		call{linksWrite, &kurzv1.BatchDeleteLinksRequest{Links: []*kurzv1.LinkName{{Code: v.branded, Domain: v.domain}}}},
		call{linksRead, &kurzv1.ListLinksRequest{State: kurzv1.LinkState_LINK_STATE_DELETED}},

		call{linksRead, &kurzv1.ListLinksRequest{OwnerId: v.member}},
		call{linksRead, &kurzv1.ListOwnersRequest{}},
		call{linksWrite, &kurzv1.HandOnLinksRequest{FromOwnerId: v.member, ToOwnerId: v.heir}},
		call{workspaceAdmin, &kurzv1.CreateInvitationRequest{Email: "invited@example.com", WorkspaceId: v.workspace}},
		call{workspaceAdmin, &kurzv1.ListInvitationsRequest{}},
		call{workspaceAdmin, &kurzv1.RevokeInvitationRequest{Id: v.invitation}},
		call{workspaceAdmin, &kurzv1.ListMembersRequest{}},
		call{workspaceAdmin, &kurzv1.UpdateMemberRequest{UserId: v.member, Role: "viewer"}},
		call{workspaceAdmin, &kurzv1.RemoveMemberRequest{UserId: v.member}},
		call{adminOnly, &kurzv1.ListUsersRequest{PageSize: 1}},
		call{adminOnly, &kurzv1.UpdateUserRequest{UserId: v.heir, Admin: new(false)}},
		call{adminOnly, &kurzv1.RotateAdminKeyRequest{Secret: v.adminKey}},

		call{adminOnly, &kurzv1.CreateBackupRequest{}},
		call{adminOnly, &kurzv1.CreateWorkspaceRequest{Name: "another"}},
		call{adminOnly, &kurzv1.ListWorkspacesRequest{PageSize: 1}},
		call{workspaceAdmin, &kurzv1.GetWorkspaceRequest{Id: v.workspace}},
		call{adminOnly, &kurzv1.UpdateWorkspaceRequest{Id: v.workspace, Workspace: &kurzv1.WorkspaceChanges{Name: "renamed"}}},
		call{workspaceAdmin, &kurzv1.UpdateWorkspaceRequest{Id: v.workspace, Workspace: &kurzv1.WorkspaceChanges{DefaultDomain: v.domain}}},

		call{workspaceAdmin, &kurzv1.CreateKeyRequest{WorkspaceId: v.workspace, Scopes: []string{workspaceAdmin}}},
		call{workspaceAdmin, &kurzv1.ListKeysRequest{WorkspaceId: v.workspace}},
		call{workspaceAdmin, &kurzv1.RevokeKeyRequest{Id: v.key}},

		call{workspaceAdmin, &kurzv1.ListWebhookDeliveriesRequest{Id: v.webhook}},
		call{workspaceAdmin, &kurzv1.ListWebhookDeliveriesRequest{Id: v.webhook, WorkspaceId: v.workspace}},
		call{workspaceAdmin, &kurzv1.DeleteWebhookRequest{Id: v.webhook}},
		call{workspaceAdmin, &kurzv1.ListWebhooksRequest{WorkspaceId: v.workspace}},
		call{workspaceAdmin, &kurzv1.ListAuditEventsRequest{WorkspaceId: v.workspace}},
		call{workspaceAdmin, &kurzv1.ListAuditEventsRequest{Code: v.code}},
		call{workspaceAdmin, &kurzv1.ListAuditEventsRequest{Actor: v.member}},

		call{workspaceAdmin, &kurzv1.CreateDomainRequest{Host: "new." + v.domain, WorkspaceId: v.workspace}},
		call{workspaceAdmin, &kurzv1.UpdateDomainRequest{Host: v.domain, Domain: &kurzv1.DomainChanges{RootRedirect: elsewhere}}},
		call{anyKey, &kurzv1.ListDomainsRequest{WorkspaceId: v.workspace}},
		call{adminOnly, &kurzv1.RetireDomainRequest{Host: v.domain}},

		call{workspaceAdmin, &kurzv1.CreateWebhookRequest{Url: v.receiver, WorkspaceId: v.workspace}},

		call{workspaceAdmin, &kurzv1.PurgeLinkRequest{Code: v.code}},
		call{adminOnly, &kurzv1.DeleteUserRequest{UserId: v.heir}},
		call{adminOnly, &kurzv1.UpdateWorkspaceRequest{Id: v.partner, Workspace: &kurzv1.WorkspaceChanges{Suspended: true}}},
		call{adminOnly, &kurzv1.DeleteWorkspaceRequest{Id: v.partner}},
	)
}

func TestEveryRPCHasAnIsolationCase(t *testing.T) {
	calls := callsAt(target{})
	for _, m := range methods() {
		if !slices.ContainsFunc(calls, func(c call) bool { return methodFor(t, c.request) == m }) {
			t.Errorf("%s has no case; add one to callsAt", m.FullName())
		}
	}
}
