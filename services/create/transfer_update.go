package create

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/links"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/base/flags"
	"github.com/kurz-links/kurz/services/internal/model/auditdiff"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

const (
	// changeTextBytes is how much of a reply's differences is given in full. Later texts are cut to cutChangeText
	// characters, and later links to cutChanges differences, since a short row can clear a very large link.
	changeTextBytes = 1 << 20
	cutChangeText   = 100
	cutChanges      = 20
)

// setRowFields tells each row of an import that updates which of its fields to apply.
func setRowFields(rows []links.ImportRow, req *kurzv1.ImportLinksRequest) error {
	given := req.GetRowFields()
	switch {
	case len(given) > 0 && !req.GetUpdate():
		return rpc.Invalid("row_fields", "apply only to an import with update set")
	case !req.GetUpdate():
		return nil
	case len(given) == 0:
		for i, p := range req.GetLinks() {
			rows[i].Fields = rpc.FieldsToChange(p, nil)
		}
		return nil
	case len(given) != len(rows):
		return rpc.Invalid("row_fields", fmt.Sprintf("has %d items for %d links; give one for each, or none", len(given), len(rows)))
	}
	for i, fields := range given {
		rows[i].Fields, rows[i].Inexact = fields.GetUpdateMask().GetPaths(), fields.GetInexact().GetPaths()
		for _, path := range rows[i].Fields {
			if req.GetLinks()[i].ProtoReflect().Descriptor().Fields().ByTextName(path) == nil {
				rows[i].Err = rpc.ImmutableField(path)
			}
		}
	}
	return nil
}

// toFieldChanges words the differences as the audit log does. It takes their size from room.
func toFieldChanges(before, after *link.Link, room *int) (changes []*kurzv1.FieldChange) {
	state := func(l *link.Link) *kurzv1.AuditState {
		return &kurzv1.AuditState{Resource: &kurzv1.AuditState_Link{Link: fromLink(l, flags.Origin{}, time.Time{})}}
	}
	fit := func(text string) string {
		if *room -= len(text); *room < 0 && utf8.RuneCountInString(text) > cutChangeText {
			return fmt.Sprintf("%.*s…", cutChangeText, text)
		}
		return text
	}
	event := &kurzv1.AuditEvent{Before: state(before), After: state(after)}
	all := auditdiff.Changes(event, func(t time.Time) string { return t.Format(time.RFC3339) })
	for i, c := range all {
		if *room < 0 && i >= cutChanges {
			return append(changes, &kurzv1.FieldChange{Field: fmt.Sprintf("and %d more", len(all)-i)})
		}
		changes = append(changes, &kurzv1.FieldChange{Field: strings.TrimSpace(c.Field + " " + c.Item), Before: fit(c.Before), After: fit(c.After)})
	}
	return changes
}
