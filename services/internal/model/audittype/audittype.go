// Package audittype lists the types of audit event.
package audittype

// All has every type that the audit log can hold. The log can be filtered only by these.
var All = []string{
	"link.created", "link.updated", "link.deleted", "link.restored", "link.blocked", "link.unblocked", "link.purged", "links.imported",
	"member.joined", "member.updated", "member.password_changed", "member.removed",
	"invitation.created", "invitation.revoked", "user.updated", "user.erased",
	"key.created", "key.revoked", "admin_key.rotated",
	"domain.created", "domain.updated", "domain.retired",
	"webhook.created", "webhook.deleted",
	"report.created", "report.revoked",
	"workspace.created", "workspace.updated", "workspace.erased",
}
