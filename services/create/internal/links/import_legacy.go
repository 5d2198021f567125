package links

import (
	"context"
	"math"

	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/password"
)

// The first release derived the code of a row without one from its baseToken alone. Of the rows that share
// that token it stored only the first, and treated the others as repeats. This file calls a link that was
// stored that way a legacy link. Imports no longer create them.

// matchLegacyLinks finds the rows from which legacy links were made, and gives them those links' codes and
// tokens, so that they are not imported a second time.
func (m *importCall) matchLegacyLinks(ctx context.Context) error {
	groups, err := m.legacyGroups(ctx)
	if err != nil || len(groups) == 0 {
		return err
	}
	var refs []link.Ref
	for _, rows := range groups {
		for _, row := range rows {
			refs = append(refs, row.Link.Ref)
		}
	}
	stored := &plan{}
	if stored.held, err = m.readSlots(ctx, refs); err != nil {
		return err
	}
	for legacy, rows := range groups {
		var candidates []*ImportRow
		for _, row := range rows {
			// If a row already has a link under its own code, the legacy link was not made from it.
			if own := stored.find(row.Link.Ref); own == nil || own.CreateToken != row.Link.CreateToken {
				candidates = append(candidates, row)
			}
		}
		source, err := sourceOf(ctx, legacy, candidates)
		if err != nil {
			return err
		}
		for _, row := range candidates {
			if row.Link.CreateToken == source {
				row.Link.Code, row.Link.CreateToken = legacy.Code, legacy.CreateToken
			}
		}
	}
	return nil
}

// legacyGroups returns the legacy links that exist, each with the rows that share its token, in the file's order.
func (m *importCall) legacyGroups(ctx context.Context) (map[*link.Link][]*ImportRow, error) {
	rowsOf := map[link.Token][]*ImportRow{}
	// A probe follows the series of codes that the first release tried for one token.
	var probes []*ImportRow
	for i := range m.rows {
		row := &m.rows[i]
		if !row.valid || row.generated == 0 {
			continue
		}
		token := m.ids.baseToken(row)
		if rowsOf[token] == nil {
			probes = append(probes, &ImportRow{Link: link.Link{Ref: row.Link.Ref, Settings: link.Settings{URL: row.Link.URL}, CreateToken: token}})
		}
		rowsOf[token] = append(rowsOf[token], row)
	}
	groups := map[*link.Link][]*ImportRow{}
	for round := 0; round < maxCandidates && len(probes) > 0; round++ {
		refs := make([]link.Ref, len(probes))
		for i, probe := range probes {
			m.ids.nextCode(probe)
			refs[i] = probe.Link.Ref
		}
		held, err := m.readSlots(ctx, refs)
		if err != nil {
			return nil, err
		}
		var collided []*ImportRow
		stored := &plan{held: held}
		for _, probe := range probes {
			switch holder := stored.find(probe.Link.Ref); {
			case holder == nil:
			case m.isLinkOf(holder, probe):
				groups[holder] = rowsOf[probe.Link.CreateToken]
			default:
				collided = append(collided, probe)
			}
		}
		probes = collided
	}
	return groups, nil
}

// sourceOf returns the token of the row that a legacy link was made from, or zero if it is none of rows.
//
// An unedited link must equal its row. An edited link no longer shows which row it came from, so it is matched
// to the first of the rows from which it differs least.
func sourceOf(ctx context.Context, legacy *link.Link, rows []*ImportRow) (source link.Token, err error) {
	have, fewest := distinguishingSettings(legacy), math.MaxInt
	if legacy.JustImported() {
		fewest = 1
	}
	for _, row := range rows {
		n := 0
		for i, want := range distinguishingSettings(&row.Link) {
			// The first release ignored a file's column of campaigns.
			if want != have[i] && want.name != "campaign" {
				n++
			}
		}
		if n >= fewest {
			continue
		}
		same, err := samePassword(ctx, legacy, row)
		if err != nil {
			return link.Token{}, err
		}
		if !same {
			n++
		}
		if n < fewest {
			source, fewest = row.Link.CreateToken, n
		}
	}
	return source, nil
}

func samePassword(ctx context.Context, l *link.Link, row *ImportRow) (bool, error) {
	if row.Password == "" || row.Link.PasswordHash != "" {
		return l.PasswordHash == row.Link.PasswordHash, nil
	}
	if l.PasswordHash == "" {
		return false, nil
	}
	return password.Verify(ctx, l.PasswordHash, row.Password)
}
