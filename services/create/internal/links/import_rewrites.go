package links

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/transfer/spreadsheet"
)

// undoRewrites sets those fields of next back to stored that were changed by a spreadsheet, and not by its user.
func (row *ImportRow) undoRewrites(stored, next *link.Settings) {
	if row.isRewritten("title", stored.Title, next.Title) {
		next.Title = stored.Title
	}
	if row.isRewritten("campaign", stored.Campaign, next.Campaign) {
		next.Campaign = stored.Campaign
	}
	// The tags share a cell, so they are rewritten together.
	if row.isRewritten("tags", tagsCell(stored.Tags), tagsCell(next.Tags)) {
		next.Tags = stored.Tags
	}
	if row.isInexact("metadata") && metadataIsGarbled(stored.Metadata, next.Metadata) {
		row.warn("metadata: kept, because the file's encoding has garbled it; save the file as UTF-8")
		next.Metadata = stored.Metadata
	}
	next.StartsAt = row.unrounded("starts_at", stored.StartsAt, next.StartsAt)
	next.ExpiresAt = row.unrounded("expires_at", stored.ExpiresAt, next.ExpiresAt)
}

// isRewritten also warns, because the user may have meant the change after all.
func (row *ImportRow) isRewritten(field, stored, cell string) bool {
	if !row.isInexact(field) || stored == cell || !spreadsheet.Rewrote(stored, cell) {
		return false
	}
	row.warn(fmt.Sprintf("%s: kept %.80q, because %.80q looks like a spreadsheet's version of it, in another format or encoding; "+
		"if you meant the change, edit the link itself", field, stored, cell))
	return true
}

func tagsCell(tags []string) string { return strings.Join(tags, ",") }

// metadataIsGarbled checks only the encoding. The cell holds JSON, in which a spreadsheet sees no numbers or dates.
func metadataIsGarbled(stored, cell map[string]string) bool {
	text := func(m map[string]string) string {
		var all strings.Builder
		for _, key := range slices.Sorted(maps.Keys(m)) {
			all.WriteString(key + "=" + m[key] + ";")
		}
		return all.String()
	}
	return !maps.Equal(stored, cell) && spreadsheet.Garbled(text(stored), text(cell))
}

// unrounded returns stored if given is only a less exact form of it. Many programs drop fractions of a second,
// and spreadsheets also the seconds.
func (row *ImportRow) unrounded(field string, stored, given time.Time) time.Time {
	read := given
	if years := stored.Year() - given.Year(); row.isInexact(field) && years > 0 && years%100 == 0 {
		read = given.AddDate(years, 0, 0) // A spreadsheet may write only two digits of the year.
	}
	rounded := func(unit time.Duration) bool { return spreadsheet.Rounded(stored, read, unit) }
	if given.Equal(stored) || rounded(time.Millisecond) || rounded(time.Second) || row.isInexact(field) && rounded(time.Minute) {
		return stored
	}
	return given
}
