package links

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kurz-links/kurz/services/internal/api/secrets"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/model/password"
)

// differingRows returns rows without a code that have one destination, and differ in one setting each.
func differingRows(t *testing.T) []ImportRow {
	hash, err := password.Hash(t.Context(), "three")
	wantErr(t, err, nil)
	var rows []ImportRow
	for _, change := range []func(*ImportRow){
		func(r *ImportRow) { r.Link.ExpiresAt = noon.Add(time.Hour) },
		func(r *ImportRow) { r.Link.ExpiresAt = noon.Add(2 * time.Hour) },
		func(*ImportRow) {},
		func(r *ImportRow) { r.Link.MaxClicks = 1 },
		func(r *ImportRow) { r.Link.Rules = []link.Rule{{URL: "https://example.org/", Country: "de"}} },
		func(r *ImportRow) { r.Link.RedirectStatus = 301 },
		func(r *ImportRow) { r.Password = "one" },
		func(r *ImportRow) { r.Password = "two" },
		func(r *ImportRow) { r.Link.PasswordHash = hash },
		func(r *ImportRow) { r.Link.PasswordHash = "$2y$10$a-hash-of-another-kind" },
	} {
		row := ImportRow{Link: link.Link{Settings: plain.Settings}}
		change(&row)
		rows = append(rows, row)
	}
	return rows
}

// importRows imports a copy of rows, and returns a letter for each outcome: imported, present or refused.
func (f *fixture) importRows(rows []ImportRow, o ImportOptions) (outcomes string) {
	f.t.Helper()
	rows = slices.Clone(rows)
	if err := f.Import(f.t.Context(), owner, rows, o); err != nil {
		f.t.Fatal(err)
	}
	for i := range rows {
		outcomes += map[Outcome]string{Imported: "i", Present: "p", Refused: "r"}[rows[i].Outcome]
	}
	return outcomes
}

func (f *fixture) wantImport(rows []ImportRow, want string) {
	f.t.Helper()
	for _, dryRun := range []bool{true, false} {
		if got := f.importRows(rows, ImportOptions{DryRun: dryRun}); got != want {
			f.t.Fatalf("the outcomes are %s, want %s (dry run: %v)", got, want, dryRun)
		}
	}
}

// importAsFirstRelease stores a row under the token and code that the first release gave it.
func (f *fixture) importAsFirstRelease(row ImportRow) link.Link {
	f.t.Helper()
	root, err := secrets.New(f.Control).Root(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	m := &importCall{Service: f.Service, caller: owner, ids: newIdentities(root.For("imports"), owner.Workspace)}
	if err := m.normalizeRow(&row, noon); err != nil {
		f.t.Fatal(err)
	}
	row.Link.Kind, row.Link.CreateToken = link.Exact, m.ids.baseToken(&row)
	m.ids.nextCode(&row)
	if row.Password != "" {
		if row.Link.PasswordHash, err = password.Hash(f.t.Context(), row.Password); err != nil {
			f.t.Fatal(err)
		}
	}
	return f.must(f.Links.Insert(f.t.Context(), row.Link))
}

func TestRowsWithoutACodeAreOneLinkOnlyIfTheyAreAlike(t *testing.T) {
	f, rows := newFixture(t), differingRows(t)
	f.wantImport(append(rows, rows[0], rows[6]), "iiiiiiiiiipp")
	f.pass(24 * time.Hour)
	slices.Reverse(rows)
	f.wantImport(rows, "pppppppppp")
	f.wantLinks(len(rows))
}

func TestEditedLinkIsNotMistakenForAnotherRow(t *testing.T) {
	f, rows := newFixture(t), differingRows(t)
	f.wantImport(rows[2:3], "i")
	page, _, err := f.List(t.Context(), owner, Filter{}, 1, "")
	wantErr(t, err, nil)
	f.must(f.Update(t.Context(), owner, Name{Code: page[0].Code}, Edit{Setters: []func(*link.Settings){func(s *link.Settings) { s.MaxClicks = 1 }}}))
	f.wantImport(rows[3:4], "i")
	f.wantImport(rows[2:4], "pp")
}

func TestRepeatAddsOnlyTheRowsThatTheFirstReleaseMerged(t *testing.T) {
	rows := differingRows(t)
	// The first release kept one row without a password, and one with.
	for _, kept := range [][2]int{{0, 6}, {2, 7}, {4, 8}, {5, 9}} {
		t.Run(fmt.Sprint(kept), func(t *testing.T) {
			f, want := newFixture(t), []byte("iiiiiiiiii")
			for _, i := range kept {
				f.importAsFirstRelease(rows[i])
				want[i] = 'p'
			}
			// Each row comes in a call of its own, as the rows of a long file may.
			for i := range rows {
				if got := f.importRows(rows[i:i+1], ImportOptions{}); got != string(want[i]) {
					t.Errorf("row %d has the outcome %s, want %c", i, got, want[i])
				}
			}
			if got := f.importRows(rows, ImportOptions{}); got != "pppppppppp" {
				t.Errorf("a further repeat has the outcomes %s", got)
			}
			f.wantLinks(len(rows))
		})
	}
}

func TestCampaignTellsRowsApartButRepeatsNoLinkOfTheFirstRelease(t *testing.T) {
	f, row := newFixture(t), ImportRow{Link: link.Link{Settings: plain.Settings}}
	spring, summer := row, row
	spring.Link.Campaign, summer.Link.Campaign = "spring", "summer"
	f.importAsFirstRelease(row)
	f.wantImport([]ImportRow{spring, summer}, "pi")
	f.wantImport([]ImportRow{spring, summer}, "pp")
	f.wantLinks(2)
}

func TestLinkOfTheFirstReleaseMatchesOneRowAfterAnEdit(t *testing.T) {
	rows := differingRows(t)[:4]
	reversed := slices.Clone(rows)
	slices.Reverse(reversed)
	for name, c := range map[string]struct {
		edit func(*link.Settings)
		file []ImportRow
		want string
	}{
		"a new destination, and the file in another order": {func(s *link.Settings) { s.URL += "new" }, reversed, "iiip"},
		"disabled, and the file in another order":          {func(s *link.Settings) { s.Disabled = true }, reversed, "iiip"},
		"an expiry that no row has":                        {func(s *link.Settings) { s.ExpiresAt = noon.Add(time.Minute) }, rows, "piii"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			stored := f.importAsFirstRelease(rows[0])
			f.must(f.Update(t.Context(), owner, Name{Code: stored.Code}, Edit{Setters: []func(*link.Settings){c.edit}}))
			f.wantImport(c.file, c.want)
			f.wantImport(rows, "pppp")
			f.wantImport(reversed, "pppp")
			f.wantLinks(len(rows))
		})
	}
}

func TestDeletedLinkOfTheFirstReleaseIsNotImportedAgain(t *testing.T) {
	f, rows := newFixture(t), differingRows(t)[:2]
	f.must(f.Delete(t.Context(), owner, Name{Code: f.importAsFirstRelease(rows[0]).Code}))
	f.wantImport(append(rows, rows[0]), "rir")
	f.wantLinks(1)
}
