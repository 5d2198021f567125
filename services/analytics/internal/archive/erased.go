package archive

import (
	"context"
	"slices"

	"github.com/kurz-links/kurz/services/analytics/internal/clickfile"
	"github.com/kurz-links/kurz/services/analytics/internal/erasures"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

// erasedTest reports whether a link is erased.
type erasedTest func(workspace string, ref link.Ref) bool

// erasedInFiles returns a test that knows every erased link that may still be in a file, and later erasures too.
// That is more than the log remembers, if very many links were erased since the last pass.
func (a *Archive) erasedInFiles(ctx context.Context) (erasedTest, error) {
	log := a.opts.Erasures
	if _, err := log.Sync(ctx); err != nil || log.Forgotten() == 0 {
		return log.Has, err
	}
	progress, err := loadProgress(ctx, a.opts.State)
	if err != nil {
		return nil, err
	}
	forgotten := erasures.NewSet()
	for e, err := range log.After(ctx, progress.Value.Done) {
		if err != nil {
			return nil, err
		}
		if e.Number > log.Forgotten() {
			break
		}
		forgotten.Add(e.Erasure)
	}
	return func(workspace string, ref link.Ref) bool {
		return log.Has(workspace, ref) || forgotten.Has(workspace, ref)
	}, nil
}

// withoutErased deletes the rows of erased links from rows. It tests consecutive rows of one link only once.
func withoutErased(t *clickfile.Table, rows []int32, domains Domains, erased erasedTest) []int32 {
	workspaces, hosts, codes := &t.Text[clickfile.Workspace], &t.Text[clickfile.Domain], &t.Text[clickfile.Code]
	last, isErased := [3]int32{-1}, false
	return slices.DeleteFunc(rows, func(row int32) bool {
		if this := [3]int32{workspaces.Rows[row], hosts.Rows[row], codes.Rows[row]}; this != last {
			workspace, host, code := workspaces.At(row), hosts.At(row), codes.At(row)
			// A registered domain may have the same host as the default one.
			last, isErased = this, erased(workspace, link.Ref{Domain: host, Code: code}) ||
				domains.Of(host) == "" && erased(workspace, link.Ref{Code: code})
		}
		return isErased
	})
}
