// Package longcalls lists the unary calls for which a server may take a minute, so that servers
// and clients agree on their deadlines.
package longcalls

import kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"

// Methods has the calls' full names.
var Methods = []string{
	kurzv1.LinkService_BatchCreateLinks_FullMethodName,
	kurzv1.LinkService_BatchUpdateLinks_FullMethodName,
	kurzv1.LinkService_BatchDeleteLinks_FullMethodName,
	kurzv1.LinkService_PurgeLink_FullMethodName,
	kurzv1.LinkService_HandOnLinks_FullMethodName,
	kurzv1.TransferService_ImportLinks_FullMethodName,
	kurzv1.TransferService_ExportLinks_FullMethodName,
	kurzv1.ControlService_UpdateWorkspace_FullMethodName,
	kurzv1.ControlService_DeleteWorkspace_FullMethodName,
	kurzv1.MemberService_DeleteUser_FullMethodName,
}
