package rpc

import (
	"cmp"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

// policy says which keys may call a method. The zero policy admits only the admin key.
type policy struct {
	// scope admits the keys that have it.
	scope auth.Scope
	// secondScope, unless empty, is needed as well.
	secondScope auth.Scope
	// anyKey admits every valid key.
	anyKey bool
	// anyPerson also admits everybody who is signed in. The handler limits them to what is their own.
	anyPerson bool
}

var adminOnly = policy{}

// ErrAdminOnly refuses a call that only the server's admin may make.
var ErrAdminOnly = status.Error(codes.PermissionDenied, "this call is for the admin key only")

// policies has every method that users may call.
var policies = map[string]policy{
	kurzv1.LinkService_CreateLink_FullMethodName:       {scope: auth.LinksWrite},
	kurzv1.LinkService_BatchCreateLinks_FullMethodName: {scope: auth.LinksWrite},
	kurzv1.LinkService_BatchUpdateLinks_FullMethodName: {scope: auth.LinksWrite},
	kurzv1.LinkService_BatchDeleteLinks_FullMethodName: {scope: auth.LinksWrite},
	kurzv1.LinkService_UpdateLink_FullMethodName:       {scope: auth.LinksWrite},
	kurzv1.LinkService_DeleteLink_FullMethodName:       {scope: auth.LinksWrite},
	kurzv1.LinkService_RestoreLink_FullMethodName:      {scope: auth.LinksWrite},
	kurzv1.LinkService_HandOnLinks_FullMethodName:      {scope: auth.LinksWrite},
	kurzv1.LinkService_GetLink_FullMethodName:          {scope: auth.LinksRead},
	kurzv1.LinkService_ListLinks_FullMethodName:        {scope: auth.LinksRead},
	kurzv1.LinkService_GetLinkQr_FullMethodName:        {scope: auth.LinksRead},
	kurzv1.LinkService_ListTags_FullMethodName:         {scope: auth.LinksRead},
	kurzv1.LinkService_LookUpLink_FullMethodName:       {scope: auth.LinksRead},
	kurzv1.LinkService_PurgeLink_FullMethodName:        {scope: auth.WorkspaceAdmin},
	kurzv1.LinkService_BlockLink_FullMethodName:        adminOnly,
	kurzv1.LinkService_UnblockLink_FullMethodName:      adminOnly,

	kurzv1.TransferService_ImportLinks_FullMethodName: {scope: auth.LinksWrite},
	kurzv1.TransferService_ExportLinks_FullMethodName: {scope: auth.LinksRead},

	kurzv1.BackupService_CreateBackup_FullMethodName: adminOnly,

	kurzv1.RedirectService_Resolve_FullMethodName: {scope: auth.LinksRead},

	kurzv1.AnalyticsService_GetLinkStats_FullMethodName:      {scope: auth.StatsRead},
	kurzv1.AnalyticsService_GetWorkspaceStats_FullMethodName: {scope: auth.StatsRead},
	kurzv1.AnalyticsService_ExportStats_FullMethodName:       {scope: auth.StatsRead},
	kurzv1.AnalyticsService_ListClicks_FullMethodName:        {scope: auth.StatsRead},
	kurzv1.AnalyticsService_ExportClicks_FullMethodName:      {scope: auth.StatsRead},
	kurzv1.AnalyticsService_ListMisses_FullMethodName:        {scope: auth.StatsRead},
	kurzv1.AnalyticsService_ExportMisses_FullMethodName:      {scope: auth.StatsRead},
	kurzv1.ClickService_WatchClicks_FullMethodName:           {scope: auth.StatsRead},

	kurzv1.ConversionService_CreateConversion_FullMethodName: {scope: auth.ConversionsWrite},

	// A report lets anybody read stats, so neither a viewer nor a key that can't read them may create one.
	kurzv1.ReportService_CreateReport_FullMethodName: {scope: auth.StatsRead, secondScope: auth.LinksWrite},
	kurzv1.ReportService_ListReports_FullMethodName:  {scope: auth.StatsRead},
	kurzv1.ReportService_RevokeReport_FullMethodName: {scope: auth.LinksWrite},

	kurzv1.ControlService_GetCaller_FullMethodName:       {anyKey: true},
	kurzv1.ControlService_CreateWorkspace_FullMethodName: adminOnly,
	kurzv1.ControlService_UpdateWorkspace_FullMethodName: {scope: auth.WorkspaceAdmin},
	kurzv1.ControlService_DeleteWorkspace_FullMethodName: adminOnly,
	kurzv1.ControlService_ListWorkspaces_FullMethodName:  adminOnly,
	kurzv1.ControlService_GetWorkspace_FullMethodName:    {scope: auth.WorkspaceAdmin},
	kurzv1.ControlService_CreateKey_FullMethodName:       {scope: auth.WorkspaceAdmin, anyPerson: true},
	kurzv1.ControlService_ListKeys_FullMethodName:        {scope: auth.WorkspaceAdmin, anyPerson: true},
	kurzv1.ControlService_RevokeKey_FullMethodName:       {scope: auth.WorkspaceAdmin, anyPerson: true},
	kurzv1.ControlService_RotateAdminKey_FullMethodName:  adminOnly,
	kurzv1.ControlService_CreateDomain_FullMethodName:    {scope: auth.WorkspaceAdmin},
	kurzv1.ControlService_UpdateDomain_FullMethodName:    {scope: auth.WorkspaceAdmin},
	kurzv1.ControlService_RetireDomain_FullMethodName:    adminOnly,
	kurzv1.ControlService_ListDomains_FullMethodName:     {anyKey: true},

	kurzv1.MemberService_CreateInvitation_FullMethodName: {scope: auth.WorkspaceAdmin},
	kurzv1.MemberService_ListInvitations_FullMethodName:  {scope: auth.WorkspaceAdmin},
	kurzv1.MemberService_RevokeInvitation_FullMethodName: {scope: auth.WorkspaceAdmin},
	kurzv1.MemberService_ListMembers_FullMethodName:      {scope: auth.WorkspaceAdmin},
	kurzv1.MemberService_UpdateMember_FullMethodName:     {scope: auth.WorkspaceAdmin},
	kurzv1.MemberService_RemoveMember_FullMethodName:     {scope: auth.WorkspaceAdmin},
	kurzv1.MemberService_ListOwners_FullMethodName:       {scope: auth.LinksRead},
	kurzv1.MemberService_ListUsers_FullMethodName:        adminOnly,
	kurzv1.MemberService_UpdateUser_FullMethodName:       adminOnly,
	kurzv1.MemberService_DeleteUser_FullMethodName:       {anyPerson: true},

	kurzv1.EventService_CreateWebhook_FullMethodName:         {scope: auth.WorkspaceAdmin},
	kurzv1.EventService_ListWebhooks_FullMethodName:          {scope: auth.WorkspaceAdmin},
	kurzv1.EventService_DeleteWebhook_FullMethodName:         {scope: auth.WorkspaceAdmin},
	kurzv1.EventService_ListWebhookDeliveries_FullMethodName: {scope: auth.WorkspaceAdmin},
	kurzv1.EventService_ListAuditEvents_FullMethodName:       {scope: auth.WorkspaceAdmin},
}

func permit(caller auth.Caller, method string) error {
	p, listed := policies[method]
	signedIn := caller.SessionID != ""
	switch {
	case !listed:
		return status.Errorf(codes.PermissionDenied, "no key may call %.200s, because the server has no policy for it", method)
	case caller.Admin:
		return nil
	case signedIn && method == kurzv1.ControlService_GetCaller_FullMethodName:
		// A member of a suspended workspace must still be able to switch to another, and to sign out.
		return nil
	case signedIn && method == kurzv1.MemberService_DeleteUser_FullMethodName:
		// An account belongs to its person, and not to the workspace.
		return nil
	case caller.Suspended:
		return status.Error(codes.PermissionDenied, "this workspace is suspended; ask the server's admin")
	case p.anyKey || p.anyPerson && signedIn:
		return nil
	case p.scope == "":
		return ErrAdminOnly
	case p.secondScope != "":
		return cmp.Or(requireScope(caller, p.scope), requireScope(caller, p.secondScope))
	default:
		return requireScope(caller, p.scope)
	}
}

func requireScope(caller auth.Caller, scope auth.Scope) error {
	switch {
	case caller.Role != "" && !slices.Contains(caller.Role.Scopes(), scope):
		return status.Errorf(codes.PermissionDenied, "this call needs the scope %s, which the role %s lacks", scope, caller.Role)
	case !caller.Has(scope):
		return status.Errorf(codes.PermissionDenied, "this call needs the scope %s, which this key lacks", scope)
	default:
		return nil
	}
}
