package link

import "time"

// Purge erases l's content. It keeps the code, the workspace, and the versions and times by which the link's
// audit events are found. CreateToken stays too, so that a repeat of the create or the import finds the
// tombstone and makes no new link.
func (l *Link) Purge(now time.Time) {
	kept := Link{
		Ref: l.Ref, Kind: l.Kind, Workspace: l.Workspace, Version: l.Version, CreateToken: l.CreateToken,
		Import:    Import{At: l.Import.At, Version: l.Import.Version},
		UpdatedAt: now, DeletedAt: now, PurgedAt: now,
	}
	// An imported link has the creation time that its file gave, which no event needs.
	_, kept.CreatedAt = l.FirstWrite()
	*l = kept
}

// PurgedWithWorkspace reports whether l was purged because its workspace was erased. That write has no actor, and
// no event.
func (l *Link) PurgedWithWorkspace() bool { return l.Purged() && l.LastWrite.Actor == "" }

// FirstWrite returns the version that the create or the import of l wrote, and when it did.
func (l *Link) FirstWrite() (version int64, at time.Time) {
	if l.Import.Version != 0 {
		return l.Import.Version, l.Import.At
	}
	return 1, l.CreatedAt
}
