package links

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/password"
	"github.com/kurz-links/kurz/services/internal/store"
)

// dryRunHash stands for the hash of a new password in a dry run, which spends no time on it.
const dryRunHash = "new"

// updateExisting applies the rows for which findExisting found a link. No two of them share one.
func (m *importCall) updateExisting(ctx context.Context) error {
	var rows []*ImportRow
	for i := range m.rows {
		if m.rows[i].Existing != nil {
			rows = append(rows, &m.rows[i])
		}
	}
	return inOrderByCode(len(rows), func(i int) string { return rows[i].Link.Code }, func(i int) error {
		err := m.updateLink(ctx, rows[i])
		_, invalid := errors.AsType[*FieldError](err)
		_, forbidden := errors.AsType[ForbiddenError](err)
		if invalid || forbidden || errors.Is(err, ErrContended) {
			rows[i].Outcome, rows[i].Err = Refused, err
			return nil
		}
		return err
	})
}

func (m *importCall) updateLink(ctx context.Context, row *ImportRow) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	row.truncateTexts()
	warnings, attempted := slices.Clip(row.Warnings), false
	find := func() (link.Link, error) {
		if attempted {
			return m.Links.Get(ctx, row.Existing.Slot(), store.Strong)
		}
		attempted = true
		return *row.Existing, nil
	}
	l, err := m.changeFound(ctx, m.caller.Actor(), find, func(l *link.Link, now time.Time) (bool, error) {
		row.Existing, row.Warnings, row.Outcome = new(*l), warnings, Present
		changed, err := m.applyRow(ctx, row, l, now)
		if changed {
			row.Outcome = Updated
		}
		return changed && !m.DryRun, err
	})
	if err == nil {
		row.Link = l
	}
	return err
}

// applyRow gives l the fields that row has. A row that changes nothing is accepted from any role and with any
// version, so that a file can be imported twice, and can hold other people's links.
func (m *importCall) applyRow(ctx context.Context, row *ImportRow, l *link.Link, now time.Time) (changed bool, err error) {
	if l.Deleted() {
		return false, errRowDeleted
	}
	next := l.Settings
	for _, f := range link.Fields {
		if row.has(f.Name) && (f.Name != "url" || row.Link.URL != "") {
			f.Copy(&next, &row.Link.Settings)
		}
	}
	row.undoRewrites(&l.Settings, &next)
	if next.PasswordHash, err = m.hashAfter(ctx, row, l); err != nil {
		return false, err
	}
	if row.HadPassword && next.PasswordHash == "" {
		// An import disabled the link for the same reason, and repeating it must not open the link to everyone.
		next.Disabled = next.Disabled || l.Disabled
		row.warn("the row says that the link has a password, but gives none; put one in the column password")
	}
	invalid := m.normalizeSettings(l.Settings, &next, now)
	if invalid == nil && sameSettings(&l.Settings, &next) {
		return false, nil
	}
	if err := m.checkMayChange(ctx, m.caller, l); err != nil {
		return false, err
	}
	if asked := row.Link.Version; asked != 0 && asked != l.Version {
		return false, &FieldError{"version", fmt.Sprintf("the link has changed since the export (it is at version %d, not %d); "+
			"export it again, or empty this row's version to overwrite that change", l.Version, asked)}
	}
	l.Settings = next
	return invalid == nil, invalid
}

// hashAfter returns the password hash that row leaves l with. An export has no passwords, and often no hashes,
// so an empty cell never removes one.
func (m *importCall) hashAfter(ctx context.Context, row *ImportRow, l *link.Link) (string, error) {
	switch hash := row.Link.PasswordHash; {
	case row.has("password") && row.Password != "":
		// Only the key that last wrote the link may compare passwords. Any other could test guesses without
		// leaving an audit event.
		if l.PasswordHash != "" && l.LastWrite.Actor == m.caller.Actor() {
			if same, err := password.Verify(ctx, l.PasswordHash, row.Password); same || err != nil {
				return l.PasswordHash, err
			}
		}
		if m.DryRun {
			return dryRunHash, nil
		}
		return password.Hash(ctx, row.Password)
	case row.has("password_hash") && hash != "" && hash != l.PasswordHash:
		if password.IsSupportedHash(hash) {
			return hash, nil
		}
		row.warn("password_hash is ignored, because this server can't use it")
	case row.has("has_password") && !row.HadPassword && l.PasswordHash != "":
		// Without a version, the row may be from before the link got its password.
		if row.Link.Version != 0 {
			return "", nil
		}
		row.warn("the password is kept; to remove it, the row needs the link's version too")
	}
	return l.PasswordHash, nil
}
