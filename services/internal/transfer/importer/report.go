package importer

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
)

const (
	// maxRemarks is how many refusals, warnings and updates a report lists, of each. Its counts include the rest.
	maxRemarks = 1000
	maxMoves   = 100
	// maxListedBytes ends the list of updates early if their texts are long.
	maxListedBytes = 4 << 20
)

// Report says what an import did, or what a dry run would do. Its texts come from the file, so escape them for display.
type Report struct {
	// Source names the kind of file.
	Source string `json:"source"`
	DryRun bool   `json:"dry_run"`
	// Update means that rows could change the links that exist.
	Update bool `json:"update"`
	// Rows is the sum of Imported, Updated, Present and Refused.
	Rows     int `json:"rows"`
	Imported int `json:"imported"`
	Updated  int `json:"updated"`
	// Present counts the rows whose link was here already, or earlier in the file, and is unchanged.
	Present int `json:"present"`
	Refused int `json:"refused"`
	// Generated counts the imported links whose row had no code.
	Generated int `json:"generated"`
	// Disabled counts the imported links that the file marks as disabled or archived.
	Disabled int `json:"disabled"`
	// Warned counts the warnings.
	Warned int `json:"warned"`
	// Notes are the assumptions that were made in reading the file.
	Notes []string `json:"notes"`
	// Moves lists the first 100 source domains whose links were moved to the default domain.
	Moves    []Move   `json:"moves"`
	Refusals []Remark `json:"refusals"`
	Warnings []Remark `json:"warnings"`
	Updates  []Update `json:"updates"`
}

// Update says what a row changed in a link.
type Update struct {
	Line     int      `json:"line"`
	Code     string   `json:"code"`
	ShortURL string   `json:"short_url"`
	Changes  []Change `json:"changes"`
}

// Change is the old and the new value of a field, as text. An empty text means no value.
type Change struct {
	Field  string `json:"field"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Remark is a refusal of one row, or a warning about it. Code is empty if the row has none.
type Remark struct {
	Line   int    `json:"line"`
	Code   string `json:"code"`
	Reason string `json:"reason"`
}

// String gives the remark as one sentence.
func (r Remark) String() string {
	if r.Code == "" {
		return fmt.Sprintf("line %d: %s", r.Line, r.Reason)
	}
	return fmt.Sprintf("line %d (%s): %s", r.Line, r.Code, r.Reason)
}

// Move counts the links of a source domain that the workspace has not registered.
type Move struct {
	Domain string `json:"domain"`
	Links  int    `json:"links"`
}

func newReport(source string, o *Options) *Report {
	return &Report{
		Source: source, DryRun: o.DryRun, Update: o.File.Update,
		Notes: []string{}, Moves: []Move{}, Refusals: []Remark{}, Warnings: []Remark{}, Updates: []Update{},
	}
}

func (r *Report) add(row linkfile.Row, result *kurzv1.ImportResult, o *Options) {
	remark := func(list *[]Remark, callback func(Remark), reason string) {
		m := Remark{Line: row.Line, Code: fmt.Sprintf("%.100s", cmp.Or(row.Link.GetCode(), row.Code)), Reason: reason}
		if len(*list) < maxRemarks {
			*list = append(*list, m)
		}
		if callback != nil {
			callback(m)
		}
	}
	r.Rows++
	switch result.GetOutcome() {
	case kurzv1.ImportOutcome_IMPORT_OUTCOME_IMPORTED:
		r.Imported++
		if row.Link.GetCode() == "" {
			r.Generated++
		}
		if row.Link.GetDisabled() {
			r.Disabled++
		}
	case kurzv1.ImportOutcome_IMPORT_OUTCOME_UPDATED:
		r.Updated++
	case kurzv1.ImportOutcome_IMPORT_OUTCOME_PRESENT:
		r.Present++
	default:
		r.Refused++
		remark(&r.Refusals, o.Refused, result.GetReason())
		return
	}
	for _, warning := range result.GetWarnings() {
		r.Warned++
		remark(&r.Warnings, o.Warned, warning)
	}
	if result.GetMoved() {
		r.countMove(row.Link.GetDomain())
	}
}

// listUpdate passes on what a row changed, and lists it in the report while that has room.
func (r *importRun) listUpdate(row linkfile.Row, result *kurzv1.ImportResult) {
	u := Update{Line: row.Line, Code: row.Link.GetCode(), ShortURL: result.GetShortUrl()}
	for _, c := range result.GetChanges() {
		u.Changes = append(u.Changes, Change{Field: c.GetField(), Before: c.GetBefore(), After: c.GetAfter()})
	}
	if len(r.report.Updates) < maxRemarks && r.listedBytes < maxListedBytes {
		r.report.Updates = append(r.report.Updates, u)
		r.listedBytes += proto.Size(result)
	}
	if r.options.Updated != nil {
		r.options.Updated(u)
	}
}

// finish adds the reader's notes, and sorts the remarks by line, since moved rows were sent last.
func (r *Report) finish(notes []string) {
	r.Notes = append(r.Notes, notes...)
	byLine := func(a, b Remark) int { return a.Line - b.Line }
	slices.SortStableFunc(r.Refusals, byLine)
	slices.SortStableFunc(r.Warnings, byLine)
	slices.SortStableFunc(r.Updates, func(a, b Update) int { return a.Line - b.Line })
}

func (r *Report) countMove(domain string) {
	if i := slices.IndexFunc(r.Moves, func(m Move) bool { return m.Domain == domain }); i >= 0 {
		r.Moves[i].Links++
	} else if len(r.Moves) < maxMoves {
		r.Moves = append(r.Moves, Move{Domain: domain, Links: 1})
	}
}
